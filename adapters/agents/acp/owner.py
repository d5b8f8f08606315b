"""The owner's own settings for Gemini CLI and for its fork, Qwen Code."""

import json
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from dotenv import dotenv_values

from adapters.agents import homes, instructions
from adapters.agents.acp.preset import Json
from imbridge.ports.agent import Launch

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def carried_over(file: Path, keys: Iterable[str]) -> Json:
    """Those keys of a settings file, with `security.auth` as the only part of `security`."""
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", homes.owners_text(file))
    try:
        whole = json.loads(text.strip() or "{}")
        auth = whole.get("security", {}).get("auth", {})
    except (ValueError, AttributeError) as error:
        raise homes.unreadable(file, error) from error
    return {key: whole[key] for key in keys if key in whole} | {"security": {"auth": auth}}


def named_variables(settings: Json) -> tuple[str, ...]:
    """The variables that settings refer to as `$NAME`, `${NAME}` or `"envKey": "NAME"`."""
    return tuple(re.findall(r'(?:\$\{?|"envKey": ")(\w+)', json.dumps(settings)))


def saved_variables(folder: Path, globs: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """From the `.env` in the owner's home for the agent. The environment comes first."""
    return {
        name: value
        for name, value in dotenv_values(folder / ".env").items()
        if value and name not in env and any(fnmatchcase(name, glob) for glob in globs)
    }


def write_context(file: Path, owners: Path, launch: Launch) -> None:
    """The brief and the standing instructions, as the context file of a private home."""
    guidance = instructions.standing(
        owners / file.name, launch.folders.workspace, (file.name, "AGENTS.md")
    )
    # Here `@./name` would import a file of that home, such as the login.
    text = re.sub(r"(?<!\S)@", r"\\@", f"{launch.brief}\n\n{guidance}")
    file.write_text(text, encoding="utf-8")
