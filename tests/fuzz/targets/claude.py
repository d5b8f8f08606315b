"""Whatever Claude Code writes, its turn ends, with well-formed events or a plain problem."""

from adapters.agents.claude.calls import Calls
from adapters.agents.claude.permissions import Permissions
from adapters.agents.claude.profile import Profile
from adapters.agents.claude.session import ClaudeSession
from tests.fuzz.agents import NOWHERE, play
from tests.fuzz.inputs import json_lines
from tests.fuzz.inputs import mutate_json_lines as mutate

__all__ = ["SEEDS", "check", "mutate"]

_OWN = {"parent_tool_use_id": None}
_USAGE = {"m": {"inputTokens": 5, "outputTokens": 2, "costUSD": 0.5}}
_RESULT = {"type": "result", "result": "Done.", "model_usage_since_last_result": _USAGE}
_TODOS = [{"content": "Test", "status": "in_progress"}]
_QUESTION = {"question": "Which?", "options": [{"label": "a", "description": "b"}]}
_TOOLS = {
    "Bash": {"command": "ls", "description": "List"},
    "Read": {"file_path": "~/a"},
    "Grep": {"pattern": "a", "path": ".", "glob": "*.py"},
    "Glob": {"pattern": "*", "path": "src"},
    "Edit": {"file_path": "a", "old_string": "b", "new_string": "c", "replace_all": True},
    "Write": {"file_path": "a", "content": "b"},
    "NotebookEdit": {"notebook_path": "a", "new_source": "b", "cell_id": "c"},
    "WebFetch": {"url": "https://example.invalid"},
    "AskUserQuestion": {"questions": [_QUESTION]},
    "ExitPlanMode": {"plan": "A plan."},
}


def _call(tool, fields):
    hook = {"subtype": "hook_callback", "input": {"cwd": "/shop", "tool_use_id": "t"}}
    asked = {"subtype": "can_use_tool", "tool_use_id": "t", "tool_name": tool, "input": fields}
    used = {"type": "tool_use", "id": "t", "name": tool}
    ended = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "ok"}]}
    return json_lines(
        {"type": "assistant", "message": {"content": [used]}},
        {"type": "control_request", "request_id": "1", "request": hook},
        {"type": "control_request", "request_id": "2", "request": asked},
        {"type": "user", "message": {"content": [ended]}, "tool_use_result": {"newTodos": _TODOS}}
        | _OWN,
        _RESULT,
    )


SEEDS = [
    *(_call(tool, fields) for tool, fields in _TOOLS.items()),
    _call("Bash", {"command": "wait"}),
    json_lines(
        {"type": "system", "subtype": "init", "session_id": "0" * 32},
        {"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": "Hi"}}} | _OWN,
        {"type": "stream_event", "event": {"delta": {"stop_reason": "max_tokens"}}} | _OWN,
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hi"}]}},
        {"type": "system", "compact_result": "failed", "compact_error": "Too short."},
        {"type": "control_cancel_request", "request_id": "1"},
        _RESULT,
    ),
    json_lines(_RESULT | {"is_error": True, "errors": ["a"], "api_error_status": 429}),
]


def _start(process, launch):
    permissions = Permissions(launch.host, Calls(Profile(launch.folders), NOWHERE))
    return ClaudeSession(process, permissions, None, NOWHERE / "rewind")


def check(data):
    return play(_start, data)
