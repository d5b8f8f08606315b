"""The bridge's side of a turn, as a runner sees it. A permission counts only while it is fresh."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from imbridge.config.model import Rule
from imbridge.fleet.link.peer import Peer
from imbridge.fleet.link.session import boot_time
from imbridge.policy.rules import strict_rule_matches
from imbridge.ports.agent import Host, Question
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import TurnHost
from imbridge.ports.teammate import Act

log = logging.getLogger(__name__)

_FRESH_SECONDS = 0.25  # after that, a permission is confirmed and its call assessed again
_ROUND_TRIP_SECONDS = 2  # a confirmation that takes longer is asked for again
_MOST_TRIES = 5

_DENIED = phrase("This machine's own rules deny it.")
LATE = phrase("Its approval was held up between the machines, and no longer holds.")


@dataclass(slots=True)
class _Waiting:
    call: ToolCall
    assessment: Assessment | None = None  # the latest that the bridge was given
    assessed_at: float = 0


class RemoteHost:
    """Implements `TurnHost`."""

    def __init__(
        self,
        peer: Peer,
        target: str,
        assess: Callable[[ToolCall], Awaitable[Assessment]],
        rules: Callable[[], Sequence[Rule]],
    ) -> None:
        self.runs_project_code = False
        self.released: dict[str, Assessment] = {}  # by the id of a call that has not ended
        self._peer = peer
        self._target = target
        self._assess = assess
        self._rules = rules
        self._waiting: dict[str, _Waiting] = {}

    async def decide(self, call: ToolCall) -> Decision:
        try:
            with self._wait_for(call) as waiting:
                decision = await self._peer.call(self._target, Host.decide, call)
                if decision.allowed:
                    self.released[call.id] = await self._verified(waiting)
        except Problem as problem:
            return Decision(False, str(problem))
        return decision

    async def permit(self, call: ToolCall, *, as_project_code: bool = False) -> None:
        with self._wait_for(call) as waiting:
            await self._peer.call(
                self._target, TurnHost.permit, call, as_project_code=as_project_code
            )
            await self._verified(waiting)

    async def assess(self, call: ToolCall) -> Assessment:
        """A call that waits is assessed as the agent made it, whatever the bridge sends back."""
        if not (waiting := self._waiting.get(call.id)):
            return await self._assess(call)
        waiting.assessment = await self._assess(waiting.call)
        waiting.assessed_at = boot_time()
        return waiting.assessment

    async def still_allows(self) -> bool:
        """The answer is at most a short round trip old."""
        for _ in range(_MOST_TRIES):
            asked_at = boot_time()
            if not await self._peer.call(self._target, TurnHost.still_allows):
                return False
            if boot_time() - asked_at < _ROUND_TRIP_SECONDS:
                return True
        return False

    async def admit_host(self, host: str) -> bool:
        try:
            admitted = await self._peer.call(self._target, TurnHost.admit_host, host)
            return admitted and await self.still_allows()
        except Problem:
            return False

    async def ask(self, question: Question) -> str | None:
        try:
            return await self._peer.call(self._target, Host.ask, question)
        except Problem:
            return None

    async def review_plan(self, plan: str) -> Decision:
        try:
            return await self._peer.call(self._target, Host.review_plan, plan)
        except Problem as problem:
            return Decision(False, str(problem))

    async def act(self, act: Act) -> str:
        return await self._peer.call(self._target, TurnHost.act, act)

    def tell(self, news: Phrase, output: str = "") -> None:
        self._peer.notify(self._target, TurnHost.tell, news, output)

    def remark(self, news: Phrase) -> None:
        self._peer.notify(self._target, TurnHost.remark, news)

    def require_not_denied(self, assessment: Assessment) -> None:
        """The bridge applies this machine's rules too, but need not be trusted to."""
        denials = (rule for rule in self._rules() if rule.action == "deny")
        if any(strict_rule_matches(rule, assessment) for rule in denials):
            raise self._refusal(_DENIED)

    @contextmanager
    def _wait_for(self, call: ToolCall) -> Iterator[_Waiting]:
        if call.id in self._waiting:
            raise Problem(phrase("Another call with the same id is waiting."))
        waiting = self._waiting[call.id] = _Waiting(call)
        try:
            yield waiting
        finally:
            del self._waiting[call.id]

    async def _verified(self, waiting: _Waiting) -> Assessment:
        """The gate assesses a call just before it decides, so that tells the decision's age."""
        seen = waiting.assessment
        if seen is None:
            raise self._refusal(_DENIED)
        self.require_not_denied(seen)
        if boot_time() - waiting.assessed_at > _FRESH_SECONDS:
            if not await self.still_allows():
                raise self._refusal(LATE)
            now = await self._assess(waiting.call)
            if (now.fingerprint, now.shown, now.folder) != (
                seen.fingerprint,
                seen.shown,
                seen.folder,
            ):
                raise self._refusal(LATE)
        return seen

    def _refusal(self, reason: Phrase) -> Problem:
        log.warning("A call that the bridge allowed was not run. %s", reason)
        self.tell(phrase("A call was not run. {reason}", reason=reason))
        return Problem(reason)
