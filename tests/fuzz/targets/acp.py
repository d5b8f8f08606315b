"""Whatever an ACP agent writes, its turn ends, with well-formed events or a plain problem."""

from functools import partial

from adapters.agents.acp.gemini.preset import Gemini
from adapters.agents.acp.opencode.preset import OpenCode
from adapters.agents.acp.preset import Preset
from adapters.agents.acp.qwen.preset import Qwen
from adapters.agents.acp.session import AcpSession
from imbridge.ports.settings import AgentSettings
from tests.fuzz.agents import play
from tests.fuzz.inputs import json_lines
from tests.fuzz.inputs import mutate_json_lines as mutate

__all__ = ["SEEDS", "check", "mutate"]

_PRESETS = [kind(AgentSettings(command="agent")) for kind in (Preset, Gemini, Qwen, OpenCode)]
_USAGE = {"totalTokens": 9, "inputTokens": 5, "outputTokens": 4}
_DONE = {"id": 0, "result": {"stopReason": "end_turn", "usage": _USAGE}}
_OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")
]
_DIFF = {"type": "diff", "path": "/shop/a", "oldText": "b", "newText": "c"}
_NOTE = {"type": "content", "content": {"type": "text", "text": "[in /shop] (To look.)"}}
_CALLS = [
    ("execute", "run_shell_command", {"command": "ls", "description": "List", "directory": "a"}),
    ("execute", "bash", {"command": "ls", "workdir": "a"}),
    ("execute", "bash", {"command": "wait"}),
    ("read", "read_file", {"file_path": "a"}),
    ("read", "read", {"filePath": "a"}),
    ("search", "grep", {"pattern": "a", "path": ".", "include": "*.py"}),
    ("search", "glob", {"pattern": "*", "path": "."}),
    ("edit", "edit", {"file_path": "a", "old_string": "b", "new_string": "c"}),
    ("edit", "write", {"filePath": "a", "content": "b"}),
    ("fetch", "web_fetch", {"url": "https://example.invalid"}),
    ("think", "ask_user_question", {"questions": [{"question": "?", "options": [{"label": "a"}]}]}),
]


def _update(kind, **fields):
    update = {"sessionUpdate": kind, **fields}
    return {"method": "session/update", "params": {"sessionId": "s", "update": update}}


def _call(kind, name, fields):
    call = {"toolCallId": f"{name}-1", "kind": kind, "name": name, "title": name}
    call |= {"rawInput": fields, "content": [_DIFF, _NOTE], "locations": [{"path": "/shop/a"}]}
    asked = {"sessionId": "s", "toolCall": call, "options": _OPTIONS}
    return json_lines(
        {"id": 7, "method": "session/request_permission", "params": asked},
        _update("tool_call_update", toolCallId=f"{name}-1", status="completed", content=[_NOTE]),
        _DONE,
    )


SEEDS = [
    *(_call(*call) for call in _CALLS),
    json_lines(
        _update("plan", entries=[{"content": "Test", "status": "pending", "priority": "low"}]),
        _update(
            "agent_message_chunk",
            content={"type": "text", "text": "Hi"},
            _meta={"usage": {"totalTokens": 9, "costUsd": 0.5}, "cutOff": False},
        ),
        {"method": "_imbridge/failure", "params": {"message": "No."}},
        _DONE,
    ),
    json_lines({"id": 0, "error": {"code": 429, "message": "No.", "data": {"details": "Wait."}}}),
]


def check(data):
    return [each for preset in _PRESETS for each in play(partial(AcpSession, preset), data)]
