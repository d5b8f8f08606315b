"""What one person may read in the console."""

from http import HTTPStatus

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals, PendingApproval
from imbridge.common.values import Address, Member, Schedule
from imbridge.config.live import LiveConfig
from imbridge.console.visit import Refusal
from imbridge.ports.phrase import phrase
from imbridge.store import Store
from imbridge.store.events import TaskEvent
from imbridge.store.task_search import FoundTask, Reader


class Visibility:
    """People see their own tasks. Approvers also see the groups' tasks in their projects.

    Nobody sees the text of someone else's direct messages.
    """

    def __init__(
        self, config: LiveConfig, store: Store, access: Access, approvals: Approvals
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._approvals = approvals

    def reader(self, member: Member) -> Reader:
        projects = (p for p in self._config.now.projects if self._access.may_decide(member, p))
        return Reader(member, tuple(projects))

    def task(self, member: Member, task_id: str) -> FoundTask:
        if found := self._store.task_search.get(self.reader(member), task_id):
            return found
        raise Refusal(HTTPStatus.NOT_FOUND, phrase("There is no task `{task}`.", task=task_id))

    def cards(self, member: Member) -> list[PendingApproval]:
        """Those that this person may decide, or has voted on, oldest first."""
        return [pending for pending in self._approvals.waiting if _sees_card(member, pending)]

    def schedules(self, member: Member) -> list[Schedule]:
        reader = self.reader(member)
        return [
            schedule
            for schedule in self._store.schedules.by_due_time()
            if may_read(member, schedule.member, schedule.address)
            and self._store.task_search.get(reader, schedule.task)
        ]

    def reads_all_of(self, member: Member, task_id: str) -> bool:
        """For the audit log, whose records do not say in which room they were made."""
        search = self._store.task_search
        found = search.get(self.reader(member), task_id)
        return bool(found) and search.direct_speakers(task_id) <= {member.id}


def may_read(member: Member, speaker: Member, address: Address) -> bool:
    return not address.place.direct or speaker.id == member.id


def sees_event(member: Member, event: TaskEvent) -> bool:
    return event.private_to in ("", member.id)


def title_for(member: Member, found: FoundTask) -> str:
    return found.task.title if found.in_group or found.task.creator == member.id else ""


def _sees_card(member: Member, pending: PendingApproval) -> bool:
    """A call is for the approvers. A plan or a question is a part of its conversation."""
    card, request = pending.card, pending.approval.request
    return (
        card.address.chat == member.chat
        and card.readable
        and pending.votes.is_entitled(member)
        and (pending.approval.kind == "call" or may_read(member, request.member, request.address))
    )
