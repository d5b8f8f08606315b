"""Private folders for OpenCode, with the owner's login and settings and the gate plugin."""

import json
import re
import secrets
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from adapters.agents import homes, instructions
from imbridge.ports.agent import Folders, Launch

CONFIG_FILES = ("config.json", "opencode.json", "opencode.jsonc")

_USUAL = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
_RELATIVE_FILE = re.compile(r"\{file:(?![/~])")


class OpenCodeHome:
    """The folders that OpenCode uses in one task."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self.folder = folder
        self._env = env
        self._owners = {
            kind: homes.owners_folder(env, f"XDG_{kind}_HOME", usual) / "opencode"
            for kind, usual in _USUAL.items()
        }
        self._own = {kind: folder / kind.lower() / "opencode" for kind in _USUAL}
        self._gate = folder / "gate"

    @property
    def variables(self) -> dict[str, str]:
        return {
            **_xdg(self._own),
            "OPENCODE_CONFIG_DIR": str(self._gate),
            # It writes to `~/.opencode` at start-up, and dies if that is read-only.
            "OPENCODE_TEST_HOME": str(self.folder),
        }

    @property
    def owners_variables(self) -> dict[str, str]:
        return _xdg(self._owners)

    @property
    def settings_folders(self) -> tuple[Path, Path]:
        """In the order in which OpenCode reads them."""
        return self._own["CONFIG"], self._gate

    def populate(self, launch: Launch) -> str:
        """Fill the empty home, and return the text of all the owner's settings."""
        for folder in (*self._own.values(), self._gate / "plugin"):
            folder.mkdir(parents=True)
        for folder in self.settings_folders:
            _mark_installed(folder)
        plugin = Path(__file__).with_name("gate.js")
        shutil.copyfile(plugin, self._gate / "plugin/imbridge.js")
        guidance = instructions.standing(
            self._owners["CONFIG"] / "AGENTS.md",
            launch.folders.workspace,
            ("AGENTS.md", "CLAUDE.md"),
        )
        (self._gate / "AGENTS.md").write_text(f"{launch.brief}\n\n{guidance}", encoding="utf-8")
        # Not among the settings, where `{file:PATH}` in a prompt would bring in that file.
        subagents = json.dumps([asdict(each) for each in launch.subagents])
        (self._gate / "subagents.json").write_text(subagents)

        texts = _copy_settings(self._owners["CONFIG"], self._own["CONFIG"])
        if second := self._env.get("OPENCODE_CONFIG_DIR"):
            texts += _copy_settings(Path(second), self._gate)
        if file := self._env.get("OPENCODE_CONFIG"):
            texts.append(homes.owners_text(Path(file)))
        return "\n".join((*texts, self._env.get("OPENCODE_CONFIG_CONTENT", "")))

    def link_login(self) -> tuple[Path, ...]:
        """With it, the model that the owner used last and what OpenCode has downloaded."""
        names = {"DATA": ["auth.json"], "STATE": ["model.json"], "CACHE": ["models.json", "bin"]}
        return tuple(
            path
            for kind, wanted in names.items()
            for path in homes.link_in(self._owners[kind], self._own[kind], *wanted)
        )


def database(folders: Folders) -> Path:
    """The task's sessions. They are set aside if a command has put an account among them.

    OpenCode downloads and obeys an account's settings, plugins included.
    """
    folder = homes.lasting_folder(folders, "opencode-sessions")
    file = folder / "opencode.db"
    if file.is_symlink() or (file.exists() and not _only_has_sessions(file)):
        folder.rename(folder.with_name(f"{folder.name}-refused-{secrets.token_hex(4)}"))
        folder.mkdir()
    return file


def _only_has_sessions(file: Path) -> bool:
    if not file.is_file():
        return False
    scripted = "SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view')"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=0)) as rows:
            return not any(rows.execute(q).fetchone() for q in (scripted, "SELECT 1 FROM account"))
    except sqlite3.Error:
        return False


def _xdg(folders: Mapping[str, Path]) -> dict[str, str]:
    return {f"XDG_{kind}_HOME": str(folder.parent) for kind, folder in folders.items()}


def _copy_settings(source: Path, target: Path) -> list[str]:
    """Copies, because OpenCode rewrites the files that it reads."""
    texts = []
    for name in CONFIG_FILES:
        if text := homes.owners_text(source / name):
            texts.append(text)
            anchored = f"{{file:{source}/".join(_RELATIVE_FILE.split(text))
            (target / name).write_text(anchored, encoding="utf-8")
    return texts


def _mark_installed(folder: Path) -> None:
    """OpenCode would first download its plugin SDK into each folder of settings."""
    (folder / "node_modules").mkdir()
    (folder / ".gitignore").touch()
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
