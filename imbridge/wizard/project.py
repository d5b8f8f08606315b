"""Which folder the agent works on, which agent, at what level, and how the project is tested."""

import asyncio
import itertools
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click
from pydantic import ValidationError

from imbridge.common.branch_names import is_branch_name
from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.config.model import Level, Project
from imbridge.config.projects import check_folder
from imbridge.config.sources import anchored
from imbridge.plugins import agent_plugin
from imbridge.plugins.manifests import agent_manifests
from imbridge.ports.agent import Traits
from imbridge.ports.phrase import Problem
from imbridge.runner.project_commands import guess_commands
from imbridge.runner.repository import Repository
from imbridge.runner.sandbox.hosts import listed
from imbridge.runner.sandbox.probe import require_sandbox
from imbridge.runner.weaknesses import weaknesses
from imbridge.runner.workspace.git import OwnerGit
from imbridge.runner.workspace.remotes import usual_remote
from imbridge.wizard.dialogue import Dialogue
from imbridge.wizard.package_hosts import package_hosts

LEVELS = get_args(Level)
_QUESTIONS = {
    "setup": "Command that prepares a task's copy",
    "check": "Command that runs the tests",
}


def ask_new_folder(dialogue: Dialogue, given: str | None, known: Collection[Path]) -> Path | None:
    """None if there are projects, and no further one is wanted."""
    here, known = Path.cwd(), [folder.resolve() for folder in known]
    if given or not known:
        folder = _ask_folder(dialogue, given)
        return None if folder in known else folder
    is_new = Repository.around(here) and not any(map(here.is_relative_to, known))
    return here if is_new and not _fault(here) and dialogue.confirm(f"Add {here} too?") else None


def name_project(folder: Path, taken: Collection[str]) -> str:
    numbered = (f"{folder.name}-{number}" for number in itertools.count(2))
    names = itertools.chain([folder.name], numbered)
    return next(name for name in names if name.lower() not in {n.strip().lower() for n in taken})


def _ask_folder(dialogue: Dialogue, given: str | None) -> Path:
    here = Path.cwd()
    default = None if _fault(here) else str(here)
    while True:
        typed = given or dialogue.ask("Folder of the project", "--project", default)
        # A folder that is dragged into a terminal arrives in quotes.
        folder = anchored(typed.strip("'\""), here)
        if (fault := _fault(folder)) is None:
            return folder.resolve()
        if not dialogue.interactive:
            raise fault
        click.echo(fault)
        given = None


def _fault(folder: Path) -> Misconfigured | None:
    try:
        check_folder(folder)
    except Misconfigured as fault:
        return fault
    return None


def ask_agent(dialogue: Dialogue, given: str | None) -> str:
    presets = _presets()
    if given:
        if given.lower() not in presets:
            raise misconfigured(f"`init` can set up these agents: {', '.join(presets)}.")
        return given.lower()
    binaries = {name: traits.binary for name, traits in presets.items() if not traits.commands_only}
    found = [name for name, binary in binaries.items() if binary and shutil.which(binary)]
    if not found:
        click.echo(
            "No coding agent is on PATH, so the bot will only run `!COMMAND`. Later, install one "
            f"of {', '.join(binaries)} and name it as `agent` in the configuration."
        )
        return "shell"
    click.echo(f"Found on PATH: {', '.join(found)}.")
    return dialogue.choose("Agent", "--agent", [*found, "shell"], found[0])


def ask_commands(dialogue: Dialogue, folder: Path, given: dict[str, str | None]) -> dict[str, str]:
    """The project's further keys. Only what the project's files suggest is asked about."""
    repository = Repository.around(folder)
    has_copies = repository is not None and not _fault(repository.root)
    table = {"workspace": "worktree"} if has_copies and not Repository.at(folder) else {}
    guess = guess_commands(folder)
    for key, proposal in (("setup", guess.setup * has_copies), ("check", guess.check)):
        command = given[key]
        if command is None and proposal:
            command = dialogue.ask(f"{_QUESTIONS[key]}, or none", f"--{key}", proposal)
        if command and command.lower() != "none":
            table[key] = command
    return table


def ask_base(dialogue: Dialogue, folder: Path, given: str | None) -> dict[str, str]:
    """The remote's default branch is proposed, as far as the checkout knows it."""
    repository = Repository.around(folder)
    if not repository or _fault(repository.root):
        if given and given.lower() != "none":
            raise misconfigured(f"--base needs a git repository, and {folder} is in none.")
        return {}
    if given is None and (proposal := asyncio.run(_default_branch(OwnerGit(repository)))):
        question = "Branch that tasks start from, or none for your folder as it stands"
        given = dialogue.ask(question, "--base", proposal)
    if not given or given.lower() == "none":
        return {}
    if not is_branch_name(given):
        raise misconfigured(f'The base should name a branch, such as "origin/main", not "{given}".')
    return {"base": given}


async def _default_branch(git: OwnerGit) -> str | None:
    with suppress(Problem):  # git is missing, which `doctor` explains
        remote = f"refs/remotes/{await usual_remote(git)}"
        head = await git.find("symbolic-ref", "-q", f"{remote}/HEAD")
        for ref in filter(None, (head, f"{remote}/main", f"{remote}/master")):
            if await git.has(ref):
                return ref.removeprefix("refs/remotes/")
    return None


def ask_level(
    dialogue: Dialogue, project: Project, given: str | None, hosts: str | None
) -> dict[str, object]:
    """The level and what goes with it. `contained` is proposed wherever it can work."""
    try:
        require_sandbox(project.model_copy(update={"level": "contained"}))
    except Problem as problem:
        if given == "contained":
            raise misconfigured(str(problem)) from None
        if not given:
            click.echo(f"Level standard: running the project's code will need a card. {problem}")
        return {"level": given or "standard"}
    if not given:
        click.echo("At level contained, work that stays in a task's sandbox needs no card.")
    if given in (None, "contained"):
        for weaker in weaknesses(project.agent, agent_plugin(project.agent).settings()):
            click.echo(f"With {project.agent}, level contained is weaker. {weaker}")
    level = given or dialogue.choose("Level", "--level", LEVELS, "contained")
    if level != "contained":
        return {"level": level}
    if hosts is None:
        proposal = ", ".join(package_hosts(project.path)) or "none"
        hosts = dialogue.ask("Hosts that commands may reach, or none", "--hosts", proposal)
    entries = [host for host in re.split(r"[\s,，]+", hosts) if host.lower() not in ("", "none")]
    try:
        listed(entries)
    except Problem as problem:
        raise misconfigured(str(problem)) from None
    return {"level": level, "allow_hosts": entries}


def _presets() -> dict[str, Traits]:
    """The agents that need no settings and no opt-in, the usual ones first."""
    presets = {}
    for name in agent_manifests():
        plugin = agent_plugin(name)
        try:
            traits = plugin.create(plugin.settings()).traits
        except ValidationError:
            continue
        if traits.gated:
            presets[name] = traits
    return presets
