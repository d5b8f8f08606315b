"""A private home for an agent whose own home holds rules, hooks and settings that skip the gate.

The agent must be able to write its home, and so can any command that it runs. Each start therefore
gets a new one, and all that outlives a process is the transcript, which is linked in.
"""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from imbridge.ports.agent import Folders, SkillFolder
from imbridge.ports.phrase import Problem, phrase

SHARED_SKILLS = SkillFolder(".agents", ".agents")  # several agents read these
CLAUDE_SKILLS = SkillFolder(".claude", ".claude", "CLAUDE_CONFIG_DIR")


def new_home(folders: Folders, name: str) -> Path:
    """An empty folder, in place of the one from the last start."""
    for old in folders.settings.glob(f"{name}-home-*"):
        shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-home-", dir=folders.settings))


def lasting_folder(folders: Folders, name: str) -> Path:
    """A folder in the task's state. Commands can plant links in it, so follow nothing below it."""
    folder = folders.state / name
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    folder.mkdir(exist_ok=True)
    return folder


def owners_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Where the variable points, or else the usual place in the account's home folder."""
    account = Path(env.get("HOME") or Path.home())
    chosen = env.get(variable) or default
    return account / chosen.removeprefix("~/")


def link_in(source: Path, home: Path, *names: str) -> tuple[Path, ...]:
    """Link those of the owner's files that exist, and return them for the sandbox to show."""
    found = tuple(source / name for name in names if (source / name).exists())
    for path in found:
        (home / path.name).symlink_to(path)
    return found


def owners_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, UnicodeError) as error:
        raise unreadable(path, error) from error


def unreadable(path: Path | str, error: object) -> Problem:
    return Problem(
        phrase("The agent's settings in `{path}` cannot be read: {error}", path=path, error=error)
    )


def repository_root(workspace: Path) -> Path:
    return next((f for f in (workspace, *workspace.parents) if (f / ".git").exists()), workspace)


def workspace_names(folders: Folders) -> list[str]:
    """Each path by which an agent may know the workspace or its repository."""
    workspace = folders.workspace
    names = [workspace, workspace.resolve(), root := repository_root(workspace)]
    if mounted := folders.mounted_at:
        names += (mounted, (mounted, *mounted.parents)[len(workspace.relative_to(root).parts)])
    return list(dict.fromkeys(map(str, names)))
