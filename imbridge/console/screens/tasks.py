"""The list of tasks, and one task's transcript and changes."""

import asyncio
from dataclasses import dataclass

from imbridge.access.rights import Access
from imbridge.common.values import Member
from imbridge.config.live import LiveConfig
from imbridge.console.diffs import FileDiff, by_file
from imbridge.console.rooms import Rooms
from imbridge.console.screens.cards import CardScreens
from imbridge.console.transcript import entries
from imbridge.console.visibility import Visibility, sees_event, title_for
from imbridge.console.visit import Page, Visit
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.task_search import FoundTask
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import TaskQueue
from imbridge.text.masking import Masker
from imbridge.turn.checks import verdict

_TASKS_ON_A_PAGE = 30
_EVENTS_ON_A_PAGE = 150
_LONGEST_SEARCH = 200
# Characters of a diff. Files beyond the first two limits have a page of their own.
_LARGEST_INLINE_FILE = 30_000
_LARGEST_PAGE = 200_000
_LARGEST_FILE = 1_000_000
_MOST_FILES = 500


@dataclass(frozen=True, slots=True)
class ShownTask:
    """What heads a task's page, or stands for it in a list."""

    id: str
    title: str  # empty if it is from someone else's direct message
    project: str
    agent: str
    creator: str
    room: str  # empty for a direct message
    used_at: float
    state: Phrase
    activity: str  # "working", "waiting", "queued", or empty


class TaskScreens:
    """Reads tasks. What can be done to one is in `WorkActions`."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        access: Access,
        queue: TaskQueue,
        control: TaskControl,
        runner: Runner,
        visibility: Visibility,
        rooms: Rooms,
        cards: CardScreens,
        masker: Masker,
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._queue = queue
        self._control = control
        self._runner = runner
        self._visibility = visibility
        self._rooms = rooms
        self._cards = cards
        self._masker = masker

    async def search(self, visit: Visit) -> Page:
        words, page = visit.text("q")[:_LONGEST_SEARCH], visit.number("page")
        found = self._store.task_search.matching(
            self._visibility.reader(visit.member),
            words,
            _TASKS_ON_A_PAGE + 1,
            page * _TASKS_ON_A_PAGE,
        )
        tasks = [self._shown(visit.member, each) for each in found[:_TASKS_ON_A_PAGE]]
        values = {"tasks": tasks, "q": words, "page": page, "more": len(found) > len(tasks)}
        return Page("tasks", phrase("Tasks"), values)

    async def transcript(self, visit: Visit) -> Page:
        """With `after`, only the entries that have changed since that event."""
        member, events = visit.member, self._store.events
        found = self._visibility.task(member, visit.text("task"))
        has_servers = await self._has_left_running(found.task.id)
        task, before, after = found.task, visit.number("before"), visit.number("after")
        latest = events.latest(task.id, _EVENTS_ON_A_PAGE, before or None)
        first, last = (latest[0].number, latest[-1].number) if latest else (0, 0)
        after = after if first - 1 <= after <= last else 0
        listed = entries(event for event in latest if sees_event(member, event))
        draft = get_draft() if (get_draft := events.drafts.get(task.id)) else None
        values = {
            **self._heading(member, found),
            **self._cards.values(visit, task.id),
            "entries": [entry for entry in listed if entry.changed_by > after],
            "after": after,
            "last": last,
            "earlier": first if events.latest(task.id, 1, first) else 0,
            "is_latest": not before,
            "has_private": not all(sees_event(member, event) for event in latest),
            "draft": draft if draft and sees_event(member, draft) else None,
            "may_stop": task.id in self._queue.busy_tasks() or has_servers,
            "commands_only": self._access.is_current(task)
            and self._runner.traits(task.agent).commands_only,
        }
        return Page("task", phrase("Task {task}", task=task.id), values)

    async def changes(self, visit: Visit) -> Page:
        member = visit.member
        found = self._visibility.task(member, visit.text("task"))
        task, chosen = found.task, visit.text("file")
        project = self._access.require(member, self._rooms.of_task(member, task), task)
        files: list[FileDiff] = []
        problem = None
        try:
            async with self._runner.use(task.id, task.project) as runtime:
                patch = await runtime.diff()
            files = await asyncio.to_thread(self._files, patch)
        except Problem as failure:
            problem = failure.reason
        checked = self._store.checks.latest(task.id)
        values = {
            **self._heading(member, found),
            "problem": problem,
            "files": _fitted(files, chosen)[:_MOST_FILES],
            "all_files": files,
            "chosen": chosen,
            "longest": _LARGEST_FILE,
            "check": checked and verdict(checked),
            "has_forge": project.forge is not None,
        }
        return Page("changes", phrase("Task {task}", task=task.id), values)

    async def _has_left_running(self, task: str) -> bool:
        may_have = self._control.may_have_processes(task)
        return may_have and bool(await self._runner.left_running(task))

    def _files(self, patch: bytes) -> list[FileDiff]:
        return by_file(self._masker.mask_bytes(patch).decode(errors="replace"))

    def _heading(self, member: Member, found: FoundTask) -> dict[str, object]:
        return {
            "task": self._shown(member, found),
            "checked": self._store.checks.latest(found.task.id),
            "pull": self._store.pull_requests.get(found.task.id),
        }

    def _shown(self, member: Member, found: FoundTask) -> ShownTask:
        task = found.task
        activity = "queued" if self._queue.queued(task.id) else ""
        if running := self._queue.running.get(task.id):
            activity = "waiting" if running.waiting else "working"
        chat, _, user_id = task.creator.partition(":")
        creator = str(Member(chat, user_id, self._store.people.name(Member(chat, user_id))))
        return ShownTask(
            task.id,
            title_for(member, found),
            task.project,
            task.agent,
            creator if user_id else task.creator,  # a program's id has no colon
            task.room if found.in_group else "",
            found.used_at,
            self._control.state(task.id),
            activity,
        )


def _fitted(files: list[FileDiff], chosen: str) -> list[tuple[FileDiff, bool]]:
    """Each file, and whether its lines are on this page."""
    if chosen:
        return [(file, True) for file in files if file.name == chosen]
    fitted, room = [], _LARGEST_PAGE
    for file in files:
        fits = file.length <= min(room, _LARGEST_INLINE_FILE)
        room -= file.length * fits
        fitted.append((file, fits))
    return fitted
