"""Start, stop and steer the work."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from imbridge.chat.command import ChatCommand, Reply, fold
from imbridge.chat.commands import publishing
from imbridge.chat.context import MessageContext
from imbridge.chat.diff_summary import summary_of
from imbridge.common.codes import TASK_ID
from imbridge.common.values import Request, Task
from imbridge.ports.agent import Prompt, Session
from imbridge.ports.chat import File, Message
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Runner
from imbridge.ports.text import Code
from imbridge.ports.work import LeftRunning
from imbridge.store import Store
from imbridge.tasks.admission import Admission
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import OWNER, TaskQueue
from imbridge.turn.prompt import PromptBuilder, spoken
from imbridge.turn.quotes import LONGEST_QUOTE
from imbridge.turn.report import TurnReport
from imbridge.turn.servers import described
from imbridge.util.background import Background

_LONGEST_INLINE_DIFF = 3000
_CANNOT_JOIN = phrase("That could not join the running turn, so it has a turn of its own.")
_CONTINUE = "You were interrupted. Check what is done already, then finish this request:\n"


class WorkCommands:
    """The commands that steer a task or show its work, such as `stop`, `plan` and `diff`."""

    def __init__(
        self,
        store: Store,
        queue: TaskQueue,
        admission: Admission,
        control: TaskControl,
        runner: Runner,
        prompts: PromptBuilder,
        jobs: Background,
    ) -> None:
        self._store = store
        self._queue = queue
        self._admission = admission
        self._control = control
        self._runner = runner
        self._prompts = prompts
        self._jobs = jobs

    def _stop(self, context: MessageContext, task_id: str) -> Reply:
        member = context.member
        if context.is_approver and task_id:  # of any room: stopping is never the risk
            task = self._store.tasks.get(fold(task_id))
        else:
            task = context.require_task(fold(task_id)) if task_id else self._task_to_stop(context)
        if task is None:
            return self._nothing_to_stop(context)
        stopped = self._control.stop(
            task.id, member.id, phrase("Stopped by {person}.", person=member)
        )

        def reply(left: Sequence[LeftRunning]) -> Reply:
            if not (stopped or left):
                return self._nothing_to_stop(context)
            if task.room != context.address.room:
                return [phrase("Stopped.")]
            return [phrase("Ended:"), *described(left)] if left else []

        async def end_left_running() -> Reply:
            return reply(await self._control.end_processes(task.id, member.id))

        between_turns = self._control.may_have_processes(task.id)
        return context.reply_later(end_left_running) if between_turns else reply(())

    def _nothing_to_stop(self, context: MessageContext) -> Reply:
        busy = filter(None, map(self._store.tasks.get, self._queue.running))
        if others := [each.id for each in busy if context.can_see(each)]:
            return [
                phrase(
                    "Nothing is running in this conversation. `stop TASK` stops another: {tasks}",
                    tasks=", ".join(others),
                )
            ]
        return [phrase("Nothing is running.")]

    def _task_to_stop(self, context: MessageContext) -> Task | None:
        """Outside any task, as beside a thread, `stop` means this person's one turn in the room."""
        own = [
            task_id
            for task_id, running in self._queue.running.items()
            if running.request.member.id == context.member.id
            and running.request.address.room == context.address.room
        ]
        return context.task or (self._store.tasks.get(own[0]) if len(own) == 1 else None)

    def _resume(self, context: MessageContext, task_id: str) -> Reply:
        if self._queue.paused_by and not task_id:
            return self._unpause(context)
        task = context.require_task(fold(task_id))
        context.switch_to(task.id)
        if not (cut_short := self._interrupted(context)):
            return [phrase("Your next message here continues task `{task}`.", task=task.id)]
        if cut_short.kind in ("work", "plan"):
            notes = (each for each in cut_short.attachments if each.spoken_by)
            files = (*context.message.attachments, *notes)
            context.message = replace(context.message, attachments=files)
            context.submit(_CONTINUE + cut_short.text.removeprefix(_CONTINUE), cut_short.kind)
        else:
            context.submit(cut_short.text, cut_short.kind, publish=cut_short.publish)
        return []

    def _interrupted(self, context: MessageContext) -> Request | None:
        task = context.task
        if task is None or task.id in self._queue.busy_tasks():
            return None
        return self._store.inbox.interrupted(task.id)

    def _pause(self, context: MessageContext, _: str) -> Reply:
        self._control.pause(context.member.id)
        return [phrase("Paused: no turn starts and no call runs until an approver says `resume`.")]

    def _unpause(self, context: MessageContext) -> Reply:
        if not context.is_approver and self._queue.paused_by != OWNER:
            raise Problem(phrase("The bridge is paused. Only an approver can resume it."))
        self._control.resume(context.member.id)
        return [phrase("Resumed.")]

    def _compact(self, context: MessageContext, _: str) -> Reply:
        task = context.require_task()
        if not self._runner.traits(task.agent).compact:
            raise Problem(
                phrase("{agent} cannot compact its context. `new` starts afresh.", agent=task.agent)
            )
        context.submit("compact", "compact")
        return []

    def _is_running(self, context: MessageContext, _: str) -> bool:
        return context.task is not None and context.task.id in self._queue.running

    def _steer(self, context: MessageContext, text: str) -> Reply:
        running = self._queue.running.get(context.task.id) if context.task else None
        # A turn runs with its requester's grants and budget, so nobody else may put words into it.
        own = running is not None and running.request.member.id == context.member.id
        if running and running.session and own and not _needs_files(context.message):
            task = context.require_task()
            request = context.request(task, text, "work")
            self._start_at_once(
                context, task, request, partial(self._join, context, running.session)
            )
            return []
        context.submit(text)
        return [_CANNOT_JOIN] if running else []

    async def _join(self, context: MessageContext, session: Session, request: Request) -> Reply:
        quotes = (quote for quote in request.quotes if not quote.from_bridge)
        lines = (*self._prompts.quoted(request.address.chat, quotes), spoken(request))
        if await session.steer(Prompt("\n\n".join(lines))):
            return [phrase("Passed on to the running turn.")]
        context.submit(request.text)
        return [_CANNOT_JOIN]

    def _diff(self, context: MessageContext, _: str) -> Reply:
        task = context.require_task()
        request = context.request(task, "diff", "diff")
        self._start_at_once(context, task, request, partial(self._show_diff, context, task))
        return []

    async def _show_diff(self, context: MessageContext, task: Task, request: Request) -> Reply:
        async with self._runner.use(task.id, task.project) as runtime:
            patch = await runtime.diff()
        if not patch:
            return [phrase("This task has changed nothing.")]
        if len(patch) <= _LONGEST_INLINE_DIFF:
            return [Code(patch.decode(errors="replace"), "diff")]
        await context.outbox.send_file(request, File(f"{task.id}.diff", patch))
        return await asyncio.to_thread(summary_of, patch)

    def _screen(self, context: MessageContext, _: str) -> Reply:
        task = context.require_task()
        request = context.request(task, "screen", "diff")  # like a diff, it is shown with no turn
        self._start_at_once(context, task, request, partial(self._show_screen, context, task))
        return []

    async def _show_screen(self, context: MessageContext, task: Task, request: Request) -> Reply:
        async with self._runner.use(task.id, task.project) as runtime:
            picture = await runtime.display_picture()
        await context.outbox.send_file(request, picture)
        return []

    def _start_at_once(
        self,
        context: MessageContext,
        task: Task,
        request: Request,
        work: Callable[[Request], Awaitable[Reply]],
    ) -> None:
        """Start at once, but stored like any request, so that a crash does not end in silence."""

        async def job() -> None:
            report = TurnReport(request)
            reply: Reply = ()
            with report.catching():
                reply = await work(request)
            with self._store.transaction():
                self._store.inbox.remove(request)
                if pieces := (*reply, *report.notes):
                    context.outbox.answer(request, *pieces)

        self._store.inbox.add(request)
        self._store.inbox.mark(request, "running")
        self._admission.audit_request(task, request)
        self._store.after_commit(lambda: self._jobs.start(job()))

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(
                ("stop", "停止"),
                "stop [TASK]",
                phrase("stop the work, and drop what is queued"),
                self._stop,
                takes=f"({TASK_ID})?",
                urgent=True,
            ),
            ChatCommand(
                ("steer", "补充"),
                "steer TEXT",
                phrase("add to the running turn"),
                self._steer,
                takes=".+",
                only_if=self._is_running,
            ),
            ChatCommand(
                ("new", "新任务"), "new", phrase("start a new task"), _new, text_after_colon=True
            ),
            # As in the agents' own terminals. Without its slash, it begins a sentence.
            ChatCommand(("clear",), "clear", None, _new, only_if=lambda *_: False),
            ChatCommand(
                ("resume", "恢复"),
                "resume [TASK]",
                phrase("continue a task, or lift a pause"),
                self._resume,
                takes=f"({TASK_ID})?",
            ),
            ChatCommand(
                ("continue", "继续"),
                "continue",
                None,
                self._resume,
                only_if=lambda e, _: bool(self._interrupted(e)),
            ),
            ChatCommand(
                ("plan", "计划"),
                "plan: TEXT",
                phrase("get a plan to accept first"),
                _plan,
                text_after_colon=True,
            ),
            ChatCommand(
                ("compact", "压缩"), "compact", phrase("shorten the agent's context"), self._compact
            ),
            ChatCommand(("diff",), "diff", phrase("show this task's changes"), self._diff),
            ChatCommand(
                ("screen", "屏幕"), "screen", phrase("show this task's display"), self._screen
            ),
            ChatCommand(
                ("sync",), "sync", phrase("bring in the owner's newer edits, or the base's"), _sync
            ),
            ChatCommand(
                ("undo", "撤销"), "undo", phrase("take back the last turn's changes"), _undo
            ),
            *publishing.COMMANDS,
            ChatCommand(
                ("pause", "暂停"),
                "pause",
                phrase("hold all work"),
                self._pause,
                approvers_only=True,
                urgent=True,
            ),
        )


def _needs_files(message: Message) -> bool:
    """Only a turn's first prompt can bring files, and a long quote is passed as one."""
    return bool(message.attachments) or any(
        len(q.text) > LONGEST_QUOTE for q in message.quotes if not q.from_bridge
    )


def _new(context: MessageContext, text: str) -> Reply:
    context.switch_to(None)
    if text or context.message.attachments:
        context.submit(text)
        return []
    return [phrase("Your next message starts a new task.")]


def _plan(context: MessageContext, text: str) -> Reply:
    if text or context.message.attachments:
        context.submit(text, "plan")
        return []
    context.choose("plan", "next")
    return [phrase("The agent will answer your next message with a plan, before it does anything.")]


def _sync(context: MessageContext, _: str) -> Reply:
    context.require_task()
    context.submit("sync", "sync")
    return []


def _undo(context: MessageContext, _: str) -> Reply:
    context.require_task()
    context.submit("undo", "undo")
    return []
