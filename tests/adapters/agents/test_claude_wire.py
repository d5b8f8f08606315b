"""What the real Claude Code cannot be made to do, played by a stand-in on the same wire."""

import json
import sys

import pytest

from imbridge.ports.agent import Notice, Prompt, Resumable
from imbridge.ports.calls import Other
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import plain_bench, until

STAND_IN = """
import json, sys
script = json.loads(sys.argv[1])
def play(records):
    lines = ["x" * record if isinstance(record, int) else json.dumps(record) for record in records]
    print("".join(line + "\\n" for line in lines), end="", flush=True)
gate = {"permissions": {"ask": ["*"]}, "disableAllHooks": True, "crossSessionInbound": "refuse"}
for message in map(json.loads, sys.stdin):
    if message["type"] == "control_request":
        body = {"claude_code_version": "9.0.0", "current_permission_mode": "default",
                "hooks_applied": True, "hook_on_failure_supported": True,
                "effective": gate | script.get("managed", {})}
        reply = {"subtype": "success", "request_id": message["request_id"], "response": body}
        play([{"type": "control_response", "response": reply}])
        play(script.get(message["request"]["subtype"], []))
    elif message["type"] == "user":
        play(script.pop("turn", script.get("steer", [])))
    else:
        with open("replies.jsonl", "a") as replies:
            print(json.dumps(message["response"]), file=replies)
"""
RESULT = {"type": "result", "result": "Done."}
CANCEL = {"type": "control_cancel_request", "request_id": "call"}


def request(request_id, **fields):
    return {"type": "control_request", "request_id": request_id, "request": fields}


def bash_call(**fields):
    fields = {"command": "ls", **fields}
    return [
        request("hook", subtype="hook_callback", input={"cwd": "/", "tool_use_id": "t"}),
        request("call", subtype="can_use_tool", tool_use_id="t", tool_name="Bash", input=fields),
    ]


@pytest.fixture
async def bench(tmp_path):
    async with plain_bench(tmp_path, "claude") as bench:
        yield bench


async def start(bench, script):
    bench.table = {"command": [sys.executable, "-c", STAND_IN, json.dumps(script)]}
    return await bench.start()


async def reply_to_call(bench):
    path = bench.workspace / "replies.jsonl"
    await until(lambda: path.exists() and path.read_text().count("\n") == 2)
    replies = map(json.loads, path.read_text().splitlines())
    return next(reply for reply in replies if reply["request_id"] == "call")


async def test_a_call_outside_a_turn_is_denied(bench):
    bench.host.allow_all()
    await start(bench, {"get_settings": bash_call()})
    assert (await reply_to_call(bench))["response"]["behavior"] == "deny"
    assert not bench.host.calls


async def test_a_call_that_the_agent_takes_back_is_withdrawn_from_the_gate(bench):
    session = await start(bench, {"turn": bash_call(), "steer": [CANCEL]})

    waiting = await bench.turn("go").next_waiting()
    assert await session.steer(Prompt("never mind"))
    await until(lambda: waiting.withdrawn)
    assert (await reply_to_call(bench))["subtype"] == "error"


async def test_a_call_taken_back_before_the_gate_sees_it_still_gets_its_refusal(bench):
    await start(bench, {"turn": [*bash_call(), CANCEL]})
    bench.turn("go")
    assert (await reply_to_call(bench))["subtype"] == "error"


@pytest.mark.parametrize("field", ["run_as_root", "run_in_background"])
async def test_a_field_that_is_not_understood_is_shown_to_a_person(bench, field):
    await start(bench, {"turn": bash_call(**{field: True})})
    call = (await bench.turn("go").next_waiting()).subject
    assert call.action == Other()
    assert json.loads(call.input) == {"command": "ls", field: True}


async def test_a_call_that_ran_unasked_ends_the_process(bench):
    used = {"type": "tool_use", "id": "t", "name": "Bash"}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "ran"}
    records = [
        {"type": "assistant", "message": {"content": [used]}},
        {"type": "user", "message": {"content": [result]}},
    ]
    session = await start(bench, {"turn": [*records, RESULT]})
    with pytest.raises(Problem, match="`Bash` without asking"):
        await bench.turn("go")
    assert not session.alive
    await until(lambda: not bench.processes())


async def test_a_managed_hook_that_can_approve_calls_is_refused(bench):
    with pytest.raises(Problem, match="PermissionRequest"):
        await start(bench, {"managed": {"hooks": {"PermissionRequest": [{}]}}})


async def test_a_record_past_the_limit_is_skipped_and_the_turn_goes_on(bench):
    await start(bench, {"turn": [40_000_000, RESULT]})
    turn = bench.turn("go")
    assert (await turn).answer == "Done."
    assert len(turn.of(Notice)) == 1


async def test_a_path_cannot_pose_as_the_sessions_id(bench):
    posing = {"type": "system", "subtype": "init", "session_id": str(bench.bridge.audit_log)}
    await start(bench, {"turn": [posing, RESULT]})
    turn = bench.turn("go")
    with pytest.raises(Problem, match="cannot read"):
        await turn
    assert not turn.of(Resumable)


async def test_a_failed_compaction_costs_the_answer_nothing_unless_it_was_the_request(bench):
    failed = {"type": "system", "compact_result": "failed", "compact_error": "exhausted"}
    await start(bench, {"steer": [failed, RESULT]})
    turn = bench.turn("go")
    finished = await turn
    assert (finished.answer, finished.problem) == ("Done.", None)
    assert "could not be compacted: exhausted" in str(turn.of(Notice)[0].text)
    assert "could not be compacted" in str((await bench.turn(mode="compact")).problem)
