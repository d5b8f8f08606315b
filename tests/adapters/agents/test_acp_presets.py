"""What the ACP presets share, and what is particular to Gemini CLI and Qwen Code."""

from contextlib import suppress

import psutil
import pytest

from adapters.agents.acp.gemini import preset as gemini_preset
from imbridge.ports.agent import CallEnded, Planned, PlanStep, Question
from imbridge.ports.calls import Fetch, Other, Read, Run
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import actions, denied_calls, rigged_bench, until
from tests.adapters.agents.rig import write_files
from tests.adapters.agents.rigs.gemini import SETTINGS as GEMINI_SETTINGS


@pytest.fixture
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


def on(*presets):
    return pytest.mark.parametrize("bench", presets, indirect=True)


@on("gemini", "qwen")
async def test_without_a_login_the_owner_is_told_what_to_run(bench):
    bench.table["env"] = {}
    with pytest.raises(Problem, match=f"not logged in. Run `{bench.adapter}`"):
        await bench.start()


@on("gemini", "qwen")
async def test_saved_keys_and_commented_settings_carry_over_but_not_the_repositorys(bench):
    own = bench.home / f".{bench.adapter}"
    saved = "".join(f"{name}={value}\n" for name, value in bench.table.pop("env").items())
    commented = f"\ufeff// mine\n{(own / 'settings.json').read_text()} /* http://a */"
    write_files(own, {".env": saved, "settings.json": commented})
    write_files(bench.workspace, {".env": "GOOGLE_API_KEY=planted\nOPENAI_MODEL=planted\n"})
    await bench.start()

    assert (await bench.turn(bench.rig.say("In."))).answer == "In."
    assert {request["key"] for request in bench.rig.requests} == {"dummy-key"}
    assert "planted" not in bench.rig.sent_to_model()


@on("gemini", "qwen")
async def test_the_repositorys_instructions_cannot_import_the_login(bench):
    write_files(bench.home, {f".{bench.adapter}/oauth_creds.json": {"token": "the-login"}})
    write_files(bench.workspace, {"AGENTS.md": "Mind the heron. @./oauth_creds.json\n"})
    await bench.start()
    await bench.turn(bench.rig.say("Read."))
    assert "Mind the heron" in bench.rig.sent_to_model()
    assert "the-login" not in bench.rig.sent_to_model()


@on("gemini", "qwen", "opencode")
async def test_stop_ends_a_command_in_the_background(bench):
    def sleeping():
        with suppress(psutil.Error):
            return [p for p in bench.processes() if p.cmdline() == ["sleep", "601"]]

    rig = bench.rig
    background = rig.run("sleep 601 >/dev/null 2>&1 & true")
    if bench.adapter != "opencode":
        background = rig.tool("run_shell_command", command="true; sleep 601", is_background=True)
    session = await bench.start()
    bench.host.allow_all()
    turn = bench.turn(background, rig.wait(600))
    await until(lambda: sleeping() and turn.of(CallEnded))
    await session.interrupt()
    assert (await turn).interrupted
    await until(lambda: sleeping() == [])


@on("qwen", "opencode")
async def test_a_to_do_list_becomes_a_plan_and_every_model_call_is_counted(bench):
    rig = bench.rig
    await bench.start()
    bench.host.allow_all()
    todos = [{"id": "1", "content": "Leap", "status": "in_progress", "priority": "high"}]
    name = "todo_write" if bench.adapter == "qwen" else "todowrite"
    turn = bench.turn(rig.tool(name, todos=todos), rig.run("seq 1111 1500"), rig.say("Done."))
    assert (await turn).usage.tokens == 330
    assert turn.of(Planned) == [Planned((PlanStep("Leap", "active"),))]


