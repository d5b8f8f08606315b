"""Every call's way through: judge it, ask if need be, record it, and only then release it."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Protocol

from imbridge.access.rights import Access
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.audit import AuditError, AuditLog
from imbridge.common.codes import unique_id
from imbridge.common.values import Grant, Request, Task
from imbridge.config.live import LiveConfig
from imbridge.gate.grants import Grants
from imbridge.gate.verdict import Verdict, judge
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment
from imbridge.store.made_files import MadeFiles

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
    def stopped(self) -> bool: ...

    def where(self, folder: str) -> Phrase | str:
        """An assessment's folder, in words for its card."""

    async def consult(self, approval: ApprovalRequest) -> ApprovalResult:
        """Put it to people. The turn's slot and its time limits rest meanwhile."""

    async def clear_way(self, assessment: Assessment) -> bool:
        """Wait out a pause, or another task that is writing. True if that meant waiting."""


@dataclass(frozen=True, slots=True)
class Authorization:
    id: str  # in the audit log
    assessment: Assessment


class Denied(Problem):
    def __init__(self, reason: Phrase, *, by_fault: bool = False) -> None:
        super().__init__(reason)
        self.by_fault = by_fault  # nothing in the chat shows it yet


class Gate:
    def __init__(
        self, config: LiveConfig, access: Access, audit: AuditLog, grants: Grants, made: MadeFiles
    ) -> None:
        self._config = config
        self._access = access
        self._audit = audit
        self._grants = grants
        self._made = made

    async def admit(
        self, caller: CallContext, assess: Callable[[], Awaitable[Assessment]]
    ) -> Authorization:
        """Returns only if the call may run now, as it was assessed. Else raises `Denied`."""
        release = await self._admit(caller, assess)
        assessment = release.assessment
        deleted = [effect.path for effect in assessment.effects if effect.deletes and effect.path]
        self._made.update(caller.task.id, made=assessment.makes, gone=[*deleted, *assessment.moves])
        return release

    async def _admit(
        self, caller: CallContext, assess: Callable[[], Awaitable[Assessment]]
    ) -> Authorization:
        notes: tuple[Phrase, ...] = ()
        assessment = await assess()
        for _ in range(_MOST_ROUNDS):
            verdict = self._judge(caller, assessment)
            if verdict.action == "allow" and await caller.clear_way(assessment):
                assessment = await assess()
                continue
            release = self._record(caller, assessment, verdict)
            if verdict.action == "deny":
                raise Denied(phrase("This call {reason}.", reason=verdict.reasons[0]))
            if verdict.action == "allow":
                return release
            await self._ask(caller, release, verdict, notes)
            await caller.clear_way(assessment)
            assessment = await assess()
            if _still_holds(release, verdict, assessment, self._judge(caller, assessment)):
                return release
            notes = (phrase("Asking again: a file or rule changed while the last card waited."),)
        raise Denied(phrase("What this call uses kept changing while it waited."), by_fault=True)

    def _judge(self, caller: CallContext, assessment: Assessment) -> Verdict:
        request = caller.request
        if caller.stopped:
            raise Denied(phrase("The task was stopped."))
        try:
            project = self._access.require(request.member, request.address, caller.task)
        except Problem as problem:
            raise Denied(problem.reason) from None
        # A reload can raise the level under an agent that was started without a sandbox.
        level = "standard" if project.level == "trusted" and caller.no_sandbox else project.level
        made = partial(self._made.has, caller.task.id)
        return judge(assessment, level, project.rules, self._grants.held(request), made)

    def _record(
        self, caller: CallContext, assessment: Assessment, verdict: Verdict
    ) -> Authorization:
        release = Authorization(unique_id(), assessment)
        try:
            self._audit.append(
                "call",
                durable=verdict.action == "allow",  # else the decision brings it to the disk
                task=caller.task.id,
                project=caller.task.project,
                person=caller.request.member.id,
                call=release.id,
                tool=assessment.tool,
                input=assessment.shown,
                folder=assessment.folder,
                verdict=verdict.action,
                reason="; ".join(map(str, verdict.reasons)),
                prefixes=verdict.grants,
            )
        except AuditError as error:
            log.error("Denied a call that could not be recorded: %s", error)
            reason = phrase("The audit log cannot be written, so this was denied.")
            raise Denied(reason, by_fault=True) from error
        return release

    async def _ask(
        self,
        caller: CallContext,
        release: Authorization,
        verdict: Verdict,
        notes: tuple[Phrase, ...],
    ) -> None:
        if verdict.runs_code and caller.no_sandbox:
            warning = phrase("⚠ No sandbox: this code can reach all that the owner's account can.")
            notes = (warning, *notes)
        assessment = release.assessment
        outcome = await caller.consult(
            ApprovalRequest(
                release.id,
                "call",
                caller.request,
                assessment.shown,
                assessment.syntax,
                assessment.tool,
                caller.where(assessment.folder),
                verdict.reasons,
                notes,
                verdict.quorums,
                verdict.grants,
            )
        )
        if not outcome.approved:
            raise Denied(refusal(outcome), by_fault=outcome.ending == "failed")
        if outcome.ending == "granted":
            task, holder = caller.task, caller.request.member
            until = time.time() + self._config.now.approvals.grant_seconds
            for prefix in verdict.grants:
                self._grants.give(
                    Grant(task.id, task.project, holder, prefix, outcome.by[0], until)
                )


def _still_holds(
    approved: Authorization, then: Verdict, assessment: Assessment, now: Verdict
) -> bool:
    seen = attrgetter("fingerprint", "shown", "folder")
    unchanged = seen(approved.assessment) == seen(assessment)
    return unchanged and now.action != "deny" and set(now.quorums) <= set(then.quorums)


def refusal(outcome: ApprovalResult) -> Phrase:
    """Why a card did not approve."""
    match outcome:
        case ApprovalResult("denied", (member,), ""):
            return phrase("{person} denied it.", person=member)
        case ApprovalResult("denied", (member,), reason):
            return phrase("{person} denied it: {reason}", person=member, reason=reason)
        case ApprovalResult("expired"):
            return phrase("Nobody approved it in time.")
        case ApprovalResult("withdrawn"):
            return phrase("The task was stopped.")
    return phrase("Its card could not be delivered or recorded, so it was denied.")
