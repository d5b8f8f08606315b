"""Start, stop and steer the work."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from imbridge.codes import TASK_ID
from imbridge.ports.agent import Prompt, Session
from imbridge.ports.chat import File
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.text import Code
from imbridge.ports.work import LeftRunning
from imbridge.tasks.admission import audit_request
from imbridge.tasks.commands.command import Command, Reply, fold
from imbridge.tasks.exchange import Exchange
from imbridge.tasks.prompt import quoted, spoken
from imbridge.tasks.queue import OWNER
from imbridge.tasks.report import Report
from imbridge.tasks.servers import described
from imbridge.tasks.stopping import stop_task
from imbridge.values import Request, Task

_LONGEST_INLINE_DIFF = 3000
_CANNOT_JOIN = phrase("That could not join the running turn, so it has a turn of its own.")
_CONTINUE = "You were interrupted. Check what is done already, then finish this request:\n"


def _stop(exchange: Exchange, task_id: str) -> Reply:
    services, member = exchange.services, exchange.member
    if exchange.is_approver and task_id:  # of any room: stopping is never the risk
        task = services.store.tasks.get(fold(task_id))
    else:
        task = exchange.require_task(fold(task_id)) if task_id else _task_to_stop(exchange)
    if task is None:
        return _nothing_to_stop(exchange)
    stopped = stop_task(services, task.id, phrase("Stopped by {person}.", person=member))

    def reply(left: Sequence[LeftRunning]) -> Reply:
        if not (stopped or left):
            return _nothing_to_stop(exchange)
        services.note("admin", action="stop", task=task.id, person=member.id)
        if task.room != exchange.address.room:
            return [phrase("Stopped.")]
        return [phrase("Ended:"), *described(left)] if left else []

    async def end_left_running() -> Reply:
        return reply(await services.runner.end_left_running(task.id))

    between_turns = services.runner.has_agent(task.id) and task.id not in services.queue.running
    return exchange.reply_later(end_left_running) if between_turns else reply(())


def _nothing_to_stop(exchange: Exchange) -> Reply:
    services = exchange.services
    busy = filter(None, map(services.store.tasks.get, services.queue.running))
    if others := [each.id for each in busy if exchange.can_see(each)]:
        return [
            phrase(
                "Nothing is running in this conversation. `stop TASK` stops another: {tasks}",
                tasks=", ".join(others),
            )
        ]
    return [phrase("Nothing is running.")]


def _task_to_stop(exchange: Exchange) -> Task | None:
    """Outside any task, as beside a thread, `stop` means this person's one turn in the room."""
    own = [
        task_id
        for task_id, running in exchange.services.queue.running.items()
        if running.request.member.id == exchange.member.id
        and running.request.address.room == exchange.address.room
    ]
    return exchange.task or (exchange.services.store.tasks.get(own[0]) if len(own) == 1 else None)


def _new(exchange: Exchange, text: str) -> Reply:
    exchange.switch_to(None)
    if text or exchange.message.attachments:
        exchange.submit(text)
        return []
    return [phrase("Your next message starts a new task.")]


def _resume(exchange: Exchange, task_id: str) -> Reply:
    if exchange.services.queue.paused_by and not task_id:
        return _unpause(exchange)
    task = exchange.require_task(fold(task_id))
    exchange.switch_to(task.id)
    if not (cut_short := _interrupted(exchange)):
        return [phrase("Your next message here continues task `{task}`.", task=task.id)]
    if cut_short.kind in ("work", "plan"):
        exchange.submit(_CONTINUE + cut_short.text.removeprefix(_CONTINUE), cut_short.kind)
    else:
        exchange.submit(cut_short.text, cut_short.kind)
    return []


def _interrupted(exchange: Exchange) -> Request | None:
    task, services = exchange.task, exchange.services
    if task is None or task.id in services.queue.busy_tasks():
        return None
    return services.store.inbox.interrupted(task.id)


def _pause(exchange: Exchange, _: str) -> Reply:
    services, person = exchange.services, exchange.member.id
    services.queue.pause(services.queue.paused_by or person)
    services.note("admin", action="pause", person=person)
    return [phrase("Paused: no turn starts and no call runs until an approver says `resume`.")]


def _unpause(exchange: Exchange) -> Reply:
    services = exchange.services
    if services.queue.paused_by == OWNER:
        raise Problem(phrase("The owner paused the bridge. Only `imbridge resume` lifts that."))
    if not exchange.is_approver:
        raise Problem(phrase("The bridge is paused. Only an approver can resume it."))
    services.queue.pause(None)
    services.note("admin", action="resume", person=exchange.member.id)
    return [phrase("Resumed.")]


def _plan(exchange: Exchange, text: str) -> Reply:
    if text or exchange.message.attachments:
        exchange.submit(text, "plan")
        return []
    exchange.choose("plan", "next")
    return [phrase("The agent will answer your next message with a plan, before it does anything.")]


