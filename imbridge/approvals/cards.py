"""The words on a card, while it waits and once it has ended."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from approvals_cards import Button, Card, Fact, Link, Mention, make_visible
from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.approvals.votes import Votes
from imbridge.common.values import HOST_GRANT, Address, Member, shortened
from imbridge.ports.phrase import Phrase, phrase
from imbridge.util.clock import Clock

_MOST_REASONS = 5
_LONGEST_LINE = 240
_LONGEST_OPTION = 60
_MOST_OPTIONS = 10
_SHORT_HASH = 8
_LONGEST_TITLE_REASON = 60
_LONGEST_QUOTE = 120
_MOST_MENTIONS = 10


@dataclass(slots=True)
class CardBuilder:
    """Builds the card of one approval, in each of its states."""

    approval: ApprovalRequest
    code: str
    nonce: str  # in the buttons alone, so that a code seen in the chat makes no click
    seconds: float  # how long it waits once it is posted
    expires_at: float
    clock: Clock
    text: Callable[[Phrase | str], str]  # translates and masks
    address: Address  # where it goes
    link: str | None  # to the request

    @property
    def minutes_left(self) -> int:
        return max(1, round(min(self.seconds, self.expires_at - self.clock.now()) / 60))

    @property
    def is_elsewhere(self) -> bool:
        return self.address != self.approval.request.address

    def waiting(self, votes: Votes) -> Card:
        card = self._base()
        left = phrase("{minutes} min", minutes=self.minutes_left)
        expiry = Fact(self.text(phrase("Expires in")), self.text(left))
        is_question = self.approval.kind == "question"
        typed = self._typed() if is_question else phrase("approve {code}", code=self.code)
        return replace(
            card,
            facts=(*card.facts, expiry),
            notes=(*card.notes, *map(self._line, self._terms())),
            status=self.text(_count(votes)) if self.approval.quorums else "",
            buttons=tuple(self._buttons()),
            typed=self.text(self._typed()),
            no_buttons=self.text(self._no_buttons()),
            mentions=self.mentions(votes),
            footer=" · ".join((card.footer, self.text(left), self.text(typed))),
        )

    def mentions(self, votes: Votes) -> tuple[Mention, ...]:
        """A direct message notifies its one reader anyway."""
        people = [] if self.address.place.direct else votes.awaited()[:_MOST_MENTIONS]
        return tuple(Mention(m.user_id, self.text(m.name or m.user_id)) for m in people)

    def ended(self, result: ApprovalResult, record: str | None) -> Card:
        status = [self._ending(result)]
        if result.status == "expired" and self.approval.request.task and not result.unattended:
            # It has lost its buttons, so few people can still click it and be told this.
            status.append(phrase("To try again, send: retry {code}", code=self.code))
        if record:
            status.append(phrase("audit {hash}", hash=record[:_SHORT_HASH]))
        return replace(self._base(), status=" · ".join(map(self.text, status)))

    def after_crash(self) -> Card:
        status = phrase("⌛ Expired: the bridge was restarted.")
        return replace(self._base(), status=self.text(status))

    def _base(self) -> Card:
        approval = self.approval
        reasons = self._reasons()
        brief = len(reasons) <= _LONGEST_TITLE_REASON
        # A command with a reason says more than the name of the tool that runs it.
        tool = "" if brief and reasons and approval.syntax == "bash" else approval.tool
        about = (shortened(tool, 60), reasons if brief else "", self._line(approval.where))
        title = {
            "call": phrase("Approval: {tool}", tool=" · ".join(filter(None, about))),
            "plan": phrase("The agent's plan"),
            "question": phrase("The agent asks"),
        }[approval.kind]
        asker = Fact(self.text(self._asked_by()), self.text(str(approval.request.member)))
        task = Fact(self.text(phrase("Task")), approval.request.task)
        machine = Fact(self.text(phrase("Machine")), approval.machine)
        why = [] if brief else [self.text(phrase("Why: {reasons}", reasons=reasons))]
        label = self.text(phrase("Open the thread"))
        return Card(
            title=shortened(make_visible(self.text(title)), 2 * _LONGEST_LINE),
            body="\n".join([approval.body, *self._listed_options()]),
            syntax=approval.syntax,
            facts=tuple(fact for fact in (asker, task, machine) if fact.value),
            notes=(*why, *map(self._line, (*approval.notes, *self._quotes()))),
            link=Link(label, self.link) if self.link and self.is_elsewhere else None,
            footer=" · ".join(f"{f.label} {f.value}" for f in (asker, machine) if f.value),
        )

    def _quotes(self) -> Iterator[Phrase]:
        """Masked before they are cut, since half a secret is no longer recognised."""
        request = self.approval.request
        if said := shortened(self.text(self.approval.description), _LONGEST_QUOTE):
            yield phrase("Agent says: “{text}”", text=said)
        shows_request = self.is_elsewhere and request.task
        if shows_request and (asked := shortened(self.text(request.text), _LONGEST_QUOTE)):
            yield phrase("Request in task {task}: “{text}”", task=request.task, text=asked)

    def _asked_by(self) -> Phrase:
        return {
            "person": phrase("Asked by"),
            "schedule": phrase("Scheduled for"),
            "agent": phrase("Subtask for"),
            "check": phrase("Automatic fix for"),
            "api": phrase("Asked by"),
        }[self.approval.request.origin]

    def _line(self, said: Phrase | str) -> str:
        """Paths and names come from the agent, and must not pass for further lines of the card."""
        return shortened(make_visible(self.text(said)), _LONGEST_LINE)

    def _reasons(self) -> str:
        reasons = [*self.approval.reasons[:_MOST_REASONS]]
        body = self.approval.body
        whole = self._line(body) if len(body) <= _LONGEST_LINE else ""
        if more := len(self.approval.reasons[_MOST_REASONS:]):
            reasons.append(phrase("and {count} more", count=more))
        # A reason that ends by quoting the whole call need not repeat it.
        return "; ".join(
            line.removesuffix(f": `{whole}`").removesuffix(f"：`{whole}`")
            for line in map(self._line, reasons)
        )

    def _listed_options(self) -> list[str]:
        return [f"{number}. {option}" for number, option in enumerate(self.approval.options, 1)]

    def _terms(self) -> Iterator[Phrase]:
        for prefix in self.approval.grants:
            if (host := prefix.removeprefix(HOST_GRANT)) != prefix:
                yield phrase(
                    "“Allow for this task” covers `{host}`, after a restart too.", host=host
                )
            elif self.approval.grants != (self.approval.body,):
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
        if self.approval.grants:
            return phrase(
                "Or type: approve {code} / allow {code} / deny {code} [reason]", code=self.code
            )
        return phrase("Or type: approve {code} / deny {code} [reason]", code=self.code)

    def _no_buttons(self) -> Phrase:
        if self.approval.kind == "question":
            return self._typed()
        if self.approval.grants:
            return phrase(
                "To decide, type: approve {code} / allow {code} / deny {code} [reason]",
                code=self.code,
            )
        return phrase("To decide, type: approve {code} / deny {code} [reason]", code=self.code)

    def _ending(self, result: ApprovalResult) -> Phrase:
        people, text = _names(result.by), shortened(self._line(result.text), 120)
        if result.unattended:
            return phrase("⌛ Expired: nobody is there to decide.")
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
