"""List and run the project's skills. They are work for the agent, behind the same gate."""

from contextlib import suppress

from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.common.values import Task, shortened
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import Runner

_MOST_IN_HELP = 20
_DESCRIPTION_LENGTH = 80


class SkillCommands:
    """`skills` and `skill`."""

    def __init__(self, config: LiveConfig, runner: Runner) -> None:
        self._config = config
        self._runner = runner

    def task_with_skills(self, context: MessageContext) -> Task | None:
        """The task that this person's next message goes to, if its project has skills turned on."""
        with suppress(Problem):
            task = context.require_task() if context.task else context.new_task()
            if self._config.now.projects[task.project].skills:
                return task
        return None

    async def listing(
        self, context: MessageContext, task: Task, most: int | None = _MOST_IN_HELP
    ) -> Reply:
        try:
            skills = await self._runner.skills(task.project, task.agent)
        except Problem as problem:
            return [problem.reason]
        if not skills:
            return [phrase("There are no skills for {agent} here.", agent=task.agent)]
        reply: list[Piece] = [
            phrase("Skills. Where `/NAME TEXT` is already a command, write `skill: NAME TEXT`.")
        ]
        for skill in skills[:most]:
            about = shortened(skill.description, _DESCRIPTION_LENGTH)
            reply.append(Bullet(phrase("`{usage}` – {help}", usage=f"/{skill.name}", help=about)))
        if most and len(skills) > most:
            reply.append(phrase("`skills` lists all {count}.", count=len(skills)))
        return reply

    def _required(self, context: MessageContext) -> Task:
        if task := self.task_with_skills(context):
            return task
        raise Problem(phrase("Skills are off here. The owner can set `skills = true`."))

    def _skills(self, context: MessageContext, _: str) -> Reply:
        task = self._required(context)
        return context.reply_later(lambda: self.listing(context, task, None))

    def _skill(self, context: MessageContext, text: str) -> Reply:
        if not text:
            return self._skills(context, text)
        self._required(context)
        context.submit(f"/skill {text.removeprefix('/')}")
        return []

    def _are_on(self, context: MessageContext, _: str) -> bool:
        return self.task_with_skills(context) is not None

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(("skills",), "skills", None, self._skills, only_if=self._are_on),
            ChatCommand(
                ("skill", "技能"),
                "skill: NAME TEXT",
                None,
                self._skill,
                text_after_colon=True,
                only_if=self._are_on,
            ),
        )
