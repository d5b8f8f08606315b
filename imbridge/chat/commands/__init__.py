"""What people can say to the bridge itself. None of it needs a model, or can loosen the gate."""

from imbridge.chat.commands import approvals, settings, skills, status, work
from imbridge.chat.commands.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import phrase

_GROUPS = (
    (phrase("To steer the work:"), work.COMMANDS),
    (phrase("To decide cards:"), approvals.COMMANDS),
    (phrase("To see how things stand:"), status.COMMANDS),
    (phrase("To choose:"), settings.COMMANDS),
)


def show_help(context: MessageContext, _: str = "") -> Reply:
    intro = phrase(
        "Tell me what to do, and the agent does it. Risky steps wait for an approver. "
        "`!COMMAND` runs a shell command the same way, with no model."
    )
    reply: list[Piece] = [intro]
    for heading, commands in _GROUPS:
        reply.append(heading)
        reply += (
            Bullet(phrase("`{usage}` – {help}", usage=command.usage, help=command.help))
            for command in commands
            if command.help and (context.is_approver or not command.approvers_only)
        )
    if not (task := skills.task_with_skills(context)):
        return reply

    async def with_skills() -> Reply:
        return [*reply, *await skills.listing(context, task)]

    return context.reply_later(with_skills)


COMMANDS: tuple[ChatCommand, ...] = (
    # Under a screenshot, "help" is a request.
    ChatCommand(
        ("help", "帮助"), "help", None, show_help, only_if=lambda e, _: not e.message.attachments
    ),
    # Telegram sends this when someone first opens the bot.
    ChatCommand(("start",), "start", None, show_help, only_if=lambda *_: False),
    *(command for _, commands in _GROUPS for command in commands),
    *skills.COMMANDS,
)
