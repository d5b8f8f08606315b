"""A bridge, or its gate alone, inside another program. The core is imported only on use."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from imbridge.api.client import Client
from imbridge.api.gate import Gate
from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home

if TYPE_CHECKING:
    from imbridge.bridge.bridge import Bridge as Core
    from imbridge.config.hosted import Source
    from imbridge.ports.agent import Agent
    from imbridge.ports.chat import Chat

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]
Tool = Callable[..., object]


class Bridge(Client):
    """The whole bridge, on the caller's event loop. Use it as `async with`.

    `config` is a file, a dictionary of the same shape, or None for the usual file. `chats` and
    `agents` are adapters by the names of their tables, and `tools` are functions for the agents.
    """

    def __init__(
        self,
        config: "StrPath | Mapping[str, object] | Source | None" = None,
        *,
        state: StrPath | None = None,
        chats: "Mapping[str, Chat] | None" = None,
        agents: "Mapping[str, Agent] | None" = None,
        tools: Iterable[Tool] = (),
        room: str | None = None,
        name: str = "host",
    ) -> None:
        from imbridge.config.hosted import Source, from_file, from_table
        from imbridge.plugins.provided import Provided
        from imbridge.text.masking import Masker

        provided = Provided({**(chats or {})}, {**(agents or {})}, _by_name(tools))
        if isinstance(config, Mapping):
            config = from_table(config, state, provided)
        elif not isinstance(config, Source):
            config = from_file(config, state, provided)
        super().__init__(config.home, room, name)
        self._source = config
        self._masker = Masker(config.config.secrets)
        self._running = AsyncExitStack()
        self._core: Core | None = None

    async def __aenter__(self) -> Self:
        from imbridge.bridge.bridge import running_bridge
        from imbridge.control.server import serving_control

        source = self._source
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            core = await enter(running_bridge(source.config, source.home, self._masker))
            await enter(serving_control(core, source.home, source.load))
            self._core, self._running = core, stack.pop_all()
        for name in core.chats_without_approver():
            log.warning("Nobody can approve on %s yet. `imbridge pair` lets someone in.", name)
        if core.control.is_paused:
            log.warning("The bridge is paused. `imbridge resume` lifts that.")
        return self

    async def __aexit__(self, *error: object) -> None:
        self._core = None
        await self._running.aclose()

    async def ready(self) -> None:
        """Wait until each chat has been tried once. Raises `Problem` if all refuse the bot."""
        core = self._started
        await asyncio.gather(*(each.tried.wait() for each in core.connections.all))
        self._raise_if_refused(core)

    async def wait(self) -> None:
        """Serve until no chat is left. Raises `Problem` if all refuse the bot."""
        core = self._started
        await core.connections.none_left.wait()
        self._raise_if_refused(core)

    async def reload(self) -> None:
        """Read the configuration again. If it is bad, this raises `Problem` and changes nothing."""
        await self._started.reload(self._source.load)

    def mask(self, text: str) -> str:
        """Hide the configuration's secrets and known kinds of token, for the host's own log."""
        return self._masker.mask(text)

    @property
    def _started(self) -> "Core":
        if self._core is None:
            raise failure("The bridge is not running. Use it as `async with`.")
        return self._core

    def _raise_if_refused(self, core: "Core") -> None:
        connections = core.connections.all
        if all(connection.state == "refused" for connection in connections):
            raise misconfigured("\n".join(self.mask(each.error) for each in connections))


class Approvals(Gate):
    """The gate alone, with a bot of its own and no project. Use it as `async with`.

    `chat` is an adapter, or a `[chats.NAME]` table that has `adapter`. `state` holds the audit log.
    """

    def __init__(
        self,
        chat: "Chat | Mapping[str, object]",
        *,
        approvers: Sequence[str],
        room: str,
        state: StrPath | None = None,
        timeout: float = 900,
        name: str = "host",
    ) -> None:
        from imbridge.config.hosted import from_table
        from imbridge.plugins.provided import Provided

        if not approvers:
            raise misconfigured("Name at least one approver.")
        if isinstance(chat, Mapping):
            if "adapter" not in chat:
                raise misconfigured('The chat\'s table needs a key such as "adapter": "slack".')
            chat_name, table, provided = str(chat["adapter"]), chat, Provided()
        else:
            chat_name, table, provided = "chat", {}, Provided({"chat": chat})
        config = {
            "chats": {chat_name: {**table, "approvers": approvers}},
            "approvals": {"timeout_seconds": timeout},
        }
        # Below the usual folder, which every sandbox on this account hides.
        state = state or Home.locate().state / "approvals"
        source = from_table(config, state, provided, projects=False)
        super().__init__(source.home, room, name)
        self._bridge = Bridge(source)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as on_failure:
            await (await on_failure.enter_async_context(self._bridge)).ready()
            on_failure.pop_all()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._bridge.__aexit__(*error)


def _by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        name = getattr(tool, "__name__", "")
        if not (name.isidentifier() and name.isascii()) or name in named:
            raise misconfigured(f"Each tool is a function with a name of its own, unlike {tool!r}.")
        named[name] = tool
    return named
