"""`imbridge console`."""

from contextlib import closing
from datetime import datetime

import click

from imbridge.audit import AuditLog
from imbridge.cli.options import config_option
from imbridge.cli.roster import Roster
from imbridge.cli.table import print_table
from imbridge.cli.users import find_person
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.control.client import NotRunning, order
from imbridge.store import Store


@click.command("console")
@config_option
@click.option("--as", "person", metavar="PERSON", help="As `imbridge users` shows them: CHAT:ID.")
@click.option("--list", "listing", is_flag=True, help="List the signed-in devices instead.")
@click.option("--revoke", metavar="DEVICE", help="Sign that device out instead.")
def command(home: Home, person: str | None, listing: bool, revoke: str | None) -> None:
    """Print a one-time link, and its QR code, that signs a device in to the console.

    The device has the rights of PERSON, who need not be named if there is only one.
    """
    if revoke:
        _revoke(home, revoke.strip("` ").lower())
    elif listing:
        _list(home)
    else:
        _offer(home, person)


def _offer(home: Home, typed: str | None) -> None:
    roster = Roster.read(home)
    if not roster.running:
        raise NotRunning
    if typed is None and len(roster.entries) != 1:
        raise click.UsageError("Say whose device it is, with --as. `imbridge users` lists people.")
    member = find_person(roster, (typed or next(iter(roster.entries))).strip())
    reply = order(home, "console", person=member.id)
    import segno  # the bridge has answered, so the extra is installed

    segno.make_qr(reply["link"]).terminal(compact=True, border=2)
    click.echo(
        f"{reply['link']}\n\nWhoever opens this acts as {member.id}. "
        f"It works once, within {reply['minutes']} min."
    )
    if reply["link"].startswith("http://localhost"):
        click.echo("A phone needs a tunnel to this machine, and `public_url` under [console].")
    if reply["no_sandbox"]:
        click.echo(f"The console decides no card without a sandbox. {reply['no_sandbox']}")


def _list(home: Home) -> None:
    with closing(Store(home)) as store:
        devices = store.devices.all()
    if not devices:
        click.echo("No device is signed in. `imbridge console --as PERSON` signs one in.")
        return
    print_table(
        ("DEVICE", "PERSON", "BROWSER", "CONFIRMED", "LAST SEEN"),
        (
            (
                *(each.id, each.member.id, each.label, "yes" if each.confirmed else "no"),
                f"{datetime.fromtimestamp(each.seen_at):%F %H:%M}",
            )
            for each in devices
        ),
    )


def _revoke(home: Home, name: str) -> None:
    with closing(Store(home)) as store:
        if not (device := next((each for each in store.devices.all() if each.id == name), None)):
            raise failure(f"There is no device {name}. `imbridge console --list` lists them.")
        store.devices.remove(device)
    click.echo(f"Device {name} of {device.member.id} is signed out.")
    with closing(AuditLog(home.audit_log, mask=str)) as log:
        log.try_append(
            "device", action="sign-out", device=name, person=device.member.id, by=["owner"]
        )
