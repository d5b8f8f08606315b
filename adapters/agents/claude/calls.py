"""Claude Code's tool calls, in the form that the policy judges."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from adapters.agents.claude.channel import Json
from adapters.agents.claude.profile import Profile
from imbridge.ports.calls import (
    Action,
    Change,
    Fetch,
    Other,
    Read,
    Replacement,
    Run,
    Think,
    ToolCall,
    Write,
)

# A field that is not listed could change what a call does, so such a call is not understood.
_UNDERSTOOD = {
    "Agent": "description prompt subagent_type model effort name",
    "Bash": "command description timeout",
    "Edit": "file_path old_string new_string replace_all",
    "Glob": "pattern path",
    "Grep": "pattern path glob type output_mode -A -B -C context -n -i -o head_limit offset "
    "multiline",
    "NotebookEdit": "notebook_path cell_id new_source cell_type edit_mode",
    "Read": "file_path offset limit pages allow_large",
    "TodoWrite": "todos",
    "WebFetch": "url prompt offset",
    "Write": "file_path content",
}
_HARMLESS_WHEN_OFF = ("run_in_background", "dangerouslyDisableSandbox")
_WHOLLY_IN_ACTION = ("Bash", "Edit", "NotebookEdit", "Write")
# Grep splits its `glob` at spaces and at commas outside braces, and "!" turns one round.
_SINGLE_GLOB = re.compile(r"(?:[^\s,!{}]|\{[^\s{}]*\})+")


@dataclass(frozen=True, slots=True)
class Calls:
    """Turns Claude Code's tool uses into `ToolCall` values."""

    profile: Profile
    home: Path

    def normalise(self, call_id: str, tool: str, fields: Json, cwd: str) -> ToolCall:
        action = self._action(tool, fields) if _understood(tool, fields) else Other()
        if self._touches_only_own_notes(action, Path(cwd)):
            action = Think()
        whole = tool in _WHOLLY_IN_ACTION and not isinstance(action, Other | Think)
        whole |= isinstance(action, Read) and fields.keys() == {"file_path"}
        exact = "" if whole else json.dumps(fields, ensure_ascii=False)
        said = str(fields.get("description") or "") if isinstance(action, Run) else ""
        return ToolCall(call_id, tool, action, cwd, exact, said)

    def _action(self, tool: str, fields: Json) -> Action:
        match tool, fields:
            case "Bash", {"command": str(command)}:
                return Run(command)
            case "Read", {"file_path": str(path)}:
                return Read((self._path(path),))
            case "Glob", {"pattern": str(pattern)}:
                return Read((self._path(fields.get("path") or "."),), "names", pattern)
            case "Grep", _:
                return _search(self._path(fields.get("path") or "."), fields.get("glob"))
            case "Write", {"file_path": str(path), "content": str(content)}:
                return Write((Change(self._path(path), content),))
            case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
                return Write((_edit(self._path(path), old, new, bool(fields.get("replace_all"))),))
            case "NotebookEdit", {"notebook_path": str(path)}:
                return Write((Change(self._path(path), diff=_cell_diff(fields)),))
            case "WebFetch", {"url": str(url)}:
                return Fetch(url)
            case "Agent" | "TodoWrite", _:
                return Think()
        return Other()

    def _path(self, text: str) -> str:
        """Claude Code trims a path and expands `~` before it uses one."""
        path = text.strip()
        return f"{self.home}{path[1:]}" if path.partition("/")[0] == "~" else path

    def _touches_only_own_notes(self, action: Action, cwd: Path) -> bool:
        match action:
            case Write(changes=(change,)):
                return self.profile.is_plan(cwd / change.path)
            case Read(paths=(path,), reach="files" | "tree") if (cwd / path).is_file():
                return self.profile.is_plan(cwd / path) or self.profile.is_saved_output(cwd / path)
        return False


def _understood(tool: str, fields: Json) -> bool:
    used = {name for name, value in fields.items() if value or name not in _HARMLESS_WHEN_OFF}
    return tool in _UNDERSTOOD and used <= set(_UNDERSTOOD[tool].split())


def _search(path: str, glob: str | None) -> Read:
    if not glob:
        return Read((path,), "tree", skips_ignored=True)
    # ripgrep searches a file that a glob names even if git ignores it.
    return Read((path,), "tree", glob if _SINGLE_GLOB.fullmatch(glob) else None)


def _cell_diff(fields: Json) -> str:
    named = {name: fields[name] for name in ("cell_id", "cell_type") if name in fields}
    place = json.dumps({"edit_mode": fields.get("edit_mode", "replace"), **named})
    source = "" if fields.get("edit_mode") == "delete" else str(fields.get("new_source", ""))
    return f"@@ {place} @@\n" + "".join(f"+{line}\n" for line in source.split("\n") if source)


def _edit(path: str, old: str, new: str, everywhere: bool) -> Change:
    if not old:  # this is how Edit creates a file
        return Change(path, new)
    return Change(path, replacements=(Replacement(old, new, everywhere),))
