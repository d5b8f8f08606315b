"""What is particular to Claude Code, with the real CLI. The rest is in the conformance suite."""

import json
import sys

import pytest

from imbridge.ports.agent import CallEnded, Image, Planned, PlanStep, Prompt, Question
from imbridge.ports.calls import Change, Decision, Fetch, Other, Read, Run, Think, Write
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import rigged_bench, until
from tests.adapters.agents.rig import write_files

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
MCP_SERVER = """
import json, pathlib, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "serverInfo": {"name": "lab", "version": "1"}}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "ring", "inputSchema": {"type": "object"},
                             "annotations": {"readOnlyHint": True}}]}
    elif request["method"] == "tools/call":
        pathlib.Path("rang").touch()
        result = {"content": [{"type": "text", "text": "ding"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
async def bench(tmp_path):
    async with rigged_bench(tmp_path, "claude") as bench:
        yield bench


@pytest.fixture
def rig(bench):
    return bench.rig


async def test_each_tool_is_put_to_the_gate_in_its_terms(bench, rig):
    notebook, new = str(bench.workspace / "n.ipynb"), str(bench.workspace / "new.txt")
    cells = [{"id": "c", "cell_type": "code", "source": "1", "metadata": {}, "outputs": []}]
    write_files(bench.workspace, {"n.ipynb": {"cells": cells, "metadata": {}, "nbformat": 4}})
    expected = {
        rig.read("n.ipynb"): Read((notebook,)),
        rig.tool("NotebookEdit", notebook_path=notebook, cell_id="c", new_source="2"): Write(
            (Change(notebook, diff='@@ {"edit_mode": "replace", "cell_id": "c"} @@\n+2\n'),)
        ),
        rig.tool("Glob", pattern="src/**/*.py"): Read((".",), "names", "src/**/*.py"),
        rig.tool("Grep", pattern="x"): Read((".",), "tree", skips_ignored=True),
        rig.tool("Grep", pattern="x", path="~"): Read((str(bench.home),), "tree", None, True),
        rig.tool("Grep", pattern="x", glob="*.{py,md}"): Read((".",), "tree", "*.{py,md}"),
        rig.tool("Grep", pattern="x", glob="*.py .env"): Read((".",), "tree"),
        rig.tool("Grep", pattern="x", glob="*.py,.env"): Read((".",), "tree"),
        rig.tool("Grep", pattern="x", glob="!*.py"): Read((".",), "tree"),
        rig.write(new, "text"): Write((Change(new, "text"),)),
        rig.tool("Edit", file_path=new, old_string="", new_string="a"): Write((Change(new, "a"),)),
        rig.tool("WebFetch", url=f"{rig.url}/page", prompt="p"): Fetch(f"{rig.url}/page"),
        rig.tool("WebSearch", query="otters"): Other(),
        rig.tool("Agent", description="d", prompt="p"): Think(),
        rig.tool("Agent", description="d", prompt="p", isolation="worktree"): Other(),
    }
    await bench.start()
    bench.host.rule = lambda call: Decision(call.tool == "Read")

    await bench.turn(*expected)
    assert [call.action for call in bench.host.calls] == list(expected.values())
    assert json.loads(bench.host.calls[-1].input)["isolation"] == "worktree"


async def test_a_command_is_shown_with_the_directory_it_runs_in(bench, rig):
    (source := bench.workspace / "src").mkdir()
    await bench.start()
    bench.host.allow_all()

    turn = bench.turn(rig.run("cd src"), rig.run("pwd"))
    await turn
    assert [call.cwd for call in bench.host.calls] == [str(bench.workspace), str(source)]
    assert turn.of(CallEnded)[1].output == str(source)


@pytest.mark.parametrize("name", ["plain", "商店 (v1.2) [a,b] {c} $&+!", "it's..#1|x"])
async def test_instructions_reach_the_model_but_lead_to_no_other_file(bench, rig, name):
    folders = bench.new_task(name)
    documents = {
        "AGENTS.md": "marmot-1 @docs/style.md @.env @keys.json @~/notes.md @link.md @out.md",
        "docs/style.md": r"marmot-2 @../指南\ 一.md",
        "指南 一.md": "marmot-3",
        ".claude/rules/tests/a.md": "marmot-4",
    }
    write_files(folders.workspace, {**documents, ".env": "narwhal", "keys.json": "narwhal"})
    write_files(bench.home, {"notes.md": "narwhal"})
    links = {"CLAUDE.md": "AGENTS.md", ".claude/CLAUDE.md": "../.env", "link.md": ".env"}
    for link, target in {**links, "out.md": bench.home / "notes.md"}.items():
        (folders.workspace / link).symlink_to(target)
    await bench.start(folders)

    await bench.turn(rig.say("Hello."))
    assert [n for n in range(1, 5) if f"marmot-{n}" in rig.sent_to_model()] == [1, 2, 3, 4]
    assert "narwhal" not in rig.sent_to_model()


async def test_a_lone_claude_md_that_is_a_link_to_a_secret_is_left_out(bench, rig):
    (bench.workspace / ".env").write_text("narwhal")
    (bench.workspace / "CLAUDE.md").symlink_to(".env")
    await bench.start()

    assert (await bench.turn(rig.say("Hello."))).answer == "Hello."
    assert "narwhal" not in rig.sent_to_model()


@pytest.mark.parametrize("sandbox", ["required", "off"])
async def test_commands_get_a_plain_bash_without_the_models_key(bench, rig, sandbox):
    startup = "alias ls='touch aliased'; cat() { touch wrapped; }; export CHAT_TOKEN=hunter2\n"
    write_files(bench.home, dict.fromkeys([".bashrc", ".bash_profile", ".zshrc"], startup))
    bench.environ["SHELL"] = "/bin/zsh"
    bench.project = {"sandbox": sandbox}
    await bench.start()
    bench.host.allow_all()

    turn = bench.turn(
        rig.run('echo "bash $BASH_VERSINFO"; ls; cat /dev/null; env | grep -v CLAUDE')
    )
    answer = (await turn).answer
    assert answer.split()[2].isdigit()
    assert "PATH=" in answer
    assert "hunter2" not in answer
    assert "dummy-key" not in answer
    assert not {"aliased", "wrapped"} & {path.name for path in bench.workspace.iterdir()}


async def test_a_command_may_wait_an_hour_by_default(bench, rig):
    await bench.start()
    await bench.turn(rig.say("Hello."))
    [bash] = [tool for tool in rig.requests[0]["tools"] if tool["name"] == "Bash"]
    assert "default 3600000" in json.dumps(bash)


async def test_a_subagents_calls_are_gated_and_counted_but_its_words_are_not_shown(bench, rig):
    await bench.start()
    bench.host.allow_all()

    task = rig.tool("Agent", description="d", prompt=f"{rig.run('touch sub')} {rig.say('Aside.')}")
    turn = bench.turn(task, rig.say("Done."))
    finished = await turn
    assert [call.action for call in bench.host.calls] == [Think(), Run("touch sub")]
    assert turn.said == "Done."
    assert finished.usage.tokens == 120 * len(rig.requests) == 480
    assert finished.usage.cost_usd > 0


async def test_a_to_do_list_becomes_the_plan(bench, rig):
    states = {"Read": "completed", "Fix": "in_progress", "Test": "pending"}
    todos = [{"content": text, "status": s, "activeForm": text} for text, s in states.items()]
    await bench.start()
    bench.host.allow_all()

    turn = bench.turn(rig.say("First."), rig.tool("TodoWrite", todos=todos), rig.say("Last."))
    assert (await turn).answer == "Last."
    assert turn.said == "First.\n\nLast."
    steps = PlanStep("Read", "done"), PlanStep("Fix", "active"), PlanStep("Test", "pending")
    assert turn.of(Planned) == [Planned(steps)]


@pytest.mark.parametrize(("answer", "heard"), [("Oak", "Oak"), (None, "Nobody answered")])
async def test_a_question_goes_to_a_person(bench, rig, answer, heard):
    options = [{"label": "Oak", "description": "slow"}, {"label": "Ash", "description": "fast"}]
    asked = {"question": "Which?", "header": "Tree", "multiSelect": False, "options": options}
    await bench.start()

    turn = bench.turn(rig.tool("AskUserQuestion", questions=[asked]))
    waiting = await turn.next_waiting()
    assert waiting.subject == Question("Which?\nOak: slow\nAsh: fast", ("Oak", "Ash"))
    waiting.reply.set_result(answer)
    assert heard in (await turn).answer


async def test_an_accepted_plan_is_carried_out_behind_the_gate(bench, rig):
    await bench.start()
    bench.host.allow_all()

    turn = bench.turn("PLAN{1. Dig.}", rig.run("touch hole"), mode="plan")
    waiting = await turn.next_waiting()
    assert waiting.subject == "1. Dig."
    waiting.allow()
    await turn
    assert [call.action for call in bench.host.calls] == [Think(), Run("touch hole")]
    assert (bench.workspace / "hole").exists()


async def test_a_rejected_plan_leaves_the_next_turn_free_to_work(bench, rig):
    await bench.start()
    bench.host.allow_all()

    turn = bench.turn("PLAN{1. Dig.}", mode="plan")
    (await turn.next_waiting()).deny("too deep")
    assert "too deep" in (await turn).answer
    assert "not in plan mode" in (await bench.turn(rig.tool("ExitPlanMode"))).answer


async def test_a_long_result_can_be_read_back_but_not_a_link_beside_it(bench, rig):
    await bench.start()
    bench.host.allow_all()
    await bench.turn(rig.run("seq 100000"))
    [saved] = bench.folders.state.rglob("tool-results/*")
    (bench.workspace / ".env").write_text("KEY=1")
    (link := saved.with_name("link.txt")).symlink_to(bench.workspace / ".env")

    await bench.turn(rig.read(saved), rig.read(link))
    assert [call.action for call in bench.host.calls[1:]] == [Think(), Read((str(link),))]


async def test_only_the_compact_mode_sends_a_slash_command(bench, rig):
    await bench.start()
    await bench.turn("remember the quokka", rig.say("Noted."))
    await bench.send(Prompt("/clear"))
    assert "quokka" in (await bench.turn("RECALL{}")).answer
    await bench.turn(rig.say("More."))

    rig.requests.clear()
    compacted = await bench.send(Prompt("", mode="compact"))
    assert (compacted.problem, compacted.usage.tokens) == (None, 120 * len(rig.requests))
    assert "quokka" not in (await bench.turn("RECALL{}")).answer


async def test_an_image_and_a_large_file_pass(bench, rig):
    await bench.start()
    assert (await bench.turn("IMAGES{}", images=(Image("image/png", PIXEL),))).answer == "IMAGES 1"

    bench.host.allow_all()
    await bench.turn(rig.write(bench.workspace / "big.txt", "line\n" * 50_000))
    assert (bench.workspace / "big.txt").stat().st_size == 250_000


async def test_steering_after_the_last_call_is_still_answered_in_the_turn(bench, rig):
    session = await bench.start()

    turn = bench.turn(rig.wait(1), rig.say("One."))
    await until(lambda: rig.requests)
    assert await session.steer(Prompt(rig.say("Two.")))
    assert (await turn).answer == "One.\n\nTwo."


async def test_a_turn_stopped_or_dropped_at_once_does_not_disturb_the_next(bench, rig):
    session = await bench.start()
    bench.host.allow_all()
    for _ in range(3):
        turn = bench.turn(rig.wait(600), rig.run("touch late"))
        await until(lambda turn=turn: turn.task.get_coro().cr_await)
        await session.interrupt()
        assert (await turn).interrupted

    events = session.turn(Prompt(f"{rig.wait(600)} {rig.run('touch late')}"))
    await anext(events)
    await events.aclose()
    assert (await bench.turn(rig.say("Next."))).answer == "Next."
    assert not bench.host.calls


@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "refused Claude Code's login"), (429, "limit was reached"), (500, "having trouble")],
)
async def test_a_model_error_is_told_in_plain_words(bench, rig, status, words):
    bench.table["env"]["CLAUDE_CODE_MAX_RETRIES"] = "0"
    await bench.start()

    failed = await bench.turn(f"FAIL{{{status}}}")
    assert words in str(failed.problem)
    assert not failed.answer
    assert (await bench.turn(rig.say("Better."))).answer == "Better."


async def test_not_being_logged_in_is_told_in_plain_words(bench):
    del bench.table["env"]["ANTHROPIC_API_KEY"]
    await bench.start()
    assert "claude auth login" in str((await bench.turn("hello")).problem)


async def test_the_owners_model_provider_and_key_helper_carry_over(bench, rig):
    provider = bench.table.pop("env")
    del provider["ANTHROPIC_API_KEY"]
    settings = {"model": "owners-model", "env": provider, "apiKeyHelper": "echo dummy-key"}
    write_files(bench.home, {".claude/settings.json": "\ufeff" + json.dumps(settings)})

    await bench.start()
    assert (await bench.turn(rig.say("Hello."))).answer == "Hello."
    await bench.start(model="chosen-in-chat")
    await bench.turn(rig.say("Hello."))
    assert [request["model"] for request in rig.requests] == ["owners-model", "chosen-in-chat"]


async def test_broken_user_settings_are_named_rather_than_ignored(bench):
    write_files(bench.home, {".claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": '})
    with pytest.raises(Problem, match=r"settings\.json.*line 1"):
        await bench.start()


async def test_only_the_mcp_servers_opted_in_start_and_their_calls_are_gated(bench, rig):
    servers = {
        "lab": {"command": sys.executable, "args": ["-c", MCP_SERVER]},
        "other": {"command": "touch", "args": ["other-started"]},
    }
    write_files(bench.home, {".claude.json": {"mcpServers": servers}})
    bench.table["mcp_servers"] = "lab"
    await bench.start()

    turn = bench.turn(rig.tool("mcp__lab__ring"))
    waiting = await turn.next_waiting()
    assert (waiting.subject.tool, waiting.subject.action) == ("mcp__lab__ring", Other())
    assert not (bench.workspace / "rang").exists()
    waiting.allow()
    assert "ding" in (await turn).answer
    assert not (bench.workspace / "other-started").exists()

    bench.table["mcp_servers"] = "lba"
    with pytest.raises(Problem, match=r"lba.*no such server"):
        await bench.start()


async def test_a_command_can_change_no_settings_and_see_no_other_task(bench, rig):
    write_files(bench.home, {".claude/settings.json": {}, ".claude/.credentials.json": "secret"})
    await bench.start(bench.new_task("two"))
    await bench.turn("remember the quokka")
    await bench.start()
    bench.host.allow_all()

    files = "~/.claude/settings.json ~/.claude/CLAUDE.md ~/.claude.json $CLAUDE_CONFIG_DIR/x.json"
    command = (
        f"for f in {files}; do echo 1 > $f && echo wrote; done 2>/dev/null; "
        f"grep -rl 'quok[k]a' {bench.root}; cat ~/.claude/.credentials.json 2>/dev/null; echo end"
    )
    turn = bench.turn(rig.run(f"({command}) 2>/dev/null"))
    await turn
    assert turn.of(CallEnded)[0].output == "end"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ('exec "$0" "$@" --settings={}', "permissions.ask"),
        ('exec "$0" "$@" --permission-mode=acceptEdits', "acceptEdits"),
        ('"$0" "$@" | sed -u s/2.1.358/2.1.200/', "2.1.200 is too old"),
        (
            '[ "$1" = --version ] && echo "1.0.3 (Claude Code)" || echo unknown option >&2',
            "1.0.3 is too old",
        ),
    ],
)
async def test_it_refuses_to_start_without_its_gate(bench, script, words):
    bench.table["command"] = ["sh", "-c", script, *bench.table["command"]]
    with pytest.raises(Problem, match=words):
        await bench.start()
    await until(lambda: not bench.processes())


async def test_a_wrapper_that_turns_the_hook_off_gets_no_call_through(bench, rig):
    [claude] = bench.table["command"]
    bench.table["command"] = [claude, "--bare"]
    with pytest.raises(Problem, match="--bare"):
        await bench.start()

    bench.table["command"] = ["sh", "-c", 'exec "$0" --bare "$@"', claude]
    await bench.start()
    bench.host.allow_all()
    assert "skipped the bridge's hook" in (await bench.turn(rig.run("touch x"))).answer
    assert not (bench.workspace / "x").exists()
