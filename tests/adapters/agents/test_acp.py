"""Any ACP agent, against a fake one."""

import json
import sys
from dataclasses import replace

import pytest
from pydantic import ValidationError

from adapters.agents.acp.gemini import preset as gemini_preset
from imbridge.ports.agent import CallEnded, Image, Notice, SessionGone
from imbridge.ports.calls import Change, Other, Read, Replacement, Run, Write
from imbridge.ports.phrase import Problem
from imbridge.ports.process import LINE_LIMIT
from tests.adapters.agents.bench import actions, denied_calls, plain_bench, until
from tests.fakes import acp_agent


@pytest.fixture
async def generic(tmp_path):
    async with plain_bench(tmp_path, "acp") as bench:
        bench.table = {"command": [sys.executable, acp_agent.__file__]}
        yield bench


def steps(*what):
    return json.dumps(what)


async def test_any_agent_needs_a_command_and_is_not_counted_as_gated(generic):
    assert not generic.agent.traits.gated
    generic.table = {}
    with pytest.raises(ValidationError, match="command"):
        await generic.start()


async def test_any_agent_gets_its_model_its_brief_once_and_no_slash_command(generic):
    await generic.start(brief="You are in room Alder.", model="large")
    echo = steps({"echo": True})
    first = (await generic.turn(echo)).answer
    assert first.startswith("large heard")
    assert "room Alder" in first
    assert (await generic.turn(f"/{echo}")).answer == f"large heard Message: /{echo}"


async def test_when_contained_a_command_for_an_unknown_shell_is_not_taken_for_bash(generic):
    await generic.start(contained=True)
    [call] = await denied_calls(
        generic,
        steps({"ask": {"toolCallId": "1", "kind": "execute", "rawInput": {"command": "ls"}}}),
    )
    assert call.action == Other()
    assert '"command": "ls"' in call.input


async def test_any_agents_calls_are_understood_only_where_the_protocol_is_clear(generic):
    diff = {"type": "diff", "path": "/a", "oldText": "x", "newText": "y"}
    cases = [
        ({"kind": "execute", "rawInput": {"command": "ls"}}, Run("ls")),
        ({"kind": "execute", "rawInput": {"command": "ls", "env": {"PATH": "."}}}, Other()),
        ({"kind": "execute", "rawInput": "ls", "title": "ls"}, Other()),
        ({"kind": "read", "locations": [{"path": "/a"}]}, Read(("/a",), "tree")),
        (
            {"kind": "edit", "content": [diff]},
            Write((Change("/a", None, (Replacement("x", "y"),)),)),
        ),
        ({"kind": "edit", "title": "Tidy up"}, Other()),
        ({"kind": "think"}, Other()),
    ]
    await generic.start()
    asks = [{"ask": {"toolCallId": str(n), **call}} for n, (call, _) in enumerate(cases)]
    calls = await denied_calls(generic, steps(*asks))
    assert actions(calls) == [action for _, action in cases]
    assert json.loads(calls[1].input)["input"]["env"] == {"PATH": "."}


async def test_a_request_is_read_with_what_came_before_it_and_ids_may_repeat(generic):
    await generic.start()
    generic.host.allow_all()
    call = {"toolCallId": "0", "title": "List", "kind": "execute", "rawInput": {"command": "ls"}}
    once = (
        {"update": {"sessionUpdate": "tool_call", **call}},
        {"ask": {"toolCallId": "0"}},
        {"update": {"sessionUpdate": "tool_call_update", "toolCallId": "0", "status": "completed"}},
    )
    turn = generic.turn(steps(*once, *once))
    assert (await turn).answer == "allow_once"
    assert actions(generic.host.calls) == [Run("ls")] * 2
    ids = [call.id for call in generic.host.calls]
    assert [ended.call_id for ended in turn.of(CallEnded)] == ids
    assert len(set(ids)) == 2


async def test_one_approval_never_becomes_always(generic):
    await generic.start()
    generic.host.allow_all()
    turn = generic.turn(steps({"ask": {"toolCallId": "0"}, "options": 1}))
    assert (await turn).answer == "cancelled"


async def test_long_lines_pass_and_what_cannot_is_reported(generic):
    await generic.start()
    unknown = {"update": {"sessionUpdate": "from_the_future"}}
    script = steps({"flood": LINE_LIMIT}, unknown, {"flood": 5_000_000}, {"stop": "max_tokens"})
    turn = generic.turn(script, images=(Image("image/png", "AAAA"),))
    finished = await turn
    assert len(finished.answer) == 5_000_000
    assert "output limit" in str(finished.problem)
    blind, skipped = (str(notice.text) for notice in turn.of(Notice))
    assert "cannot see images" in blind
    assert "larger than" in skipped


async def test_an_agent_that_cannot_load_sessions_has_lost_them(generic):
    with pytest.raises(SessionGone):
        await generic.start(resume="s")


async def test_a_gated_agent_that_acts_unasked_is_stopped(generic, monkeypatch):
    monkeypatch.setattr(gemini_preset.Preset, "traits", replace(generic.agent.traits, gated=True))
    session = await generic.start()
    call = {"sessionUpdate": "tool_call", "toolCallId": "0", "title": "ls", "status": "completed"}
    with pytest.raises(Problem, match="`ls` without asking"):
        await generic.turn(steps({"update": call}))
    assert not session.alive


@pytest.mark.parametrize("preset", ["gemini", "qwen", "opencode"])
async def test_an_old_version_is_refused(generic, preset):
    generic.adapter = preset
    with pytest.raises(Problem, match=r"0\.1\.0 is too old"):
        await generic.start()
    await until(lambda: not generic.processes())


@pytest.mark.parametrize("preset", ["gemini", "qwen"])
async def test_a_session_that_opens_in_another_mode_is_refused(generic, preset):
    generic.adapter = preset
    generic.table["env"] = {"VERSION": "99.0"}
    with pytest.raises(Problem, match="mode = yolo"):
        await generic.start()
