"""The owner's settings for git and the package managers, without what lets them log in."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from imbridge.runner.contained.readable import in_account
from imbridge.runner.sandbox.registries import public_npmrc, public_settings
from imbridge.runner.workspace.git import OwnerGit
from imbridge.runner.workspace.settings import Settings, config_file, split_settings, without_logins

_FILES = (
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/go/env"),
    *(".config/pypoetry/config.toml", ".cargo/config.toml"),
)
_NAMES_A_PATH = re.compile(r"core\.(excludesfile|attributesfile|hookspath)|commit\.template")


@dataclass(frozen=True, slots=True)
class ToolSettings:
    """Copies of the owner's tool settings, with the logins removed."""

    files: Mapping[Path, Path]  # by the path at which a tool looks for each
    named: tuple[Path, ...]  # the owner's files that those refer to


async def write_tool_settings(
    folder: Path, git: OwnerGit, account: Path, environ: Mapping[str, str]
) -> ToolSettings:
    settings = await Settings.read(git)
    shared = ((key, value) for scope, _, key, value in settings.entries if scope == "global")
    contents = {account / ".gitconfig": config_file(without_logins(shared))}
    for path in _paths(settings.included_by_branch, account):
        if os.path.isfile(path):  # noqa: PTH113
            fields = await git.fields("config", f"--file={path}", "--list", "-z")
            contents[path] = config_file(without_logins(split_settings(fields)))

    def write() -> Iterator[tuple[Path, Path]]:
        folder.mkdir(exist_ok=True)
        for number, (path, content) in enumerate((*contents.items(), *_others(account, environ))):
            (folder / str(number)).write_bytes(content)
            yield path, folder / str(number)

    named = [value for *_, key, value in settings.entries if _NAMES_A_PATH.fullmatch(key)]
    return ToolSettings(await asyncio.to_thread(lambda: dict(write())), _paths(named, account))


def _paths(values: list[str], account: Path) -> tuple[Path, ...]:
    return tuple(
        account / each.removeprefix("~/") for each in values if each.startswith(("/", "~/"))
    )


def _others(account: Path, environ: Mapping[str, str]) -> Iterator[tuple[Path, bytes]]:
    for name in (".npmrc", *_FILES):
        if os.path.isfile(path := in_account(name, account, environ)):  # noqa: PTH113
            public = public_npmrc if name == ".npmrc" else public_settings
            yield path, public(path.read_text("utf-8-sig", "replace")).encode()
