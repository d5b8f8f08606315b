"""OpenCode's tool calls, as its gate plugin sends them, in the form that the policy judges."""

import re

from adapters.agents.acp.preset import PermissionRequest
from imbridge.ports.calls import Action, Change, Fetch, Other, Read, Replacement, Run, Think, Write

_ARGUMENTS = {
    "bash": ("command", "description", "timeout", "workdir"),
    "read": ("filePath", "offset", "limit"),
    "grep": ("pattern", "path", "include"),
    "glob": ("pattern", "path"),
    "write": ("filePath", "content"),
    "edit": ("filePath", "oldString", "newString", "replaceAll"),
    "apply_patch": ("patchText",),
    "webfetch": ("url", "format", "timeout"),
}
_THINKING = ("todowrite", "task", "invalid")
_FILE_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (\S(?:.*\S)?)\n", re.MULTILINE)
_MOVE = re.compile(r"\*\*\* Move to: (\S(?:.*\S)?)\n")


def action_of(request: PermissionRequest) -> Action:
    if request.name in _THINKING:
        return Think()
    given = request.input
    places = [given.get(key) or "" for key in ("path", "workdir", "include")]
    if not request.only_has(*_ARGUMENTS.get(request.name, ())):
        return Other()
    if not all(isinstance(place, str) for place in places):  # OpenCode has not checked them yet
        return Other()
    below = (given.get("path") or ".",)
    match request.name, given:
        case "bash", {"command": str(command)}:
            return Run(command)
        case "read", {"filePath": str(path)}:
            return Read((path,))
        case "grep", _:
            return Read(below, "tree", given.get("include"))
        case "glob", {"pattern": str(pattern)}:
            return Read(below, "names", pattern)
        case "webfetch", {"url": str(url)}:
            return Fetch(url)
    changes = _changes(request)
    return Write(changes) if changes else Other()


def _changes(request: PermissionRequest) -> tuple[Change, ...]:
    match request.input:
        case {"filePath": str(path), "content": str(content)}:
            return (Change(path, content=content),)
        case {"filePath": str(path), "oldString": "", "newString": str(content)}:
            return (Change(path, content=content),)
        case {"filePath": str(path), "oldString": str(old), "newString": str(new)}:
            everywhere = bool(request.input.get("replaceAll"))
            return (Change(path, replacements=(Replacement(old, new, everywhere),)),)
        case {"patchText": str(patch)}:
            return _patch(patch)
    return ()


def _patch(text: str) -> tuple[Change, ...]:
    """Nothing unless it is in the plainest form, which OpenCode cannot read in any other way."""
    whole = re.fullmatch(r"\*\*\* Begin Patch\n(.*\n)\*\*\* End Patch", text.strip(), re.DOTALL)
    if not whole or "\ufeff" in text:  # which JavaScript trims from a path, and Python does not
        return ()
    before, *parts = _FILE_HEADER.split(whole[1])
    changes = tuple(map(_file_change, parts[::3], parts[1::3], parts[2::3]))
    return () if before or None in changes else tuple(filter(None, changes))


def _file_change(verb: str, path: str, body: str) -> Change | None:
    move = _MOVE.match(body) if verb == "Update" else None
    body = body[move.end() :] if move else body
    lines = body.split("\n")[:-1]
    if any(line.strip().startswith("***") and line != "*** End of File" for line in lines):
        return None
    if verb == "Update":
        return Change(path, diff=body, move_to=move[1] if move else None)
    if verb == "Add" and all(line.startswith("+") for line in lines):
        return Change(path, content="".join(f"{line[1:]}\n" for line in lines))
    return Change(path, delete=True) if verb == "Delete" and not lines else None
