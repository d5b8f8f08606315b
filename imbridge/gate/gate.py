"""The gate. It judges each call, asks people if needed, records it, and only then lets it run."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Protocol

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.audit import AuditError, AuditLog, on_machine
from imbridge.common.codes import unique_id
from imbridge.common.values import Grant, Request, Task
from imbridge.config.live import LiveConfig
from imbridge.gate.grants import Grants
from imbridge.gate.verdict import Verdict, judge
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Publish, combined
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.store.made_files import MadeFiles
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_MOST_ROUNDS = 5  # of finding that a call has changed while it waited


class CallContext(Protocol):
    """The turn that makes a call."""

    @property
    def request(self) -> Request: ...

    @property
    def task(self) -> Task: ...

    @property
    def no_sandbox(self) -> Phrase | None:
        """Why there is none."""

    @property
    def machine(self) -> str:
        """Empty unless it is a runner."""

    @property
    def stopped(self) -> bool: ...

    def where(self, folder: str) -> Phrase | str:
        """An assessment's folder, in words for its card."""

    def release_slot(self) -> AbstractContextManager[None]:
        """Around a wait for people, during which the turn needs no slot and has no time limit."""

    async def wait_until_runnable(self, assessment: Assessment) -> bool:
        """Wait out a pause, or another task that is writing. True if that meant waiting."""

    def judged(self, call: "Authorization", verdict: str) -> None: ...

    def asking(self, approval: ApprovalRequest) -> None: ...

    def decided(self, approval: ApprovalRequest, result: ApprovalResult) -> None: ...

    def denied(self, denial: "Denied") -> None: ...


@dataclass(frozen=True, slots=True)
class Authorization:
    """The gate's permission to run one call, as it was assessed."""

    id: str  # in the audit log
    assessment: Assessment


@dataclass(frozen=True, slots=True)
class CardExtras:
    """What a call's card shows beside the call."""

    description: str = ""  # the agent's own words
    notes: tuple[Phrase, ...] = ()
    file: File | None = None  # masked already


_NO_EXTRAS = CardExtras()
_FOR_THE_BRIDGE = phrase("publishes, which only the bridge does, behind a card of its own")


class Denied(Problem):
    """The gate does not let the call run."""

    def __init__(self, reason: Phrase, *, by_fault: bool = False) -> None:
        super().__init__(reason)
        self.by_fault = by_fault  # nothing in the chat shows it yet


class Publishes(Denied):
    """The call would push, so it never runs. The bridge can do that for it."""

    def __init__(self, wish: Publish, assessment: Assessment) -> None:
        super().__init__(phrase("This call {reason}.", reason=_FOR_THE_BRIDGE))
        self.wish = wish
        publishing = {effect.argv for effect in assessment.effects if effect.publishes}
        others = (effect for effect in assessment.effects if effect.argv not in publishing)
        self.does_more = any(Risk.READ < effect.risk < Risk.UNKNOWN for effect in others)


