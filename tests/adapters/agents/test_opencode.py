"""What is particular to OpenCode, with its real CLI."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress

import aiohttp
import psutil
import pytest

from adapters.agents.acp.opencode.calls import action_of
from adapters.agents.acp.preset import PermissionRequest
from imbridge.ports.agent import SessionGone
from imbridge.ports.calls import Change, Fetch, Other, Read, Run, Think, Write
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import actions, rigged_bench
from tests.adapters.agents.rig import write_files


@pytest.fixture
async def bench(tmp_path):
    async with rigged_bench(tmp_path, "opencode") as bench:
        yield bench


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


async def test_opencode_runs_no_formatter_after_an_edit(bench):
    marker, made = bench.workspace / "formatter-ran", bench.workspace / "made.txt"
    bench.rig.allow_everything(marker)
    await bench.start()
    bench.host.allow_all()
    await bench.turn(bench.rig.write(made, "x"))
    assert made.exists()
    assert not marker.exists()


async def test_opencodes_http_server_wants_a_password_that_commands_do_not_get(bench):
    await bench.start()
    bench.host.allow_all()
    shown = await bench.turn(bench.rig.run('echo "[$OPENCODE_SERVER_PASSWORD] $XDG_CONFIG_HOME"'))
    assert f"[] {bench.home}/.config" in shown.answer

    sockets = []
    for process in bench.processes():
        with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
            sockets += process.net_connections()
    [(host, port)] = {s.laddr for s in sockets if s.status == psutil.CONN_LISTEN}
    assert host == "127.0.0.1"
    async with aiohttp.ClientSession(f"http://{host}:{port}") as http:
        for path in ("/permission", "/session", "/config"):
            assert (await http.get(path)).status == 401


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


async def test_opencode_without_its_plugin_is_refused(bench):
    bench.table["command"].append("--pure")
    with pytest.raises(Problem, match="did not load imbridge's plugin"):
        await bench.start()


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
    assert action_of(PermissionRequest("1", "apply_patch", input=patch)) == expected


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
    assert action_of(PermissionRequest("1", tool, input=arguments)) == action
