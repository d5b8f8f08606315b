"""What people can say to the bridge itself. None of it needs a model, or can loosen the gate."""

from imbridge.delivery.compose import Bullet
from imbridge.ports.phrase import phrase
from imbridge.tasks.commands import choosing, deciding, looking, steering
from imbridge.tasks.commands.command import Command, Reply
from imbridge.tasks.exchange import Exchange


def show_help(exchange: Exchange, _: str = "") -> Reply:
    lines = (
        phrase("`{usage}`: {help}", usage=command.usage, help=command.help)
        for command in COMMANDS
        if command.help and (exchange.is_approver or not command.approvers_only)
    )
    intro = phrase(
        "Tell me what to do, and the agent does it. Risky steps wait for an approver. "
        "`!COMMAND` runs a shell command the same way, with no model. You can also say:"
    )
    return [intro, *map(Bullet, lines)]


COMMANDS: tuple[Command, ...] = (
    Command(("help", "帮助"), "help", None, show_help),
    # Telegram sends this when someone first opens the bot.
    Command(("start",), "start", None, show_help, only_if=lambda _: False),
    *steering.COMMANDS,
    *deciding.COMMANDS,
    *looking.COMMANDS,
    *choosing.COMMANDS,
)
