"""Choose an ACP session's model and reasoning effort, among those that the agent offers."""

from collections.abc import Sequence

from acp import schema

from adapters.agents.acp.wire import Wire
from imbridge.ports.agent import Notice
from imbridge.ports.phrase import Problem, phrase

_EFFORT = "thought_level"
_DEFAULT = "default"


class SessionOptions:
    """Which efforts there are depends on the model, so choose that first."""

    def __init__(
        self, agent: str, wire: Wire, session_id: str, offered: Sequence[object] | None
    ) -> None:
        self._agent = agent
        self._wire = wire
        self._session_id = session_id
        self._offered = offered

    async def choose_model(self, model: str) -> None:
        if (option := self._option("model")) is None:
            raise Problem(
                phrase(
                    "{agent} offers no choice of model. Name the model in its `command` instead.",
                    agent=self._agent,
                )
            )
        await self._set(option, model)

    async def choose_effort(self, effort: str) -> Notice | None:
        """Returns what to tell people, if that was not possible."""
        if (option := self._option(_EFFORT)) and effort in _values(option):
            await self._set(option, effort)
            return None
        await self.forget_effort()
        return Notice(
            phrase(
                "{agent} has no effort `{effort}` for this model, so it uses its default.",
                agent=self._agent,
                effort=effort,
            )
        )

    async def forget_effort(self) -> None:
        """A session that is loaded still has the effort of its last turn."""
        if (option := self._option(_EFFORT)) and _DEFAULT in _values(option):
            await self._set(option, _DEFAULT)

    def _option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        selects = (
            o for o in self._offered or () if isinstance(o, schema.SessionConfigOptionSelect)
        )
        return next((option for option in selects if option.category == category), None)

    async def _set(self, option: schema.SessionConfigOptionSelect, value: str) -> None:
        choice = schema.SetSessionConfigOptionSelectRequest(
            session_id=self._session_id, config_id=option.id, value=value
        )
        reply = await self._wire.request(
            "session/set_config_option", choice, schema.SetSessionConfigOptionResponse
        )
        self._offered = reply.config_options


def _values(option: schema.SessionConfigOptionSelect) -> list[str]:
    return [
        choice.value
        for each in option.options
        for choice in (
            each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each]
        )
    ]
