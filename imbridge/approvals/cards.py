"""The words on a card, while it waits and once it has ended."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from approvals_cards import Button, Card, Fact, make_visible
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.approvals.votes import Votes
from imbridge.common.values import HOST_GRANT, Member, shortened
from imbridge.ports.phrase import Phrase, phrase
from imbridge.util.clock import Clock

_MOST_REASONS = 5
_LONGEST_LINE = 240
_LONGEST_OPTION = 60
_MOST_OPTIONS = 10
_SHORT_HASH = 8


@dataclass(frozen=True, slots=True)
class CardBuilder:
    """Builds the card of one approval, in each of its states."""

    approval: ApprovalRequest
    code: str
    nonce: str  # in the buttons alone, so that a code seen in the chat makes no click
    expires_at: float
    clock: Clock
    text: Callable[[Phrase | str], str]  # translates and masks

    def waiting(self, votes: Votes) -> Card:
        card = self._base()
        expiry = Fact(self.text(phrase("Expires")), self.text(self._expiry()))
        return replace(
            card,
            facts=(*card.facts, expiry),
            notes=(*card.notes, *map(self._line, self._terms())),
            status=self.text(_count(votes)) if self.approval.quorums else "",
            buttons=tuple(self._buttons()),
            typed=self.text(self._typed()),
        )

    def ended(self, result: ApprovalResult, record: str | None) -> Card:
        status = [self._ending(result)]
        if record:
            status.append(phrase("audit {hash}", hash=record[:_SHORT_HASH]))
        return replace(self._base(), status=" · ".join(map(self.text, status)))

    def after_crash(self) -> Card:
        status = phrase("⌛ Expired: the bridge was restarted.")
        return replace(self._base(), status=self.text(status))

    def _base(self) -> Card:
        approval = self.approval
        title = {
            "call": phrase("Approval: {tool}", tool=shortened(approval.tool, 60)),
            "plan": phrase("The agent's plan"),
            "question": phrase("The agent asks"),
        }[approval.kind]
        facts = (
            (phrase("Why"), self._reasons()),
            (phrase("Where"), self._line(approval.where)),
            (self._asked_by(), str(approval.request.member)),
            (phrase("Task"), approval.request.task),
        )
        return Card(
            title=self._line(title),
            body="\n".join([approval.body, *self._listed_options()]),
            syntax=approval.syntax,
            facts=tuple(Fact(self.text(label), value) for label, value in facts if value),
            notes=tuple(map(self._line, approval.notes)),
        )

    def _asked_by(self) -> Phrase:
        return {
            "person": phrase("Asked by"),
            "schedule": phrase("Scheduled for"),
            "agent": phrase("Subtask for"),
        }[self.approval.request.origin]

    def _line(self, said: Phrase | str) -> str:
        """Paths and names come from the agent, and must not pass for further lines of the card."""
        return shortened(make_visible(self.text(said)), _LONGEST_LINE)

    def _reasons(self) -> str:
        reasons = [*self.approval.reasons[:_MOST_REASONS]]
        if more := len(self.approval.reasons[_MOST_REASONS:]):
            reasons.append(phrase("and {count} more", count=more))
        return "; ".join(map(self._line, reasons))

    def _listed_options(self) -> list[str]:
        return [f"{number}. {option}" for number, option in enumerate(self.approval.options, 1)]

    def _expiry(self) -> Phrase:
        moment = time.strftime("%H:%M %Z", time.localtime(self.expires_at))
        minutes = max(1, round((self.expires_at - self.clock.now()) / 60))
        return phrase("in {minutes} min, at {time}", minutes=minutes, time=moment)

    def _terms(self) -> Iterator[Phrase]:
        for prefix in self.approval.grants:
            if (host := prefix.removeprefix(HOST_GRANT)) != prefix:
                yield phrase(
                    "“Allow for this task” covers `{host}`, after a restart too.", host=host
                )
            else:
                yield phrase("“Allow for this task” covers `{prefix}`.", prefix=prefix)
        for quorum in self.approval.quorums:
            if quorum.approvers:
                yield phrase("Needs approval from: {people}.", people=", ".join(quorum.approvers))
        if any(quorum.exclude_requester for quorum in self.approval.quorums):
            yield phrase("Whoever asked cannot approve.")

    def _buttons(self) -> Iterator[Button]:
        token = f"{self.code}.{self.nonce}"
        if self.approval.kind == "question":
            for index, option in enumerate(self.approval.options[:_MOST_OPTIONS]):
                label = shortened(self._line(option), _LONGEST_OPTION)
                yield Button(label, f"{token}.{index}", "choice")
            return
        yield Button(self.text(phrase("Approve")), f"{token}.approve", "approve")
        if self.approval.grants:
            yield Button(self.text(phrase("Allow for this task")), f"{token}.grant", "grant")
        yield Button(self.text(phrase("Deny")), f"{token}.deny", "deny")

    def _typed(self) -> Phrase:
        if self.approval.kind == "question":
            return phrase("Reply in your own words, or type: answer {code} TEXT", code=self.code)
        return phrase("Or type: approve {code} / deny {code} [reason]", code=self.code)

    def _ending(self, result: ApprovalResult) -> Phrase:
        people, text = _names(result.by), shortened(self._line(result.text), 120)
        if result.status == "denied" and text:
            return phrase("❌ Denied by {people}: {reason}", people=people, reason=text)
        return {
            "approved": phrase("✅ Approved by {people}", people=people),
            "granted": phrase("✅ Approved by {people}, and allowed for this task", people=people),
            "denied": phrase("❌ Denied by {people}", people=people),
            "answered": phrase("✅ {people} answered: {answer}", people=people, answer=text),
            "expired": phrase("⌛ Expired: nobody decided in time."),
            "withdrawn": phrase("⏹ Withdrawn: the task stopped waiting."),
            "failed": phrase("⚠ Denied, because the decision could not be recorded."),
        }[result.status]


def _count(votes: Votes) -> Phrase:
    so_far = len(votes.approvers)
    count = phrase("{count} of {needed} approvals", count=so_far, needed=so_far + votes.missing)
    if not so_far:
        return count
    return phrase("{count}: {people}", count=count, people=_names(votes.approvers))


def _names(members: tuple[Member, ...]) -> str:
    return shortened(", ".join(map(str, members)), 200)
