"""Who may decide one card, and whether enough of them have."""

import re

from imbridge.access.rights import Access
from imbridge.approvals.request import ApprovalRequest, ApprovalResult, Quorum, Vote
from imbridge.common.values import Member
from imbridge.ports.phrase import Problem, phrase

_ANY_APPROVER = Quorum((), 1, exclude_requester=False)


class Votes:
    """The votes on one card, and who may cast them."""

    def __init__(self, approval: ApprovalRequest, access: Access) -> None:
        self._approval = approval
        self._access = access
        self._quorums = approval.quorums or (_ANY_APPROVER,)
        self._approvals: dict[str, Member] = {}

    @property
    def approvers(self) -> tuple[Member, ...]:
        """Those who have approved, and are approvers still."""
        return tuple(filter(self._may_decide, self._approvals.values()))

    @property
    def missing(self) -> int:
        """The least number of further approvals."""
        approvers = self.approvers
        return max(
            quorum.count - sum(self._counts(member, quorum) for member in approvers)
            for quorum in self._quorums
        )

    def awaited(self) -> list[Member]:
        """Those for whom the card waits."""
        asker = self._approval.request.member
        if self._approval.kind != "call" and not asker.program:
            return [asker]
        return [each for each in self._access.approvers(asker.chat) if self.waits_for(each)]

    def waits_for(self, member: Member) -> bool:
        """Whether this person's yes would count."""
        if not self.is_entitled(member) or member.id in self._approvals:
            return False
        return any(self._counts(member, quorum) for quorum in self._quorums)

    def is_entitled(self, member: Member) -> bool:
        asked = self._approval.kind != "call" and member.id == self._approval.request.member.id
        return self._may_decide(member) or (asked and bool(self._access.role(member)))

    def vote(self, member: Member, action: Vote, text: str) -> ApprovalResult | None:
        """None while more approvals are needed. A refusal is raised as `Problem`."""
        approval = self._approval
        if not self.is_entitled(member):
            if self._access.is_approver(member):
                raise Problem(phrase("You may not use this card's project, so you cannot decide."))
            if approval.kind == "call":
                raise Problem(phrase("You are not an approver, so you cannot decide this card."))
            raise Problem(phrase("Only the person who asked, or an approver, can answer this."))
        if action == "deny":
            return ApprovalResult("denied", (member,), text)
        if action == "answer" and approval.kind == "question" and text:
            return ApprovalResult("answered", (member,), self._spelt_out(text))
        if action == "approve" and approval.kind == "plan":
            return ApprovalResult("approved", (member,))
        if action == "grant" and approval.grants:
            return ApprovalResult("granted", (member,))
        if action == "approve" and approval.kind == "call":
            return self._approve(member)
        raise Problem(phrase("This card does not offer that."))

    def _may_decide(self, member: Member) -> bool:
        named = any(member.id in quorum.approvers for quorum in self._quorums)
        request = self._approval.request
        has_no_project = bool(request.member.program) and not request.task
        if named or (has_no_project and member.chat == request.member.chat):
            return self._access.is_approver(member)
        return self._access.may_decide(member, self._approval.project)

    def _approve(self, member: Member) -> ApprovalResult | None:
        if member.id in self._approvals:
            raise Problem(phrase("You have approved this already. It needs someone else too."))
        if not any(self._counts(member, quorum) for quorum in self._quorums):
            if self._is_excluded(member):
                raise Problem(phrase("The owner's rule says that whoever asked cannot approve."))
            raise Problem(phrase("The owner's rule names other approvers for this."))
        self._approvals[member.id] = member
        return ApprovalResult("approved", self.approvers) if self.missing <= 0 else None

    def _counts(self, member: Member, quorum: Quorum) -> bool:
        named = not quorum.approvers or member.id in quorum.approvers
        return named and not self._is_excluded(member)

    def _is_excluded(self, member: Member) -> bool:
        asked = member.id == self._approval.request.member.id
        return asked and any(quorum.exclude_requester for quorum in self._quorums)

    def _spelt_out(self, text: str) -> str:
        """ "1, 3" stands for the first and the third option."""
        options = self._approval.options
        by_number = {str(number): option for number, option in enumerate(options, 1)}
        chosen = re.split(r"[\s,，、]+", text.strip())
        if text in options or not all(word in by_number for word in chosen):
            return text
        return ", ".join(by_number[word] for word in chosen)
