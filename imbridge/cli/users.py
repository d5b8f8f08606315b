"""`imbridge users`."""

from contextlib import closing, suppress

import click

from approvals_cards import make_visible
from imbridge.audit import AuditError, AuditLog
from imbridge.cli.options import config_option
from imbridge.cli.roster import Roster
from imbridge.cli.table import print_table
from imbridge.common.errors import Misconfigured, failure, misconfigured
from imbridge.common.paths import Home
from imbridge.common.values import Member
from imbridge.config.configured_users import listed_in
from imbridge.config.editing import ConfigFile
from imbridge.config.load import load_config
from imbridge.control.client import NotRunning, order
from imbridge.plugins import chat_names
from imbridge.store import Store


@click.group("users", invoke_without_command=True)
@config_option
@click.pass_context
def command(ctx: click.Context, home: Home) -> None:
    """List or remove the people who may use the bot."""
    ctx.obj = home
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_people, home=home)


def _chosen(home: Home) -> Home:
    """`--config` may stand before or after the subcommand."""
    outer: Home = click.get_current_context().obj
    return outer if home == Home.locate() else home


@command.command("list")
@config_option
def list_people(home: Home) -> None:
    """List everyone, paired or named in the configuration. This is the default."""
    roster = Roster.read(_chosen(home))
    if roster.entries:
        rows = (
            (person, entry.role, entry.member.name or "-", ", ".join(entry.sources))
            for person, entry in sorted(roster.entries.items())
        )
        print_table(("PERSON", "ROLE", "NAME", "FROM"), rows)
    elif not roster.mistake:
        click.echo("Nobody can use the bot yet. `imbridge pair --role approver` lets someone in.")
    if roster.mistake:
        raise roster.mistake


@command.command()
@config_option
@click.argument("person")
def remove(home: Home, person: str) -> None:
    """Take all rights from PERSON, at once.

    PERSON is CHAT:ID as `imbridge users` shows it, or an id or a name that only one person has.
    Their running and queued work, schedules and grants end, and their id is taken out of the
    configuration.
    """
    home = _chosen(home)
    roster = Roster.read(home)
    member = find_person(roster, person.strip())
    with closing(Store(home)) as store:
        store.people.remove(member.chat, member.user_id)
        store.grants.remove_person(member)
        store.devices.remove_person(member)
    edited, obstacle = False, ""
    try:
        edited = _take_out_of_file(home, member)
    except (Misconfigured, OSError) as error:
        obstacle = str(error)
    would_return = False
    with suppress(NotRunning):
        would_return = order(home, "reload", without=member.id)["still_listed"]
    if member.id not in roster.entries and not edited:
        raise misconfigured(f"Nothing was changed. {roster.mistake}")
    click.echo(f"Removed {make_visible(str(member))} from {member.chat}.")
    _audit(home, member)
    _check_for_good(home, member, obstacle, would_return)
    if roster.has_approver(member.chat) and not Roster.read(home).has_approver(member.chat):
        click.echo(f"Nobody can approve on {member.chat} now. Run `imbridge pair --role approver`.")


def find_person(roster: Roster, typed: str) -> Member:
    if entry := roster.entries.get(typed):
        return entry.member
    members = [entry.member for entry in roster.entries.values()]
    wanted = typed.casefold()
    found = [m for m in members if wanted in (m.id.casefold(), m.user_id.casefold())]
    # Anyone can choose any name, so a name never wins over an id.
    found = found or [m for m in members if m.name and m.name.casefold() == wanted]
    if len(found) == 1:
        return found[0]
    if found:
        raise failure(f"`{typed}` could be {' or '.join(m.id for m in found)}. Give one of these.")
    if not roster.mistake:
        raise failure(f"`{typed}` is nobody who may use the bot. `imbridge users` lists them.")
    chat, _, user_id = typed.partition(":")
    if chat.lower() in (*chat_names(), *roster.chats) and user_id:
        return Member(chat.lower(), user_id)
    raise misconfigured(f"To find `{typed}`, write it as CHAT:ID or fix this. {roster.mistake}")


def _take_out_of_file(home: Home, member: Member) -> bool:
    file = ConfigFile(home.config_file)
    if keys := file.remove_person(member.chat, member.user_id):
        file.save()
        click.echo(f"Took their id out of {' and '.join(keys)} in {home.config_file}.")
    return bool(keys)


def _audit(home: Home, member: Member) -> None:
    try:
        with closing(AuditLog(home.audit_log, mask=str)) as log:
            log.append("admin", action="remove", person=member.id, by=["owner"])
    except AuditError as error:
        click.echo(f"The audit log has no record of this: {error}", err=True)


def _check_for_good(home: Home, member: Member, obstacle: str, would_return: bool) -> None:
    """Raises unless the next reload or start is sure to keep them out."""
    try:
        would_return |= member.user_id in listed_in(load_config(home)).get(member.chat, {})
    except Misconfigured as mistake:
        if not obstacle:
            click.echo(f"The configuration still needs fixing. {mistake}", err=True)
        would_return |= bool(obstacle)
    if would_return:
        cause = obstacle or (
            f"It is set outside {home.config_file}: in an IMBRIDGE_CHATS__ variable, or in another "
            "file that the bridge was started with."
        )
        raise misconfigured(
            f"Make sure that `{member.user_id}` is in neither `senders` nor `approvers`, or the "
            f"next reload or start lets them back in. This command could not. {cause}"
        )
