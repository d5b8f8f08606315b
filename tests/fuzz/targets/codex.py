"""Whatever Codex writes, its turn ends, with well-formed events or a plain problem."""

from adapters.agents.codex.session import CodexSession
from tests.fuzz.agents import play
from tests.fuzz.inputs import json_lines
from tests.fuzz.inputs import mutate_json_lines as mutate

__all__ = ["SEEDS", "check", "mutate"]


def _note(method, **params):
    return {"method": method, "params": params}


def _turn(*messages, **ending):
    return json_lines(
        {"id": 1, "result": {}},
        _note("turn/started", turn={"id": "u"}),
        *messages,
        _note("turn/completed", turn={"id": "u", "status": "completed"} | ending),
    )


_RAN = {"type": "commandExecution", "id": "i", "status": "completed", "aggregatedOutput": "ok"}
_CHANGES = [
    {"path": "a", "diff": "b", "kind": {"type": kind, "move_path": "c"}}
    for kind in ("add", "update")
]
_QUESTION = {"id": "q", "question": "Which?", "options": [{"label": "a"}]}
_TOKENS = {"total": {"totalTokens": 9}, "last": {"totalTokens": 4}}
_COMMAND = {"itemId": "i", "command": "/bin/bash -c ls", "cwd": "/shop", "reason": "To look."}

SEEDS = [
    _turn(
        _note("item/agentMessage/delta", delta="Hi"),
        _note("turn/plan/updated", plan=[{"step": "Test", "status": "inProgress"}]),
        _note("thread/tokenUsage/updated", tokenUsage=_TOKENS),
        _note("item/completed", item={"type": "agentMessage", "text": "Hi"}),
    ),
    _turn(
        _note("item/commandExecution/requestApproval", **_COMMAND) | {"id": 7},
        _note("serverRequest/resolved", requestId=7),
        _note("item/completed", item=_RAN),
    ),
    _turn(
        _note("item/started", item={"type": "fileChange", "id": "i", "changes": _CHANGES}),
        _note("item/fileChange/requestApproval", itemId="i") | {"id": 7},
    ),
    _turn(_note("item/commandExecution/requestApproval", itemId="i", command="wait") | {"id": 7}),
    _turn(_note("item/tool/requestUserInput", questions=[_QUESTION]) | {"id": 7}),
    _turn(_note("item/tool/call", callId="c", tool="view", arguments={"path": "a"}) | {"id": 7}),
    _turn(_note("item/completed", item={"type": "plan", "text": "A plan."})),
    _turn(status="failed", error={"message": "unexpected status 429"}),
    json_lines({"id": 1, "error": {"message": "No."}}),
]


def _start(process, launch):
    session = CodexSession(process, launch)
    session.opened("1", {"thread": {"id": "t"}, "model": "m"})
    return session


def check(data):
    return play(_start, data)
