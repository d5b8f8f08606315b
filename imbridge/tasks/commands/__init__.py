"""What people can say to the bridge itself. None of it needs a model, or can loosen the gate."""

from imbridge.delivery.compose import Bullet, Piece
from imbridge.ports.phrase import phrase
from imbridge.tasks.commands import choosing, deciding, looking, skills, steering
from imbridge.tasks.commands.command import Command, Reply
from imbridge.tasks.exchange import Exchange

_GROUPS = (
    (phrase("To steer the work:"), steering.COMMANDS),
    (phrase("To decide cards:"), deciding.COMMANDS),
    (phrase("To see how things stand:"), looking.COMMANDS),
    (phrase("To choose:"), choosing.COMMANDS),
)


def show_help(exchange: Exchange, _: str = "") -> Reply:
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
            if command.help and (exchange.is_approver or not command.approvers_only)
        )
    if not (task := skills.task_with_skills(exchange)):
        return reply

    async def with_skills() -> Reply:
        return [*reply, *await skills.listing(exchange, task)]

    return exchange.reply_later(with_skills)


COMMANDS: tuple[Command, ...] = (
    # Under a screenshot, "help" is a request.
    Command(
        ("help", "帮助"), "help", None, show_help, only_if=lambda e, _: not e.message.attachments
    ),
    # Telegram sends this when someone first opens the bot.
    Command(("start",), "start", None, show_help, only_if=lambda *_: False),
    *(command for _, commands in _GROUPS for command in commands),
    *skills.COMMANDS,
)
