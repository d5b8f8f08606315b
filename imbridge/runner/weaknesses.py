"""Which limits of level `contained` do not hold for an agent, as it is installed here."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imbridge.config.model import Project
from imbridge.plugins import create_agent
from imbridge.policy.credentials import credential_stores
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.settings import AgentSettings

# These choose what to run by files in the folder where they start, such as `.tool-versions`.
_SHIM_FOLDERS = ("shims", ".volta")
_RUNNERS = ("npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "uv", "uvx", "mise", "asdf")


def weaknesses(name: str, settings: AgentSettings) -> Iterator[Phrase]:
    traits = create_agent(name, settings).traits
    if traits.weaker_when_contained:
        yield traits.weaker_when_contained
    program = settings.command[0] if settings.command else traits.binary
    path = settings.env.get("PATH") or os.environ.get("PATH", os.defpath)
    if program and not traits.commands_only and (chooser := _chooser(program, path)):
        yield phrase(
            "It is started through `{program}`, which lets files in the copy choose a program "
            "that can read its login. Give it a `command` that names the program itself.",
            program=chooser,
        )


def handed_in_logins(project: Project) -> Iterator[Phrase]:
    stores = [Path.home() / name for name in credential_stores()]
    for path in (*project.sandbox_read, *project.sandbox_write):
        if any(path.is_relative_to(store) for store in stores):
            yield phrase(
                "Commands can use the login in `{path}`, which the sandbox shows.", path=path
            )


def _chooser(program: str, path: str) -> str | None:
    if Path(program).name in _RUNNERS or ("/" in program and not Path(program).is_absolute()):
        return program
    found = shutil.which(program, path=path)
    interpreter = found and shutil.which(_interpreter(found), path=path)
    return next((each for each in (found, interpreter) if each and _is_shim(each)), None)


def _is_shim(program: str) -> bool:
    return any(part in _SHIM_FOLDERS for part in Path(program).parts[-3:])


def _interpreter(script: str) -> str:
    """The one that a script looks for on PATH, as npm's programs do for `node`."""
    with suppress(OSError), Path(script).open("rb") as file:
        if named := re.match(rb"#!\S*/env +(?:-\S+ +)*(\w+)", file.readline(200)):
            return named[1].decode()
    return ""
