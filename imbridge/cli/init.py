"""`imbridge init`."""

import shlex
from pathlib import Path

import click

from imbridge.cli.pair import MINUTES, offer
from imbridge.cli.roster import Roster
from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home
from imbridge.config.editing import ConfigFile
from imbridge.config.ids import split_ids
from imbridge.config.load import load_config
from imbridge.config.model import Project
from imbridge.config.secrets import secret_fields
from imbridge.config.sources import anchored
from imbridge.wizard.bot import Bot, BotSetup, name_chat
from imbridge.wizard.dialogue import Dialogue
from imbridge.wizard.keeping import keep
from imbridge.wizard.project import (
    LEVELS,
    ask_agent,
    ask_base,
    ask_commands,
    ask_level,
    ask_new_folder,
    name_project,
)

_PLACES = ("config", "dotenv", "file", "keyring")
_PEOPLE = ("senders", "approvers")
_NOTES = {
    "level": "read-only, standard, trusted or contained: each asks less than the one before",
    "allow_hosts": "commands reach these unasked; any other host raises a card",
    "workspace": "each task gets a copy of the repository, and starts in this folder",
    "setup": "prepares each task's copy, in the sandbox",
    "check": "runs the project's tests",
    "base": "tasks start here, freshly fetched; without it, from your folder as it stands",
    "senders": "may give the agent work; `imbridge pair` adds people without their ids",
    "approvers": "may also decide cards",
}


def _pairs(_ctx: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in item for item in items):
        raise click.BadParameter("write KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (i.partition("=") for i in items)}


@click.command("init")
@click.option(
    "--config",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this configuration file instead of the usual one.",
)
@click.option("--project", metavar="FOLDER", help="What the agent works on. Default: this folder.")
@click.option("--agent", metavar="NAME", help="Default: the first one found on PATH.")
@click.option(
    "--level",
    type=click.Choice(LEVELS, case_sensitive=False),
    help="Default: contained where it can work, else standard.",
)
@click.option("--hosts", metavar="LIST", help="What contained commands reach. Default: a guess.")
@click.option("--setup", metavar="COMMAND", help="Prepares each task's copy. Default: a guess.")
@click.option("--check", metavar="COMMAND", help="Runs the project's tests. Default: a guess.")
@click.option("--base", metavar="BRANCH", help="Where tasks start. Default: the remote's default.")
@click.option("--chat", metavar="NAME", help="The platform, such as slack or telegram.")
@click.option("--name", metavar="NAME", help="For a second bot on one platform, such as partner.")
@click.option(
    "--set",
    "given",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="A key of the chat's table, such as approvers=1001,1002. May be repeated.",
)
@click.option(
    "--secrets",
    "place",
    type=click.Choice([*_PLACES, "env"], case_sensitive=False),
    help="Where to keep the credentials; env leaves them in their variables. Default: config.",
)
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, and take the defaults.")
def command(
    file: Path | None,
    project: str | None,
    agent: str | None,
    level: str | None,
    hosts: str | None,
    setup: str | None,
    check: str | None,
    base: str | None,
    chat: str | None,
    name: str | None,
    given: dict[str, str],
    place: str | None,
    yes: bool,
) -> None:
    """Make a bot and write the configuration.

    Run it again to add a project or a chat, or to replace credentials; the rest of the file stays.

    \b
    In a script, pass credentials as variables, since `ps` shows arguments:
      IMBRIDGE_CHATS__TELEGRAM__TOKEN=... imbridge init --chat telegram --yes
    """
    home = Home.locate(file)
    dialogue = Dialogue(interactive=not yes)
    document = ConfigFile(home.config_file)

    dialogue.heading("The project")
    option = f" --config {shlex.quote(str(home.config_file))}" if file else ""
    projects = {
        each: anchored(
            str(document.values("projects", each).get("path", "")), home.config_file.parent
        )
        for each in document.names("projects")
    }
    if not (folder := ask_new_folder(dialogue, project, projects.values())):
        click.echo(
            f"Keeping {', '.join(projects)}. `--project FOLDER` adds one. To change one, edit "
            f"{home.config_file}."
        )
    else:
        table: dict[str, object] = {"path": str(folder), "agent": ask_agent(dialogue, agent)}
        commands = ask_commands(dialogue, folder, {"setup": setup, "check": check})
        table |= ask_level(dialogue, Project.model_validate(table | commands), level, hosts)
        table |= commands | ask_base(dialogue, folder, base)
        document.update("projects", added := name_project(folder, projects), table, _NOTES)
        if projects and document.names("chats") and not (chat or name or given or place):
            _save(document, home)
            dialogue.heading("Next")
            _say_how_to_start(Roster.read(home), option)
            click.echo(f"Then, in chat: project {added}: TEXT")
            return

    dialogue.heading("The bot")
    if "adapter" in given:  # as the file would have it
        chat, name = given.pop("adapter"), name or chat
    chat, adapter = name_chat(dialogue, document, chat, name)
    platform: dict[str, object] = {} if chat == adapter else {"adapter": adapter}
    present = document.values("chats", chat) | platform
    bot = BotSetup(dialogue, home, chat, present).run(given)
    values = platform | bot.values | _kept(dialogue, home, chat, bot, place)
    for key in _PEOPLE:
        if key in values or key not in present:
            values[key] = split_ids(values.get(key, []))
    document.update("chats", chat, values, _NOTES)
    _save(document, home)

    dialogue.heading("Next")
    roster = Roster.read(home)
    _say_how_to_start(roster, option)
    if roster.has_approver(chat):
        click.echo(f"Then mention {bot.name} in your group. `imbridge pair` lets more people in.")
    else:
        offer(home, "approver", MINUTES, chat, to=bot.name)
        click.echo(f"For a new one: imbridge pair --role approver{option}")


def _save(document: ConfigFile, home: Home) -> None:
    document.save()
    click.echo(f"Wrote {home.config_file}, which only you can read.")
    load_config(home)


def _say_how_to_start(roster: Roster, option: str) -> None:
    click.echo(f"Check the agent's login and the sandbox: imbridge doctor{option}")
    if roster.running:
        click.echo(f"Apply this to the running bridge: imbridge reload{option}")
    else:
        click.echo(f"Start the bridge: imbridge connect{option}")


def _kept(
    dialogue: Dialogue, home: Home, chat: str, bot: Bot, place: str | None
) -> dict[str, object]:
    secret = secret_fields(type(bot.settings))
    secrets = {key: str(value) for key, value in bot.values.items() if key in secret}
    while secrets:
        place = place or dialogue.choose("Keep the credentials in", "--secrets", _PLACES, "config")
        try:
            return keep(place, home, chat, secrets)
        except Misconfigured as fault:
            if not dialogue.interactive:
                raise
            click.echo(fault)  # and ask again, so that what was typed is not lost
            place = None
    return {}
