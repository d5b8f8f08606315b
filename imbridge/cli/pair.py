"""`imbridge pair`."""

from contextlib import closing

import click

from imbridge.cli.options import config_option
from imbridge.cli.roster import Roster
from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.plugins.manifests import terminal_chats
from imbridge.store import Store
from imbridge.store.people import Role

MINUTES = 15

_LONGEST_MINUTES = 24 * 60
_BECOMES = {
    "sender": "a sender, who can give the agent work",
    "approver": "an approver, who can give the agent work and decide its cards",
}


def lifetime(_ctx: click.Context, _option: click.Parameter, minutes: float) -> float:
    if not 0 < minutes <= _LONGEST_MINUTES:  # unlike click's ranges, this refuses nan
        raise click.BadParameter(f"give more than 0 and at most {_LONGEST_MINUTES}, a day.")
    return minutes


@click.command("pair")
@config_option
@click.option(
    "--role",
    type=click.Choice(list(_BECOMES), case_sensitive=False),
    default="sender",
    show_default=True,
    help="A sender can give the agent work. An approver can also decide cards.",
)
@click.option("--chat", metavar="NAME", help="Accept the code on this chat only.")
@click.option(
    "--minutes",
    type=float,
    default=MINUTES,
    show_default=True,
    callback=lifetime,
    help="How long the code lasts.",
)
@click.option("--cancel", is_flag=True, help="Make every open code void instead.")
def command(home: Home, role: Role, chat: str | None, minutes: float, cancel: bool) -> None:
    """Print a one-time code. Whoever sends it to the bot is let in."""
    if cancel:
        with closing(Store(home)) as store:
            click.echo(f"Open codes that are now void: {store.people.void_codes()}.")
        return
    roster = Roster.read(home)
    chats = [name for name in roster.chats if name not in terminal_chats()]
    if not chats:
        raise roster.mistake or misconfigured("There is no bot yet. `imbridge init` makes one.")
    if chat is not None:
        if (chat := chat.strip().lower()) not in chats:
            raise click.BadParameter(f"choose from {', '.join(chats)}.", param_hint="--chat")
        chats = [chat]
    if not roster.running:
        click.echo("The bridge is not running. Start it first, with `imbridge connect`.")
    offer(home, role, minutes, chat, to=f"the bot on {' or '.join(chats)}")
    if role == "sender" and not all(map(roster.has_approver, chats)):
        click.echo("Cards need an approver, and none is set: `imbridge pair --role approver`.")


def offer(home: Home, role: Role, minutes: float, chat: str | None, to: str) -> None:
    with closing(Store(home)) as store:
        code = store.people.offer_code(role, 60 * minutes, chat)
    click.echo(
        f"Send this code to {to}, in a direct message:\n\n    {click.style(code, bold=True)}\n\n"
        f"Whoever sends it becomes {_BECOMES[role]}.\nIt works once, within {minutes:g} min."
    )
