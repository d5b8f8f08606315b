"""`imbridge policy`: what the gate would decide, and rules that would save cards."""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from approvals_cards.invisible import make_visible
from imbridge.cli.options import config_option
from imbridge.common.paths import Home
from imbridge.gate.verdict import judge
from imbridge.policy.assess import assess
from imbridge.policy.credentials import moved_credential_stores
from imbridge.policy.scope import Containment, Scope
from imbridge.policy.search_path import program_folders
from imbridge.ports.calls import Run, ToolCall

if TYPE_CHECKING:
    from imbridge.config.model import Level, Project


@click.group("policy")
def command() -> None:
    """See what the gate would decide."""


@command.command()
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The project's folder.  [default: this one]",
)
@click.option(
    "--level",
    type=click.Choice(["read-only", "standard", "trusted", "contained"], case_sensitive=False),
    help="By default the level of the project configured for that folder, or else standard.",
)
@click.option("--jsonl", is_flag=True, help='Check each {"command": ...} line of standard input.')
@config_option
@click.argument("line", metavar="[COMMAND]", required=False)
def check(
    workspace: Path, level: "Level | None", jsonl: bool, home: Home, line: str | None
) -> None:
    """Print the verdict on a shell command, and its reason. Nothing is run.

    Put the command in quotes. If a project is configured for the folder, its rules apply.
    """
    if jsonl == (line is not None):
        raise click.UsageError("Give either one command, in quotes, or --jsonl.")
    project, secret_files = _settings(home, workspace)
    level = level or (project.level if project else "standard")
    rules = project.rules if project else ()
    moved = moved_credential_stores(os.environ)
    scope = Scope(
        workspace,
        Path.home(),
        home.own_files + secret_files,
        program_folders=program_folders(os.environ),
        moved_stores=moved,
        private_tmp=not (project and (project.sandbox_command or project.sandbox == "off")),
    )
    if level == "contained":  # a new task's /tmp is empty
        tmp = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
        scope = replace(scope, containment=Containment(Path(tmp)))

    def decide(text: str) -> tuple[str, str]:
        call = ToolCall("check", "Bash", Run(text), str(workspace))
        verdict = judge(assess(call, scope), level, rules)
        return verdict.action, "; ".join(map(str, verdict.reasons))

    if line is not None:
        click.echo(make_visible(": ".join(decide(line))))
        return
    for number, raw in enumerate(sys.stdin.buffer, start=1):
        if raw.removeprefix(b"\xef\xbb\xbf").strip():
            try:
                action, reason = decide(_command_in(raw))
            except (ValueError, RecursionError) as error:
                action, reason = "deny", f"line {number} cannot be read: {error}"
            click.echo(json.dumps({"verdict": action, "reason": reason}))


def _command_in(raw: bytes) -> str:
    match json.loads(raw.decode("utf-8-sig")):
        case {"command": str(text)}:
            return text
        case _:
            raise ValueError('it needs to be a JSON object with a "command" string')


def _settings(home: Home, folder: Path) -> tuple["Project | None", tuple[Path, ...]]:
    if not home.config_file.exists():
        return None, ()
    from imbridge.config.load import load_own_config

    config = load_own_config(home)
    projects = (each for each in config.projects.values() if each.path.resolve() == folder)
    return next(projects, None), config.secret_files


@command.command()
@config_option
def suggest(home: Home) -> None:
    """Propose allow rules for what approvers always approve. Nothing is changed."""
    import tomlkit

    from imbridge.audit import AuditError, records
    from imbridge.gate import suggestions

    try:
        found = suggestions.suggest(records(home.audit_log))
    except AuditError as error:
        raise click.ClickException(str(error)) from error
    if not found:
        click.echo(
            f"# Nothing to suggest: no command in {home.audit_log} has been approved"
            f" {suggestions.LEAST_APPROVALS} times and never denied."
        )
        return
    click.echo(f"# Copy the rules that you agree with into {home.config_file}.")
    click.echo("# Each allows every command that starts with its words.")
    for one in found:
        rule = {"action": "allow", "command": one.prefix}
        cards = "1 card" if one.cards == 1 else f"{one.cards} cards"
        click.echo(f"\n# Would have saved {cards}.")
        click.echo(tomlkit.dumps({"projects": {one.project: {"rules": [rule]}}}).strip())
