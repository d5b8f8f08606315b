"""See how things stand."""

from imbridge.chat.commands.command import ChatCommand, Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.common.codes import TASK_ID
from imbridge.common.values import Schedule, shortened
from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store.usage import Spent
from imbridge.tasks.budgets import dollars, tokens
from imbridge.tasks.schedules import due_time
from imbridge.tasks.servers import described
from imbridge.tasks.services import Services

_MOST_TASKS = 10


def task_state(services: Services, task_id: str) -> Phrase:
    queue = services.queue
    if codes := [p.code for p in services.approvals.waiting if p.approval.request.task == task_id]:
        return phrase("waiting for card {codes}", codes=", ".join(codes))
    if running := queue.running.get(task_id):
        return phrase("waiting") if running.waiting else phrase("working")
    if queue.queued(task_id):
        return phrase("queued")
    return phrase("interrupted") if services.store.inbox.interrupted(task_id) else phrase("idle")


def _status(context: MessageContext, _: str) -> Reply:
    services, task = context.services, context.task or context.new_task()
    queue = services.queue
    lines = [
        phrase(
            "Project `{project}` at level {level}, with {agent}",
            project=task.project,
            level=services.config.now.projects[task.project].level,
            agent=f"{task.agent} ({task.model})" if task.model else task.agent,
        ),
        phrase(
            "In all: {running} running, {queued} queued, {cards} waiting for a decision",
            running=len(queue.running),
            queued=len(queue),
            cards=len(services.approvals.waiting),
        ),
    ]
    if context.task:
        state = task_state(services, task.id)
        lines.insert(0, phrase("Task `{task}`: {state}", task=task.id, state=state))
    if queue.paused_by:
        lines.append(phrase("Paused by {person}", person=queue.paused_by))
    reply: list[Piece] = [*map(Bullet, lines)]
    if not (context.task and services.runner.has_agent(task.id)):
        return reply

    async def with_processes() -> Reply:
        left = (await services.runner.left_running(task.id)).get(task.id)
        return [*reply, phrase("Left running, until `stop`:"), *described(left)] if left else reply

    return context.reply_later(with_processes)


def _tasks(context: MessageContext, _: str) -> Reply:
    services, projects = context.services, context.projects()
    lines = [
        phrase(
            "`{task}` {state}: {title}",
            task=task.id,
            state=task_state(services, task.id),
            title=shortened(context.outbox.composer.text(task.title), 60),
        )
        for task in services.store.tasks.recent(context.address.room, _MOST_TASKS)
        if task.project in projects
    ]
    if not lines:
        return [phrase("There are no tasks in this room yet.")]
    return [*map(Bullet, lines), phrase("`resume TASK` continues one.")]


def _usage(context: MessageContext, _: str) -> Reply:
    config, spending = context.services.config.now, context.services.store.spending
    limits, member = config.limits, context.member
    own = spending.by_person(member.id)
    lines = [_spent(str(member), own, limits.daily_cost_usd, limits.daily_tokens)]
    lines += (
        _spent(name, spending.by_project(name), project.daily_cost_usd, project.daily_tokens)
        for name, project in context.projects().items()
    )
    return [phrase("Today:"), *map(Bullet, lines)]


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
    ids = {"person": context.member.id, "room": context.address.room}
    if context.is_approver:
        return [phrase("You are `{person}`, an approver. This room is `{room}`.", **ids)]
    return [phrase("You are `{person}`, a sender. This room is `{room}`.", **ids)]


def _visible_schedules(context: MessageContext) -> list[Schedule]:
    return [
        schedule
        for schedule in context.services.store.schedules.by_due_time()
        if schedule.address.room == context.address.room
        or (schedule.member.id == context.member.id and context.address.place.direct)
    ]


def _schedules(context: MessageContext, _: str) -> Reply:
    lines = [
        phrase(
            "`{id}` at {time}, for {person}: {text}",
            id=schedule.id,
            time=due_time(schedule) + (f" ({schedule.cron})" if schedule.cron else ""),
            person=schedule.member,
            text=shortened(context.outbox.composer.text(schedule.text), 80),
        )
        for schedule in _visible_schedules(context)
    ]
    if not lines:
        return [phrase("Nothing is scheduled here.")]
    return [*map(Bullet, lines), phrase("`cancel ID` cancels one.")]


def _cancel(context: MessageContext, name: str) -> Reply:
    services, member = context.services, context.member
    schedule = next((s for s in services.store.schedules.by_due_time() if s.id == fold(name)), None)
    if schedule is None:
        raise Problem(phrase("There is no schedule `{id}`.", id=name))
    if schedule.member.id != member.id and not context.is_approver:
        raise Problem(phrase("Only its creator or an approver can cancel a schedule."))
    services.store.schedules.remove(schedule)
    services.note("admin", action="cancel", task=schedule.task, person=member.id)
    return [phrase("Cancelled `{id}`.", id=schedule.id)]


COMMANDS = (
    ChatCommand(("status", "状态"), "status", phrase("what is going on"), _status),
    ChatCommand(("tasks", "任务"), "tasks", phrase("this room's recent tasks"), _tasks),
    ChatCommand(("usage", "用量"), "usage", phrase("today's cost"), _usage),
    ChatCommand(("whoami", "我是谁"), "whoami", phrase("your id and role"), _whoami),
    ChatCommand(
        ("schedules", "定时任务"), "schedules", phrase("wake-ups and recurring jobs"), _schedules
    ),
    ChatCommand(
        ("cancel", "取消"), "cancel ID", phrase("cancel one of them"), _cancel, takes=TASK_ID
    ),
)
