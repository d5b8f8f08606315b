"""Codex's approval requests as the calls that the policy judges."""

import json
import shlex

from adapters.agents.codex.rpc import Json
from imbridge.ports.calls import Change, Other, Run, ToolCall, Write

# Any other shell reads a line differently, so its wrapper stays on for the policy to judge.
_BASH = ("/bin/bash", "/usr/bin/bash")
USE_BASH = 'Commands run only through bash here. Set `shell` to "/bin/bash".'


def command_call(request: Json, workspace: str) -> ToolCall:
    item, command, cwd = request["itemId"], request.get("command"), request.get("cwd") or workspace
    extras = request.get("additionalPermissions") or request.get("networkApprovalContext")
    if not command or extras or request.get("kind", "command") != "command":
        return ToolCall(item, "exec_command", Other(), cwd, json.dumps(request, ensure_ascii=False))
    action, reason = Run(bash_script(command) or command), str(request.get("reason") or "")
    return ToolCall(item, "exec_command", action, cwd, description=reason)


def patch_call(request: Json, changes: list[Json], workspace: str) -> ToolCall:
    item = request["itemId"]
    understood = tuple(filter(None, map(_change, changes)))
    if not changes or len(understood) < len(changes) or request.get("grantRoot"):
        others = [change for change in changes if not _change(change)]
        shown = json.dumps({**request, "changes": others}, ensure_ascii=False)
        return ToolCall(item, "apply_patch", Other(changes=understood), workspace, shown)
    return ToolCall(item, "apply_patch", Write(understood), workspace)


def bash_script(command: str) -> str | None:
    """None unless Codex hands the command to the system's bash."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    match words:
        case [shell, "-c", script] if shell in _BASH:
            return script
    return None


def _change(change: Json) -> Change | None:
    path, text = change["path"], change["diff"]
    match change["kind"]["type"]:
        case "add":
            return Change(path, content=text)
        case "delete":
            return Change(path, delete=True)
        case "update":
            target = change["kind"].get("move_path")
            return Change(path, diff=text.removesuffix(f"\n\nMoved to: {target}"), move_to=target)
    return None
