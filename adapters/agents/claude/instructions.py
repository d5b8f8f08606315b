"""Which of the repository's files Claude Code may load as instructions.

It loads them unasked, and would follow an `@import` or a link to any file, such as `.env`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from imbridge.ports.agent import Folders

_STARTS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_RULES = ".claude/rules/**/*.md"
_IMPORT = re.compile(r"@((?:[\w./-]|\\ )+\.md)\b")
_GLOB_SYNTAX = re.compile(r"""[][(){}*?!+@|,^$"\\]|\.(?=\.)""")
_MOST_FILES = 500
_SCANNED_CHARACTERS = 2**18


def all_but_documents(folders: Folders) -> str:
    """A glob for `claudeMdExcludes`: an import that is missed here is left out, not let in."""
    root = folders.workspace.resolve()
    # These globs have no way to escape a character.
    folder = _GLOB_SYNTAX.sub("?", str(folders.mounted_at or root))
    inside = sorted(os.path.relpath(path, root) for path in _documents(root))
    names = [f"{folder}/{name}" for name in inside if not _GLOB_SYNTAX.search(name)]
    return "!{," + ",".join(names) + "}"  # braces need a comma to be a list


def _documents(root: Path) -> set[Path]:
    """Markdown files inside the workspace, under each name by which they are reached."""
    waiting = [*(root / name for name in _STARTS), *root.glob(_RULES)]
    found: set[Path] = set()
    while waiting and len(found) < _MOST_FILES:
        path = Path(os.path.normpath(waiting.pop(0)))
        real = Path(os.path.realpath(path))
        if path in found or real.suffix != ".md" or not real.is_relative_to(root):
            continue
        with suppress(OSError):
            if real.is_file():
                with real.open(encoding="utf-8", errors="replace") as file:
                    imports = _IMPORT.findall(file.read(_SCANNED_CHARACTERS))
                found |= {path, real}
                waiting += (real.parent / name.replace("\\ ", " ") for name in imports)
    return found
