"""Continue with the requests that the last run of the bridge left open."""

from imbridge.audit import AuditLog
from imbridge.delivery.native_status import NativeStatus
from imbridge.delivery.outbox import Outbox
from imbridge.ports.phrase import phrase
from imbridge.store import Store
from imbridge.store.events import TaskEvent
from imbridge.tasks.queue import TaskQueue


def recover(store: Store, audit: AuditLog, queue: TaskQueue, chat: str, outbox: Outbox) -> None:
    """A turn that had begun is reported and never repeated, since it may have had effects."""
    for request in store.inbox.with_state("running", chat):
        news = phrase(
            "Task `{task}` was interrupted by a restart of the bridge.", task=request.task
        )
        with store.transaction():
            if request.kind == "diff":
                store.inbox.remove(request)
                outbox.answer(request, news)
                continue
            store.inbox.mark(request, "interrupted")
            outbox.answer(request, news, phrase("Say `resume` to continue."))
        outbox.live.start(NativeStatus(outbox, request).clear())
        store.events.try_add(request, TaskEvent("ended", outcome="lost"))
        audit.try_append("turn", task=request.task, person=request.member.id, outcome="lost")
    for request in store.inbox.with_state("queued", chat):
        queue.add(request)
