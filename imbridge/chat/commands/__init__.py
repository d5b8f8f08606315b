"""What people can say to the bridge itself. None of it needs a model, or can loosen the gate."""

from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.commands.approvals import ApprovalCommands
from imbridge.chat.commands.cards import CardCommands
from imbridge.chat.commands.devices import DeviceCommands
from imbridge.chat.commands.machines import MachineCommands
from imbridge.chat.commands.newcomers import NewcomerCommands
from imbridge.chat.commands.reviews import ReviewCommands
from imbridge.chat.commands.settings import SettingsCommands
from imbridge.chat.commands.skills import SkillCommands
from imbridge.chat.commands.status import StatusCommands
from imbridge.chat.commands.work import WorkCommands
from imbridge.chat.context import MessageContext
from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import phrase


class Commands:
    """All chat commands, and the `help` that lists them."""

    def __init__(
        self,
        work: WorkCommands,
        approvals: ApprovalCommands,
        cards: CardCommands,
        status: StatusCommands,
        settings: SettingsCommands,
        skills: SkillCommands,
        reviews: ReviewCommands,
        newcomers: NewcomerCommands,
        devices: DeviceCommands,
        machines: MachineCommands,
    ) -> None:
        self._skills = skills
        self._groups = (
            (phrase("To steer the work:"), work.commands() + reviews.commands()),
            (phrase("To decide cards:"), (*cards.commands(), *approvals.commands())),
            (phrase("To see how things stand:"), status.commands() + machines.commands()),
            (phrase("To choose:"), settings.commands()),
        )
        self.all = (
            # Under a screenshot, "help" is a request.
            ChatCommand(
                ("help", "帮助"),
                "help",
                None,
                self.show_help,
                only_if=lambda context, _: not context.message.attachments,
            ),
            # Telegram sends this when someone first opens the bot.
            ChatCommand(("start",), "start", None, self.show_help, only_if=lambda *_: False),
            *(command for _, commands in self._groups for command in commands),
            *skills.commands(),
            *newcomers.commands(),
            *devices.commands(),
        )

    def show_help(self, context: MessageContext, _: str = "") -> Reply:
        intro = phrase(
            "Tell me what to do, and the agent does it. Risky steps wait for an approver. "
            "`!COMMAND` runs a shell command the same way, with no model."
        )
        reply: list[Piece] = [intro]
        for heading, commands in self._groups:
            reply.append(heading)
            reply += (
                Bullet(phrase("`{usage}` – {help}", usage=command.usage, help=command.help))
                for command in commands
                if command.help and (context.is_approver or not command.approvers_only)
            )
        if not (task := self._skills.task_with_skills(context)):
            return reply

        async def with_skills() -> Reply:
            return [*reply, *await self._skills.listing(context, task)]

        return context.reply_later(with_skills)
