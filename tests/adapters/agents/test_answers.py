"""All that an agent says is kept, a failure says what to do next, and the effort is as chosen.

The real CLIs are slow to start, so each test has several turns.
"""

import json
import sys

import pytest

from imbridge.ports.agent import Image, Notice
from imbridge.turn.thoughts import without_thoughts
from tests.adapters.agents.bench import plain_bench, rigged_bench
from tests.adapters.agents.rig import write_files
from tests.fakes import acp_agent

PICTURE = Image(
    "image/png",
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
)
TOO_LONG = {
    "claude": "prompt is too long: 250000 tokens > 200000 maximum",
    "gemini": "The input token count (1200000) exceeds the maximum number of tokens allowed.",
}
OPENAI_TOO_LONG = "This model's maximum context length is 8192 tokens."
# Where the model's request holds the effort, and its value for `low`.
EFFORT = {
    "claude": (lambda body: body["output_config"]["effort"], "low"),
    "codex": (lambda body: body["reasoning"].get("effort"), "low"),
    "gemini": (lambda body: body["generationConfig"]["thinkingConfig"]["thinkingBudget"], 1024),
    "qwen": (lambda body: body.get("reasoning"), {"effort": "low"}),
    "opencode": (lambda body: body.get("reasoning_effort"), "low"),
}


@pytest.fixture(params=["claude", "codex", "gemini", "qwen", "opencode"])
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        bench.table["env"]["CLAUDE_CODE_MAX_RETRIES"] = "0"
        bench.host.allow_all()
        yield bench


def said(finished):
    return [*finished.earlier, finished.answer]


def too_long(bench):
    return 400, TOO_LONG.get(bench.adapter, OPENAI_TOO_LONG)


def refuse_pictures(key, body):
    if PICTURE.base64[:11] in json.dumps(body):
        return 400, "This model does not support image input"
    return None


def replace_key(bench, key):
    """In the agent's own files, which the bridge does not watch."""
    env, name = bench.table["env"], bench.adapter
    if name == "opencode":
        config = json.dumps(bench.rig.config()).replace("dummy-key", key)
        write_files(bench.home, {".config/opencode/opencode.json": config})
        return
    [variable] = [each for each in env if each.endswith("_API_KEY")]
    del env[variable]
    if name == "claude":
        write_files(bench.home, {".claude/settings.json": {"env": {variable: key}}})
    else:
        write_files(bench.home, {f".{name}/.env": f"{variable}={key}"})


def effort_sent(bench):
    request = bench.rig.requests[-1]
    return EFFORT[bench.adapter][0](request.get("body", request))


async def test_what_the_agent_says_the_chosen_effort_and_the_advice_after_each_failure(bench):
    rig, name = bench.rig, bench.adapter
    model = "mock/other-model" if name == "opencode" else None
    await bench.start(model=model, effort="low")

    first = bench.turn(rig.tell("The cart is wrong."), rig.run("true"), rig.say("See above."))
    assert said(await first) == ["The cart is wrong.", "See above."]
    assert first.said.strip() == "The cart is wrong.\n\nSee above."
    assert effort_sent(bench) == EFFORT[name][1]

    thoughtful = await bench.turn(rig.say("<think>Hm.</think>Found."))
    assert without_thoughts(thoughtful.answer) == "Found."
    if name != "gemini":  # which asks the model again
        assert said(await bench.turn(rig.say(""))) == [""]

    long = await bench.turn("CUT{One half}", rig.say("and the other."))
    assert "One half" in long.answer
    if name in ("claude", "qwen"):  # these ask the model for the rest
        assert long.answer.endswith("and the other.")
        assert long.problem is None
    elif name != "gemini":  # which does not report it
        assert "Say `go on`" in str(long.problem)

    rig.refusal = lambda key, body: None if key == "new-key" else (401, "Incorrect API key")
    refused = await bench.turn(rig.say("Never."))
    assert "The owner needs to renew it" in str(refused.problem)
    assert (refused.login_refused, said(refused)) == (True, [""])

    replace_key(bench, "new-key")
    await bench.session.close()
    await bench.start(model=model, resume=first.token)
    assert said(await bench.turn(rig.say("Back."))) == ["Back."]
    assert effort_sent(bench) != EFFORT[name][1]

    rig.refusal = refuse_pictures
    seen = await bench.turn(rig.say("Never."), images=(PICTURE,))
    assert "refused a picture" in str(seen.problem)
    assert not seen.login_refused
    later = await bench.turn(rig.say("Better."))
    if name in ("qwen", "opencode"):  # these send a picture only if told that the model takes it
        assert "Say `new`" in str(later.problem)
    else:
        assert later.answer == "Better."
        assert "The cart is wrong." in json.dumps(rig.requests[-1])

    rig.refusal = lambda key, body: too_long(bench)
    full = await bench.turn(rig.say("Never."))
    assert "too long for the model. Say `new`" in str(full.problem)
    assert said(full) == [""]


