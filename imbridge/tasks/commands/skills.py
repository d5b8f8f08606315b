"""List and run the project's skills. They are work for the agent, behind the same gate."""

from contextlib import suppress

from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.commands.command import Command, Reply
from imbridge.tasks.exchange import Exchange
from imbridge.values import Task, shortened

_MOST_IN_HELP = 20
_DESCRIPTION_LENGTH = 80


def task_with_skills(exchange: Exchange) -> Task | None:
    """The task that this person's next message goes to, if its project has skills turned on."""
    with suppress(Problem):
        task = exchange.require_task() if exchange.task else exchange.new_task()
        if exchange.services.config.now.projects[task.project].skills:
            return task
    return None


async def listing(exchange: Exchange, task: Task, most: int | None = _MOST_IN_HELP) -> Reply:
    try:
        skills = await exchange.services.runner.skills(task.project, task.agent)
    except Problem as problem:
        return [problem.reason]
    if not skills:
        return [phrase("There are no skills for {agent} here.", agent=task.agent)]
    reply: list[Piece] = [
        phrase(
            "Skills. Where `/NAME TEXT` is taken by the chat or by me, write `skill: NAME TEXT`."
        )
    ]
    for skill in skills[:most]:
        about = shortened(skill.description, _DESCRIPTION_LENGTH)
        reply.append(Bullet(phrase("`{usage}` – {help}", usage=f"/{skill.name}", help=about)))
    if most and len(skills) > most:
        reply.append(phrase("`skills` lists all {count}.", count=len(skills)))
    return reply


def _required(exchange: Exchange) -> Task:
    if task := task_with_skills(exchange):
        return task
    raise Problem(phrase("Skills are off here. The owner can set `skills = true`."))


def _skills(exchange: Exchange, _: str) -> Reply:
    task = _required(exchange)
    return exchange.reply_later(lambda: listing(exchange, task, None))


def _skill(exchange: Exchange, text: str) -> Reply:
    if not text:
        return _skills(exchange, text)
    _required(exchange)
    exchange.submit(f"/skill {text.removeprefix('/')}")
    return []


def _are_on(exchange: Exchange, _: str) -> bool:
    return task_with_skills(exchange) is not None


COMMANDS = (
    Command(("skills",), "skills", None, _skills, only_if=_are_on),
    Command(
        ("skill", "技能"), "skill: NAME TEXT", None, _skill, text_after_colon=True, only_if=_are_on
    ),
)