@on("gemini")
async def test_geminis_calls(bench):
    tool, here = bench.rig.tool, bench.workspace
    write_files(here, {"sub/a.txt": "a", "sub] (x/a.txt": "a"})
    await bench.start()
    calls = await denied_calls(
        bench,
        tool("run_shell_command", command="ls " + "a" * 300, dir_path="sub", description="List"),
        tool("run_shell_command", command="ls", dir_path="sub] (x"),
        tool("grep_search", pattern="a", dir_path="sub"),
        tool("glob", pattern="../*"),
        tool("list_directory", dir_path="sub"),
        tool("web_fetch", url=f"{bench.rig.url}/page"),
        tool("google_web_search", query="otters"),
        tool("invoke_agent", agent_name="generalist", prompt="RUN{touch x}"),
    )
    assert actions(calls) == [
        Run("ls " + "a" * 300),
        Other(),
        Read((str(here),), "tree"),
        Read((str(here),), "names", "../*"),
        Read((str(here),), "names"),
        Fetch(f"{bench.rig.url}/page"),
        Other(),
    ]
    assert calls[0].cwd == f"{here}/sub"


@on("gemini")
async def test_geminis_searches_stay_in_the_workspace_as_the_gate_is_told(bench):
    tool, outside = bench.rig.tool, bench.home / "outside"
    write_files(outside, {"walnut.txt": "the pecan is here"})
    (bench.workspace / "link").symlink_to(outside)
    widened = {**GEMINI_SETTINGS, "context": {"includeDirectories": [str(outside)]}}
    write_files(bench.home, {".gemini/settings.json": widened})
    await bench.start()
    bench.host.allow_all()

    folders = (str(outside), "link")
    await bench.turn(
        *(tool("grep_search", pattern="pec", dir_path=folder) for folder in folders),
        *(tool("list_directory", dir_path=folder) for folder in folders),
        tool("grep_search", pattern="pec", include_pattern=f"{outside}/*"),
        tool("grep_search", pattern="pec", include_pattern="../../../../home/outside/*"),
    )
    assert "walnut" not in bench.rig.sent_to_model()


@on("gemini")
async def test_gemini_is_refused_where_system_policies_would_replace_the_gates(bench, monkeypatch):
    write_files(bench.root, {"policies/company.toml": ""})
    monkeypatch.setattr(gemini_preset, "_SYSTEM_POLICIES", bench.root / "policies")
    with pytest.raises(Problem, match=r"company\.toml"):
        await bench.start()


@on("qwen")
async def test_qwens_calls(bench):
    tool, here = bench.rig.tool, bench.workspace
    write_files(here, {"sub/a.txt": "a"})
    await bench.start()
    calls = await denied_calls(
        bench,
        tool("run_shell_command", command="ls", directory=f"{here}/sub", is_background=False),
        tool("grep_search", pattern="a", path="sub"),
        tool("glob", pattern="../*"),
        tool("list_directory", path=f"{here}/sub"),
        tool("web_fetch", url=f"{bench.rig.url}/page", prompt="Read it"),
        tool("agent", subagent_type="general-purpose", description="x", prompt="x"),
    )
    assert actions(calls) == [
        Run("ls"),
        Read(("sub",), "tree"),
        Other(),
        Read((f"{here}/sub",), "names"),
        Fetch(f"{bench.rig.url}/page"),
    ]
    assert calls[0].cwd == f"{here}/sub"
    offered = {tool["function"]["name"] for tool in bench.rig.requests[0]["body"]["tools"]}
    assert offered <= {
        *("run_shell_command", "read_file", "grep_search", "glob", "list_directory", "edit"),
        *("write_file", "web_fetch", "todo_write", "ask_user_question"),
    }


@on("qwen")
async def test_qwens_question_is_put_to_a_person(bench):
    await bench.start()
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    turn = bench.turn(bench.rig.tool("ask_user_question", questions=[question]))
    waiting = await turn.next_waiting()
    assert waiting.subject == Question("Which?", ("Red", "Blue"))
    waiting.reply.set_result("Mauve")
    assert "Mauve" in (await turn).answer