@pytest.mark.parametrize("bench", ["claude", "codex"], indirect=True)
async def test_a_refused_message_stays_out_after_a_restart_and_later_ones_stay_in(bench):
    rig = bench.rig
    rig.refusal = refuse_pictures
    await bench.start()
    turn = bench.turn(rig.say("Never."), images=(PICTURE,))
    assert "taken out of the conversation" in str((await turn).problem)

    bench.host.deny_all()
    for script in (rig.run("touch quokka"), rig.say("Back.")):
        await bench.session.close()
        await bench.start(resume=turn.token)
        assert (await bench.turn(script)).problem is None
    assert "touch quokka" in json.dumps(rig.requests[-1])
    assert not (bench.workspace / "quokka").exists()


@pytest.mark.parametrize("bench", ["claude", "opencode"], indirect=True)
async def test_the_summary_of_an_automatic_compaction_is_not_part_of_the_answer(bench):
    rig = bench.rig
    await bench.start()
    for _ in range(2):
        await bench.turn(rig.say("Noted."))
    refusals, asked = [too_long(bench)], len(rig.requests)
    rig.refusal = lambda key, body: refusals.pop() if refusals else None

    finished = await bench.turn(rig.say("Lighter."))
    assert "summar" in json.dumps(rig.requests[asked:])
    assert (finished.problem, finished.earlier) == (None, ())
    assert finished.answer


@pytest.mark.parametrize("bench", ["claude"], indirect=True)
async def test_findings_before_a_to_do_and_a_dead_mcp_server_are_told(bench, caplog):
    rig = bench.rig
    servers = {"tracker": {"command": "sh", "args": ["-c", "exit 3"]}}
    write_files(bench.home, {".claude.json": {"mcpServers": servers}})
    bench.table["mcp_servers"] = ["tracker"]
    await bench.start()

    todo = {"content": "Look", "status": "completed", "activeForm": "Looking"}
    helper = rig.tool("Agent", description="Look", prompt=rig.say("For the agent only."))
    tick = rig.tool("TodoWrite", todos=[todo])
    turn = bench.turn(helper, rig.tell("Two faults."), tick, rig.say("See above."))
    assert said(await turn) == ["Two faults.", "See above."]
    [notice] = turn.of(Notice)
    assert "MCP server `tracker` is not working" in str(notice.text)
    assert "MCP server `tracker`" in caplog.text

    again = bench.turn(rig.say("Again."))
    await again
    assert not again.of(Notice)


@pytest.mark.parametrize("bench", ["gemini"], indirect=True)
async def test_newer_gemini_models_get_a_level_and_no_budget(bench):
    await bench.start(model="gemini-3-flash-preview", effort="low")
    await bench.turn(bench.rig.say("Quick."))
    thinking = bench.rig.requests[-1]["body"]["generationConfig"]["thinkingConfig"]
    assert thinking == {"includeThoughts": True, "thinkingLevel": "LOW"}


@pytest.fixture
async def generic(tmp_path):
    async with plain_bench(tmp_path, "acp") as bench:
        bench.table = {"command": [sys.executable, acp_agent.__file__]}
        yield bench


def chunk(content, **fields):
    content = {"type": "text", "text": content} if isinstance(content, str) else content
    return {"update": {"sessionUpdate": "agent_message_chunk", "content": content, **fields}}


async def test_any_acp_agents_messages_and_failures(generic):
    await generic.start()
    tick = {"update": {"sessionUpdate": "plan", "entries": []}}
    picture = {"type": "image", "mimeType": "image/png", "data": PICTURE.base64}
    retry = chunk("", _meta={"reset": True})
    script = [chunk("Two faults."), tick, chunk("See ab"), retry, chunk("See "), chunk(picture)]
    assert said(await generic.turn(json.dumps(script))) == ["Two faults.", "See [image]"]

    failed = await generic.turn(json.dumps([chunk("So far."), {"fail": OPENAI_TOO_LONG}]))
    assert failed.answer == "So far."
    assert "Say `new`" in str(failed.problem)
    assert (await generic.turn(json.dumps([{"fail": "Invalid API key"}]))).login_refused


@pytest.mark.parametrize(("effort", "chosen"), [("high", "small high"), ("low", "small")])
async def test_any_acp_agent_gets_an_effort_that_it_offers_or_people_are_told(
    generic, effort, chosen
):
    await generic.start(effort=effort)
    turn = generic.turn(json.dumps([{"echo": True}]))
    assert (await turn).answer.startswith(f"{chosen} heard")
    told = [str(notice.text) for notice in turn.of(Notice)]
    assert ["has no effort `low`" in text for text in told] == [True] * (effort == "low")
