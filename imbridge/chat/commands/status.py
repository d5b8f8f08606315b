"""Show the state of tasks, spending and schedules."""

from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditLog
from imbridge.chat.command import ChatCommand, Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.common.codes import TASK_ID
from imbridge.common.values import Schedule, Task, shortened
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.usage import Spent
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import TaskQueue
from imbridge.tasks.schedules import due_time
from imbridge.text.amounts import dollars, tokens
from imbridge.turn.servers import described

_MOST_TASKS = 10
_MOST_CODES = 20


class StatusCommands:
    """`status`, `tasks`, `usage`, `whoami`, `schedules` and `cancel`."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        queue: TaskQueue,
        approvals: Approvals,
        control: TaskControl,
        runner: Runner,
    ) -> None:
        self._config = config
        self._store = store
        self._audit = audit
        self._queue = queue
        self._approvals = approvals
        self._control = control
        self._runner = runner

    def _status(self, context: MessageContext, _: str) -> Reply:
        task = context.task or context.new_task()
        queue, project = self._queue, self._config.project_of(task.id, task.project)
        lines = [
            phrase(
                "Project `{project}` at level {level}, with {agent}",
                project=task.project,
                level=project.level if project else "-",
                agent=_with_choices(task),
            ),
            phrase(
                "In all: {running} running, {queued} queued, {cards} waiting for a decision",
                running=len(queue.running),
                queued=len(queue),
                cards=len(self._approvals.waiting),
            ),
        ]
        if context.task:
            state = self._control.state(task.id)
            lines.insert(0, phrase("Task `{task}`: {state}", task=task.id, state=state))
        if (pull := self._store.pull_requests.get(task.id)) and pull.state == "open":
            lines.insert(1, phrase("Pull request {label}: {url}", label=pull.label, url=pull.url))
        if codes := self._card_codes(context):
            lines.append(phrase("Cards: {codes}. `cards` lists yours.", codes=codes))
        if queue.paused_by:
            lines.append(phrase("Paused by {person}", person=queue.paused_by))
        reply: list[Piece] = [*map(Bullet, lines)]
        if not (context.task and self._runner.has_agent(task.id)):
            return reply

        async def with_processes() -> Reply:
            left = (await self._runner.left_running(task.id)).get(task.id)
            return (
                [*reply, phrase("Left running, until `stop`:"), *described(left)] if left else reply
            )

        return context.reply_later(with_processes)

    def _card_codes(self, context: MessageContext) -> str:
        """Of this room's tasks, this person's own, and those that they can decide."""
        member = context.member
        codes = [
            pending.code
            for pending in self._approvals.waiting
            if pending.card.address.chat == member.chat
            and (
                pending.approval.request.address.room == context.address.room
                or pending.approval.request.member.id == member.id
                or pending.votes.waits_for(member)
            )
        ]
        return ", ".join(codes[:_MOST_CODES]) + ", …" * (len(codes) > _MOST_CODES)

    def _tasks(self, context: MessageContext, _: str) -> Reply:
        projects = context.projects()
        lines = [
            phrase(
                "`{task}` {state}: {title}",
                task=task.id,
                state=self._control.state(task.id),
                title=shortened(context.outbox.composer.text(task.title), 60),
            )
            for task in self._store.tasks.recent(context.address.room, _MOST_TASKS)
            if task.project in projects
        ]
        if not lines:
            return [phrase("There are no tasks in this room yet.")]
        return [*map(Bullet, lines), phrase("`resume TASK` continues one.")]

    def _usage(self, context: MessageContext, _: str) -> Reply:
        config, spending = self._config.now, self._store.spending
        limits, member = config.limits, context.member
        own = spending.by_person(member.id)
        lines = [_spent(str(member), own, limits.daily_cost_usd, limits.daily_tokens)]
        lines += (
            _spent(name, spending.by_project(name), project.daily_cost_usd, project.daily_tokens)
            for name, project in context.projects().items()
        )
        return [phrase("Today:"), *map(Bullet, lines)]

    def _visible_schedules(self, context: MessageContext) -> list[Schedule]:
        return [
            schedule
            for schedule in self._store.schedules.by_due_time()
            if schedule.address.room == context.address.room
            or (schedule.member.id == context.member.id and context.address.place.direct)
        ]

    def _schedules(self, context: MessageContext, _: str) -> Reply:
        lines = [
            phrase(
                "`{id}` at {time}, for {person}: {text}",
                id=schedule.id,
                time=_when(schedule),
                person=schedule.member,
                text=shortened(context.outbox.composer.text(schedule.text), 80),
            )
            for schedule in self._visible_schedules(context)
        ]
        if not lines:
            return [phrase("Nothing is scheduled here.")]
        return [*map(Bullet, lines), phrase("`cancel ID` cancels one.")]

    def _cancel(self, context: MessageContext, name: str) -> Reply:
        member, is_approver = context.member, context.is_approver
        return [self._control.cancel_schedule(fold(name), member, is_approver=is_approver)]

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(("status", "状态"), "status", phrase("what is going on"), self._status),
            ChatCommand(
                ("tasks", "任务"), "tasks", phrase("this room's recent tasks"), self._tasks
            ),
            ChatCommand(("usage", "用量"), "usage", phrase("today's cost"), self._usage),
            ChatCommand(("whoami", "我是谁"), "whoami", phrase("your id and role"), _whoami),
            ChatCommand(
                ("schedules", "定时任务"),
                "schedules",
                phrase("wake-ups and recurring jobs"),
                self._schedules,
            ),
            ChatCommand(
                ("cancel", "取消"),
                "cancel ID",
                phrase("cancel one of them"),
                self._cancel,
                takes=TASK_ID,
            ),
        )


def _spent(name: str, spent: Spent, most_cost: float | None, most_tokens: int | None) -> Phrase:
    cost = dollars(spent.cost_usd) + (f" / {dollars(most_cost)}" if most_cost else "")
    used = tokens(spent.tokens)
    if most_tokens:
        used = phrase("{used} / {most}", used=f"{spent.tokens:,}", most=tokens(most_tokens))
    return phrase(
        "{name}: {cost}, {tokens}, turns: {turns}",
        name=name,
        cost=cost,
        tokens=used,
        turns=spent.turns,
    )


def _whoami(context: MessageContext, _: str) -> Reply:
    ids = {"person": context.member.id, "room": context.address.room_or_topic}
    if context.is_approver:
        return [phrase("You are `{person}`, an approver. This room is `{room}`.", **ids)]
    return [phrase("You are `{person}`, a sender. This room is `{room}`.", **ids)]


def _with_choices(task: Task) -> str:
    choices = ", ".join(filter(None, (task.model, task.effort)))
    return f"{task.agent} ({choices})" if choices else task.agent


def _when(schedule: Schedule) -> Phrase | str:
    time = due_time(schedule) + (f" ({schedule.cron})" if schedule.cron else "")
    return phrase("{time}, quiet", time=time) if schedule.quiet else time