def _compact(exchange: Exchange, _: str) -> Reply:
    task = exchange.require_task()
    if not exchange.services.runner.traits(task.agent).compact:
        raise Problem(
            phrase("{agent} cannot compact its context. `new` starts afresh.", agent=task.agent)
        )
    exchange.submit("compact", "compact")
    return []


def _sync(exchange: Exchange, _: str) -> Reply:
    exchange.require_task()
    exchange.submit("sync", "sync")
    return []


def _undo(exchange: Exchange, _: str) -> Reply:
    exchange.require_task()
    exchange.submit("undo", "undo")
    return []


def _is_running(exchange: Exchange, _: str) -> bool:
    return exchange.task is not None and exchange.task.id in exchange.services.queue.running


def _steer(exchange: Exchange, text: str) -> Reply:
    running = exchange.services.queue.running.get(exchange.task.id) if exchange.task else None
    # A turn runs with its requester's grants and budget, so nobody else may put words into it.
    own = running is not None and running.request.member.id == exchange.member.id
    if running and running.session and own and not exchange.message.attachments:
        task = exchange.require_task()
        request = exchange.request(task, text, "work")
        _beside_the_queue(exchange, task, request, partial(_join, exchange, running.session))
        return []
    exchange.submit(text)
    return [_CANNOT_JOIN] if running else []


async def _join(exchange: Exchange, session: Session, request: Request) -> Reply:
    quotes = (quote for quote in request.quotes if not quote.from_bridge)
    lines = (*quoted(exchange.services, request.address.chat, quotes), spoken(request))
    if await session.steer(Prompt("\n\n".join(lines))):
        return [phrase("Passed on to the running turn.")]
    exchange.submit(request.text)
    return [_CANNOT_JOIN]


def _diff(exchange: Exchange, _: str) -> Reply:
    task = exchange.require_task()
    request = exchange.request(task, "diff", "diff")
    _beside_the_queue(exchange, task, request, partial(_show_diff, exchange, task))
    return []


async def _show_diff(exchange: Exchange, task: Task, request: Request) -> Reply:
    async with exchange.services.runner.use(task.id, task.project) as workplace:
        patch = await workplace.diff()
    if not patch:
        return [phrase("This task has changed nothing.")]
    if len(patch) <= _LONGEST_INLINE_DIFF:
        return [Code(patch.decode(errors="replace"), "diff")]
    await exchange.outlet.send_file(request, File(f"{task.id}.diff", patch))
    return []


def _beside_the_queue(
    exchange: Exchange, task: Task, request: Request, work: Callable[[Request], Awaitable[Reply]]
) -> None:
    """Start at once, but stored like any request, so that a crash does not end in silence."""
    services = exchange.services

    async def job() -> None:
        report = Report(request)
        reply: Reply = ()
        with report.catching():
            reply = await work(request)
        with services.store.transaction():
            services.store.inbox.remove(request)
            if pieces := (*reply, *report.notes):
                exchange.outlet.answer(request, *pieces)

    services.store.inbox.add(request)
    services.store.inbox.mark(request, "running")
    audit_request(services, task, request)
    services.store.after_commit(lambda: services.jobs.start(job()))


COMMANDS = (
    Command(
        ("stop", "停止"),
        "stop [TASK]",
        phrase("stop the work, and drop what is queued"),
        _stop,
        takes=f"({TASK_ID})?",
        urgent=True,
    ),
    Command(
        ("steer", "补充"),
        "steer TEXT",
        phrase("add to the running turn"),
        _steer,
        takes=".+",
        only_if=_is_running,
    ),
    Command(("new", "新任务"), "new", phrase("start a new task"), _new, text_after_colon=True),
    Command(
        ("resume", "恢复"),
        "resume [TASK]",
        phrase("continue a task, or lift a pause"),
        _resume,
        takes=f"({TASK_ID})?",
    ),
    Command(
        ("continue", "继续"), "continue", None, _resume, only_if=lambda e, _: bool(_interrupted(e))
    ),
    Command(
        ("plan", "计划"),
        "plan: TEXT",
        phrase("get a plan to accept first"),
        _plan,
        text_after_colon=True,
    ),
    Command(("compact", "压缩"), "compact", phrase("shorten the agent's context"), _compact),
    Command(("diff",), "diff", phrase("show this task's changes"), _diff),
    Command(("sync",), "sync", phrase("bring in the owner's newer edits"), _sync),
    Command(("undo", "撤销"), "undo", phrase("take back the last turn's changes"), _undo),
    Command(
        ("pause", "暂停"),
        "pause",
        phrase("hold all work"),
        _pause,
        approvers_only=True,
        urgent=True,
    ),
)
