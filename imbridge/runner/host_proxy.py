"""The host that an agent talks to, from one turn to the next."""

from collections.abc import Awaitable, Callable

from imbridge.ports.agent import Question
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Phrase
from imbridge.ports.runner import TurnHost
from imbridge.ports.teammate import Act

_NO_TURN = Decision(False, "No turn is running.")


class HostProxy:
    """An agent outlives its turns, and talks to whichever is running."""

    def __init__(self, begin_call: Callable[[ToolCall], Awaitable[Decision | None]]) -> None:
        self.host: TurnHost | None = None
        self._begin_call = begin_call

    async def decide(self, call: ToolCall) -> Decision:
        decision = await self.host.decide(call) if self.host else _NO_TURN
        refusal = await self._begin_call(call) if decision.allowed else None
        return refusal or decision

    async def ask(self, question: Question) -> str | None:
        return await self.host.ask(question) if self.host else None

    async def review_plan(self, plan: str) -> Decision:
        return await self.host.review_plan(plan) if self.host else _NO_TURN

    async def act(self, act: Act) -> str:
        return await self.host.act(act) if self.host else _NO_TURN.reason

    async def admit_host(self, host: str) -> bool | None:
        return await self.host.admit_host(host) if self.host else None

    def tell(self, news: Phrase) -> None:
        if self.host:
            self.host.tell(news)
