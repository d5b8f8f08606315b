"""What a task does about its pull request: try a failed check again, and end with the merge."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from imbridge.common.codes import unique_id
from imbridge.common.values import Request, Task
from imbridge.delivery.outbox import Outbox
from imbridge.forges.clients import ForgeClients
from imbridge.forges.news import CHECK
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store, StoreError
from imbridge.store.pull_requests import StoredPullRequest
from imbridge.tasks.admission import Admission
from imbridge.tasks.queue import TaskQueue
from imbridge.turn.servers import tell_ended

_MOST_CHECKS = 10  # quoted in one try
_FIX = (
    "A check has failed on this task's pull request; the end of its log is quoted above. Fix the "
    "cause if it lies in this task's change, and publish the fix with `imbridge-chat push`. "
    "Otherwise change nothing, and say what you found."
)


class TaskFollowups:
    """Implements the watcher's `Followups`."""

    def __init__(
        self,
        store: Store,
        clients: ForgeClients,
        queue: TaskQueue,
        admission: Admission,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
    ) -> None:
        self._store = store
        self._clients = clients
        self._queue = queue
        self._admission = admission
        self._runner = runner
        self._outboxes = outboxes

    def fix(self, pull: StoredPullRequest) -> Phrase | None:
        """Once for each commit, and only for one that the task itself has pushed."""
        settings = self._clients.settings(pull.project, pull.task)
        task = self._store.tasks.get(pull.task)
        if not (settings and settings.fix_tries and task):
            return None
        if pull.head_commit != pull.pushed_commit or pull.head_commit == pull.fixed_commit:
            return None
        if self._runner.traits(task.agent).commands_only:
            return None
        if pull.fix_tries >= settings.fix_tries:
            return phrase("The agent has used up its own tries. Say `address` for another.")
        # No person is watching, so it is given nothing that a stranger may have written.
        quotes = self._store.pull_requests.quotes(task.id)
        logs = tuple(quotes[key] for key in quotes if key.startswith(CHECK))[:_MOST_CHECKS]
        request = Request(
            unique_id(), task.id, pull.member, pull.address, _FIX, origin="check", quotes=logs
        )
        try:
            self._admission.submit(task, request)
        except StoreError:
            raise
        except Problem as refusal:
            return phrase("The agent does not try to fix it. {reason}", reason=refusal.reason)
        pull = replace(pull, fix_tries=pull.fix_tries + 1, fixed_commit=pull.head_commit)
        self._store.pull_requests.save(pull)
        return phrase(
            "The agent is looking into the failure: try {number} of {most}.",
            number=pull.fix_tries,
            most=settings.fix_tries,
        )

    async def finish(self, pull: StoredPullRequest) -> None:
        """A task that people have gone on with since is left alone."""
        store = self._store
        if pull.cleaned_up or pull.task in self._queue.busy_tasks():
            return
        task = store.tasks.get(pull.task)
        notice = await self._close(task) if task and self._is_left(pull) else None
        with store.transaction():
            if store.pull_requests.get(pull.task) != pull:
                return
            store.pull_requests.save(replace(pull, cleaned_up=True))
            if notice and self._is_left(pull):
                store.tasks.unbind(pull.task)
                if outbox := self._outboxes.get(pull.address.chat):
                    outbox.send(pull.address, notice)

    def _is_left(self, pull: StoredPullRequest) -> bool:
        busy = pull.task in self._queue.busy_tasks()
        return not busy and self._store.tasks.used_at(pull.task) <= pull.since

    async def _close(self, task: Task) -> Phrase:
        if left := await self._runner.end_left_running(task.id):
            why = phrase("its pull request has ended")
            tell_ended(self._store.inbox, self._outboxes, task.id, left, why)
        await self._runner.release(task.id)
        closed = phrase(
            "Task `{task}` is closed, so the next message starts a new one. `resume {task}` "
            "continues it.",
            task=task.id,
        )
        with suppress(Problem, OSError):  # the usual clean-up tries again, and logs why it fails
            if await self._runner.tidy(task.id, task.project, task.folder, forget=False):
                self._store.tasks.mark_tidied(task.id)
                return closed
        return phrase(
            "{closed} Its copy is kept, since it may hold work that is in no commit.", closed=closed
        )