class Gate:
    """The only way by which a call gets permission to run."""

    def __init__(
        self,
        config: LiveConfig,
        access: Access,
        audit: AuditLog,
        grants: Grants,
        made: MadeFiles,
        approvals: Approvals,
        clock: Clock,
    ) -> None:
        self._approvals = approvals
        self._clock = clock
        self._config = config
        self._access = access
        self._audit = audit
        self._grants = grants
        self._made = made

    async def authorize(
        self,
        turn: CallContext,
        assess: Callable[[], Awaitable[Assessment]],
        extras: CardExtras = _NO_EXTRAS,
    ) -> Authorization:
        """Returns only if the call may run now, as it was assessed. Else raises `Denied`."""
        try:
            authorization = await self._decide(turn, assess, extras)
        except Denied as denial:
            turn.denied(denial)
            raise
        assessment = authorization.assessment
        deleted = [effect.path for effect in assessment.effects if effect.deletes and effect.path]
        self._made.update(turn.task.id, made=assessment.makes, gone=[*deleted, *assessment.moves])
        return authorization

    async def authorize_action(
        self, turn: CallContext, tool: str, shown: str, effect: Effect
    ) -> None:
        """For an action that is no tool call, but needs approval like one."""

        async def assess() -> Assessment:
            return Assessment(tool, (effect,), shown, "", fingerprint="")

        await self.authorize(turn, assess)

    async def ask_people(self, turn: CallContext, approval: ApprovalRequest) -> ApprovalResult:
        """Post a card, and wait until it ends."""
        if turn.stopped:
            return ApprovalResult("withdrawn")
        turn.asking(approval)
        result = ApprovalResult("withdrawn")  # if this is cancelled
        try:
            with turn.release_slot():
                placed = replace(approval, project=turn.task.project, machine=turn.machine)
                result = await self._approvals.request(placed)
        finally:
            turn.decided(approval, result)
        return result

    async def _decide(
        self, turn: CallContext, assess: Callable[[], Awaitable[Assessment]], extras: CardExtras
    ) -> Authorization:
        notes = extras.notes
        assessment = await assess()
        for _ in range(_MOST_ROUNDS):
            verdict = self._judge(turn, assessment)
            wish = combined(effect.publishes for effect in assessment.effects)
            if wish and verdict.action != "deny":
                self._record(turn, assessment, Verdict("deny", (_FOR_THE_BRIDGE,)))
                raise Publishes(wish, assessment)
            if verdict.action == "allow" and await turn.wait_until_runnable(assessment):
                assessment = await assess()
                continue
            authorization = self._record(turn, assessment, verdict)
            if verdict.action == "deny":
                raise Denied(phrase("This call {reason}.", reason=verdict.reasons[0]))
            if verdict.action == "allow":
                return authorization
            await self._ask(turn, authorization, verdict, replace(extras, notes=notes))
            await turn.wait_until_runnable(assessment)
            assessment = await assess()
            if _still_holds(authorization, verdict, assessment, self._judge(turn, assessment)):
                return authorization
            again = phrase("Asking again: a file or rule changed while the last card waited.")
            notes = (again, *extras.notes)
        raise Denied(phrase("What this call uses kept changing while it waited."), by_fault=True)

    def _judge(self, turn: CallContext, assessment: Assessment) -> Verdict:
        request = turn.request
        if turn.stopped:
            raise Denied(phrase("The task was stopped."))
        try:
            project = self._access.require(request.member, request.address, turn.task)
        except Problem as problem:
            raise Denied(problem.reason) from None
        # A reload can raise the level under an agent that was started without a sandbox.
        level = "standard" if project.level == "trusted" and turn.no_sandbox else project.level
        made = partial(self._made.has, turn.task.id)
        return judge(assessment, level, project.rules, self._grants.held(request), made)

    def _record(self, turn: CallContext, assessment: Assessment, verdict: Verdict) -> Authorization:
        authorization = Authorization(unique_id(), assessment)
        try:
            self._audit.append(
                "call",
                durable=verdict.action == "allow",  # else the decision brings it to the disk
                task=turn.task.id,
                project=turn.task.project,
                person=turn.request.member.id,
                call=authorization.id,
                tool=assessment.tool,
                input=assessment.shown,
                folder=assessment.folder,
                verdict=verdict.action,
                reason="; ".join(map(str, verdict.reasons)),
                prefixes=verdict.grants,
                **on_machine(turn.machine),
            )
        except AuditError as error:
            log.error("Denied a call that could not be recorded: %s", error)
            reason = phrase("The audit log cannot be written, so this was denied.")
            raise Denied(reason, by_fault=True) from error
        turn.judged(authorization, verdict.action)
        return authorization

    async def _ask(
        self,
        turn: CallContext,
        authorization: Authorization,
        verdict: Verdict,
        extras: CardExtras,
    ) -> None:
        notes = extras.notes
        if verdict.runs_code and turn.no_sandbox:
            warning = phrase("⚠ No sandbox: this code can reach all that the owner's account can.")
            notes = (warning, *notes)
        assessment = authorization.assessment
        result = await self.ask_people(
            turn,
            ApprovalRequest(
                authorization.id,
                "call",
                turn.request,
                assessment.shown,
                assessment.syntax,
                assessment.tool,
                turn.where(assessment.folder),
                verdict.reasons,
                notes,
                verdict.quorums,
                verdict.grants,
                description=extras.description,
                file=extras.file,
            ),
        )
        if not result.approved:
            raise Denied(refusal(result), by_fault=result.status == "failed")
        if result.status == "granted":
            task, holder = turn.task, turn.request.member
            until = self._clock.now() + self._config.now.approvals.grant_seconds
            for prefix in verdict.grants:
                self._grants.give(Grant(task.id, task.project, holder, prefix, result.by[0], until))


def _still_holds(
    approved: Authorization, then: Verdict, assessment: Assessment, now: Verdict
) -> bool:
    seen = attrgetter("fingerprint", "shown", "folder")
    unchanged = seen(approved.assessment) == seen(assessment)
    return unchanged and now.action != "deny" and set(now.quorums) <= set(then.quorums)


def refusal(result: ApprovalResult) -> Phrase:
    """Why a card did not approve."""
    match result:
        case ApprovalResult("denied", (member,), ""):
            return phrase("{person} denied it.", person=member)
        case ApprovalResult("denied", (member,), reason):
            return phrase("{person} denied it: {reason}", person=member, reason=reason)
        case ApprovalResult("expired", unattended=True):
            return phrase("Nobody was there to approve it.")
        case ApprovalResult("expired"):
            return phrase("Nobody approved it in time.")
        case ApprovalResult("withdrawn"):
            return phrase("The task was stopped.")
    return phrase("Its card could not be delivered or recorded, so it was denied.")
