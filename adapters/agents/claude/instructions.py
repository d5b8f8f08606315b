"""The repository's instructions, as one file that Claude Code and its subagents load.

Left to itself it follows an `@import` or a link to any file, such as `.env`, also after compacting.
"""

import os
import re
from pathlib import Path

from adapters.agents.instructions import document, nested

_STARTS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_RULES = ".claude/rules/**/*.md"
_IMPORT = re.compile(r"(?<![\w`])@((?:[\w./-]|\\ )+\.md)\b")
_GLOB_SYNTAX = re.compile(r"""[][(){}*?!+@|,^$"\\]|\.(?=\.)""")
_MOST_FILES = 500
_MOST_CHARACTERS = 2**18


def all_but(file: Path) -> str:
    """A glob for `claudeMdExcludes`, so that nothing which the file names is imported."""
    # These globs have no way to escape a character, and braces need a comma to be a list.
    names = (_GLOB_SYNTAX.sub("?", str(path)) for path in (file, file.resolve()))
    return "!{," + ",".join(names) + "}"


def gathered(workspace: Path) -> str:
    root = workspace.resolve()
    waiting = [*(root / name for name in _STARTS), *sorted(root.glob(_RULES))]
    texts: dict[Path, str] = {}
    room = _MOST_CHARACTERS
    while waiting and len(texts) < _MOST_FILES and room > 0:
        real = Path(os.path.realpath(waiting.pop(0)))
        if real not in texts and (text := document(real, root, room)):
            room -= len(text)
            texts[real] = f"# From {real.relative_to(root)}\n\n{text}"
            waiting += (real.parent / name.replace("\\ ", " ") for name in _IMPORT.findall(text))
    return "\n\n".join((*texts.values(), *nested(workspace)))
