"""The task's own Claude Code configuration folder.

It lies among the task's settings, which the sandbox shows read-only, so that nothing the agent
runs can configure its next start. Only transcripts and plans lead to the task's writable state.
"""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from adapters.agents.homes import lasting_folder
from imbridge.ports.agent import Folders

PROJECT = "task"
_WRITTEN_BY_CLAUDE = ("projects", "plans")
_MODEL_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
)


@dataclass(frozen=True, slots=True)
class Profile:
    """Claude Code's configuration folder for one task."""

    folders: Folders

    @property
    def folder(self) -> Path:
        return self.folders.settings / "claude"

    def transcript(self, session_id: str) -> Path:
        return self._state("projects") / PROJECT / f"{session_id}.jsonl"

    def is_plan(self, path: Path) -> bool:
        real = path.resolve()
        return real.parent == self._state("plans") and real.suffix == ".md"

    def is_saved_output(self, path: Path) -> bool:
        """Claude Code puts a long tool result in a file, and reads it from there."""
        real = path.resolve()
        return real.is_relative_to(self._state("projects")) and real.parent.name == "tool-results"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for name in _WRITTEN_BY_CLAUDE:
            link = self.folder / name
            link.unlink(missing_ok=True)
            link.symlink_to(lasting_folder(self.folders, self._state(name).name))
        # A snapshot would bring the owner's aliases, functions and shell options into commands,
        # which would then not be what the gate judged. A file in the folder's place prevents it.
        (self.folder / "shell-snapshots").touch()

    def write_json(self, name: str, content: object) -> Path:
        return self.write_text(name, json.dumps(content))

    def write_text(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
        return path

    def write_shell(self, bash: str) -> Path:
        """A bash that reads no start-up files and keeps the model's keys from commands."""
        path = self.folder / "bash"
        path.write_text(
            "#!/bin/sh\n"
            f"unset BASH_ENV {' '.join(_MODEL_KEYS)}\n"
            f'exec {shlex.quote(bash)} --noprofile --norc "$@"\n'
        )
        path.chmod(0o700)
        return path

    def _state(self, name: str) -> Path:
        return self.folders.state.resolve() / f"claude-{name}"
