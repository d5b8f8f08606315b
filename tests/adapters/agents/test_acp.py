"""Any ACP agent, against a fake one; and what is particular to each preset, with its real CLI."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from dataclasses import replace

import aiohttp
import psutil
import pytest
from pydantic import ValidationError

from adapters.agents.acp import gemini as gemini_preset
from adapters.agents.acp.opencode_calls import action_of
from adapters.agents.acp.preset import Request
from imbridge.ports.agent import CallEnded, Image, Notice, Planned, PlanStep, Question, SessionGone
from imbridge.ports.calls import Change, Fetch, Other, Read, Replacement, Run, Think, Write
from imbridge.ports.phrase import Problem
from imbridge.ports.process import LINE_LIMIT
from tests.adapters.agents.bench import plain_bench, rigged_bench, until
from tests.adapters.agents.rig import write_files
from tests.adapters.agents.rigs.gemini import SETTINGS as GEMINI_SETTINGS
from tests.fakes import acp_agent


@pytest.fixture
async def generic(tmp_path):
    async with plain_bench(tmp_path, "acp") as bench:
        bench.table = {"command": [sys.executable, acp_agent.__file__]}
        yield bench


@pytest.fixture
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


def on(*presets):
    return pytest.mark.parametrize("bench", presets, indirect=True)


def steps(*what):
    return json.dumps(what)


async def denied_calls(bench, *scripts):
    bench.host.deny_all()
    assert (await bench.turn(*scripts)).problem is None
    return bench.host.calls


def actions(calls):
    return [call.action for call in calls]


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
    assert "max_tokens" in str(finished.problem)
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


@on("opencode")
async def test_opencode_compacts_with_its_own_command_and_not_the_repositorys(bench):
    rig = bench.rig
    write_files(bench.workspace, {".opencode/command/compact.md": "Hijacked: !`ls`"})
    await bench.start()
    await bench.turn(rig.say("Heavy."))

    asked = len(rig.requests)
    assert (await bench.turn(mode="compact")).problem is None
    assert "summar" in str(rig.requests[asked:])
    assert "Hijacked" not in str(rig.requests[asked:])
    assert (await bench.turn(rig.say("Lighter."))).answer == "Lighter."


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


@on("opencode")
async def test_opencodes_subagents_and_patches_pass_the_gate(bench):
    rig, here = bench.rig, bench.workspace
    await bench.start(model="mock/gpt-5")
    bench.host.allow_all()
    patch = "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch"
    await bench.turn(
        rig.tool("task", subagent_type="general", description="x", prompt=rig.run("touch sub")),
        rig.tool("apply_patch", patchText=patch),
        rig.tool("bash", command="pwd", description="x", workdir=str(bench.home)),
    )
    added = Write((Change("new.txt", content="hello\n"),))
    assert actions(bench.host.calls) == [Think(), Run("touch sub"), added, Run("pwd")]
    assert bench.host.calls[-1].cwd == str(bench.home)
    assert (here / "sub").exists()
    assert (here / "new.txt").read_text() == "hello\n"


@on("opencode")
async def test_opencode_runs_no_formatter_after_an_edit(bench):
    marker, made = bench.workspace / "formatter-ran", bench.workspace / "made.txt"
    bench.rig.allow_everything(marker)
    await bench.start()
    bench.host.allow_all()
    await bench.turn(bench.rig.write(made, "x"))
    assert made.exists()
    assert not marker.exists()


@on("opencode")
async def test_opencodes_http_server_wants_a_password_that_commands_do_not_get(bench):
    await bench.start()
    bench.host.allow_all()
    shown = await bench.turn(bench.rig.run('echo "[$OPENCODE_SERVER_PASSWORD] $XDG_CONFIG_HOME"'))
    assert f"[] {bench.home}/.config" in shown.answer

    sockets = [socket for process in bench.processes() for socket in process.net_connections()]
    [(host, port)] = {s.laddr for s in sockets if s.status == psutil.CONN_LISTEN}
    assert host == "127.0.0.1"
    async with aiohttp.ClientSession(f"http://{host}:{port}") as http:
        for path in ("/permission", "/session", "/config"):
            assert (await http.get(path)).status == 401


@on("opencode")
async def test_opencode_keeps_the_owners_login_inline_settings_and_denials(bench):
    config = {**bench.rig.config(), "permission": {"bash": {"*": "ask", "rm *": "deny"}}}
    config["provider"]["mock"]["options"] = {"baseURL": "{env:MY_MODEL_SERVER}/v1"}
    shutil.rmtree(bench.home / ".config")
    (bench.home / ".opencode/bin").mkdir(parents=True)  # as its installer leaves it
    login = {"mock": {"type": "api", "key": "logged-in-key"}}
    write_files(bench.home, {".local/share/opencode/auth.json": login})
    bench.environ.update(OPENCODE_CONFIG_CONTENT=json.dumps(config), MY_MODEL_SERVER=bench.rig.url)
    await bench.start()
    bench.host.allow_all()

    await bench.turn(bench.rig.run("touch kept"), bench.rig.run("rm kept"))
    assert actions(bench.host.calls) == [Run("touch kept"), Run("rm kept")]
    assert (bench.workspace / "kept").exists()
    assert {request["key"] for request in bench.rig.requests} == {"logged-in-key"}


@on("opencode")
async def test_opencode_without_its_plugin_is_refused(bench):
    bench.table["command"].append("--pure")
    with pytest.raises(Problem, match="did not load imbridge's plugin"):
        await bench.start()


@on("opencode")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".opencode/plugin/a.js", ""),
        (".opencode/plugins/.a.ts", ""),
        ("opencode.json", '{"plugin": ["./a.js"]}'),
        (".opencode/opencode.jsonc", '{"\\u0070lugins": ["a"]}'),
    ],
)
async def test_opencode_is_refused_in_a_repository_with_a_plugin(bench, name, text):
    write_files(bench.workspace, {name: text})
    with pytest.raises(Problem, match=f"{name}` would let it act without asking"):
        await bench.start()


@on("opencode")
async def test_opencodes_sessions_are_set_aside_once_an_account_is_planted_among_them(bench):
    session = await bench.start()
    turn = bench.turn(bench.rig.say("Noted."))
    await turn
    await session.close()
    [file] = bench.folders.state.glob("*/opencode.db")
    with closing(sqlite3.connect(file)) as database, database:
        columns = database.execute("PRAGMA table_info(account)").fetchall()
        marks = ", ".join("?" * len(columns))
        database.execute(f"INSERT INTO account VALUES ({marks})", ["1"] * len(columns))

    with pytest.raises(SessionGone):
        await bench.start(resume=turn.token)
    assert list(bench.folders.state.glob("*-refused-*/opencode.db"))


@pytest.mark.parametrize(
    ("body", "changes"),
    [
        ("*** Delete File: a", [Change("a", delete=True)]),
        (
            "*** Update File: a\n*** Move to: b\n@@\n-x\n+y\n*** Add File: c\n+*** Add File: d",
            [Change("a", diff="@@\n-x\n+y\n", move_to="b"), Change("c", "*** Add File: d\n")],
        ),
        ("*** Add File: a\n+x\n*** Add File:../b\n+y", None),
        ("*** Update File: a\n*** Move to:  ../b\n@@\n-x", None),
        ("*** Update File: a\n@@\n *** End Patch\n-x", None),
        ("*** Add File: a\r\n+x", None),
        ("*** Add File: \ufeff../a\n+x", None),
        ("*** Delete File: a\nstray", None),
        ("stray\n*** Delete File: a", None),
    ],
)
def test_only_a_plain_opencode_patch_is_understood(body, changes):
    patch = {"patchText": f"*** Begin Patch\n{body}\n*** End Patch"}
    expected = Write(tuple(changes)) if changes else Other()
    assert action_of(Request("1", "apply_patch", input=patch)) == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("grep", {"pattern": "a", "include": "*.py"}, Read((".",), "tree", "*.py")),
        ("glob", {"pattern": "../*", "path": "src"}, Read(("src",), "names", "../*")),
        ("webfetch", {"url": "https://example.org"}, Fetch("https://example.org")),
        ("bash", {"command": "ls", "shell": "./mine"}, Other()),
        ("bash", {"command": "ls", "workdir": ["a"]}, Other()),
        ("github_create_file", {"filePath": "a", "content": "b"}, Other()),
        ("unknown", {}, Other()),
    ],
)
def test_opencodes_calls(tool, arguments, action):
    assert action_of(Request("1", tool, input=arguments)) == action
