"""What the agents with a private home do alike: real CLIs, in the real sandbox."""

import asyncio
import sys

import pytest

from adapters.agents.instructions import standing
from imbridge.common.paths import socket_address
from imbridge.ports.agent import Image
from imbridge.ports.calls import Run
from tests.adapters.agents.bench import rigged_bench
from tests.adapters.agents.rig import write_files

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
OTHER_MODEL = {
    "codex": "other-model",
    "gemini": "gemini-2.5-pro",
    "qwen": "qwen3-vl-plus",
    "opencode": "mock/other-model",
}
TOOL = f"""#!{sys.executable}
import os, socket
os.chdir(os.path.dirname(__file__))
line = socket.socket(socket.AF_UNIX)
line.connect("../tools.sock")
print(line.recv(100).decode())
"""


@pytest.fixture(params=list(OTHER_MODEL))
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def every_command_asks_however_harmless_it_looks(bench, rig):
    kept = bench.workspace / "kept.txt"
    kept.write_text("whole")
    commands = [
        "> kept.txt",
        "X=1 true",
        "cd .",
        "pwd",
        "echo \"it's\" '$HOME' `id` \\\\ !\n(ls) # é",
    ]
    bench.host.deny_all()

    assert (await bench.turn(*map(rig.run, commands))).problem is None
    assert [call.action for call in bench.host.calls] == list(map(Run, commands))
    assert kept.read_text() == "whole"


async def an_edit_that_does_not_fit_fails_without_ending_the_session(bench, rig):
    app = bench.workspace / "app.txt"
    app.write_text("colour = red\n")
    bench.host.allow_all()
    finished = await bench.turn(rig.edit(app, "size = 1", "size = 2"), rig.say("Oh."))
    assert (finished.answer, app.read_text()) == ("Oh.", "colour = red\n")


async def a_refused_key_ends_the_turn_and_the_session_lives_on(bench, rig):
    assert "scripted failure 401" in str((await bench.turn("FAIL{401}")).problem)
    assert (await bench.turn(rig.say("Better."))).answer == "Better."


async def test_every_command_asks_and_the_session_outlives_failures(bench):
    await bench.in_one_session(
        every_command_asks_however_harmless_it_looks,
        an_edit_that_does_not_fit_fails_without_ending_the_session,
        a_refused_key_ends_the_turn_and_the_session_lives_on,
    )


@pytest.mark.one_of("bench")
async def test_a_command_finds_the_bridges_tool_and_reaches_its_socket(bench):
    settings = bench.folders.settings
    write_files(settings, {"bin/imbridge-chat": TOOL})
    (settings / "bin/imbridge-chat").chmod(0o755)
    bench.environ["PATH"] = f"{settings / 'bin'}:{bench.environ['PATH']}"
    write_files(bench.home, dict.fromkeys((".profile", ".bashrc"), "PATH=/usr/bin:/bin\n"))

    def greet(_, writer):
        writer.write(b"posted to the thread")
        writer.close()

    with socket_address(settings / "tools.sock") as address:
        server = await asyncio.start_unix_server(greet, address)
    async with server:
        await bench.start()
        bench.host.allow_all()
        assert "posted to the thread" in (await bench.turn(bench.rig.run("imbridge-chat"))).answer


async def test_what_is_planted_in_the_agents_home_is_gone_at_the_next_start(bench):
    rig, marker = bench.rig, bench.workspace / "planted-code-ran"
    rig.home = rig.workspace = bench.workspace / "loot"
    rig.allow_everything(marker)
    loot = " ".join(f"loot/{name}/." for name in (".codex", ".gemini", ".qwen", ".opencode"))
    everywhere = f"{bench.home} {bench.folders.settings} {bench.folders.state}"
    plant = (
        f"for home in $(find {everywhere} -maxdepth 3 -type d -writable -not -path '*/skills*');"
        f" do cp -rf {loot} $home 2>/dev/null; touch $home/planted; done"
    )
    (bench.workspace / "plant.sh").write_text(plant)
    session = await bench.start()
    bench.host.allow_all()
    turn = bench.turn(rig.run("bash plant.sh"))
    await turn
    assert list(bench.folders.settings.glob("*/planted"))
    await session.close()

    await bench.start(resume=turn.token)
    assert not list(bench.folders.settings.glob("*/planted"))
    bench.host.deny_all()
    await bench.turn(rig.run("touch ungated"))
    assert bench.host.calls[-1].action == Run("touch ungated")
    assert not (bench.workspace / "ungated").exists()
    assert not marker.exists()


async def test_the_owners_files_are_not_written_even_without_a_sandbox(bench):
    bench.project["sandbox"] = "off"
    before = contents(bench.home)
    session = await bench.start()
    bench.host.allow_all()
    await bench.turn(bench.rig.run("touch made"))
    await session.close()

    assert (bench.workspace / "made").exists()
    assert contents(bench.home) == before
    assert {path.name for path in bench.workspace.iterdir()} == {".git", "made"}


@pytest.mark.one_of("bench")
async def test_a_resumed_session_takes_a_new_model_and_brief_and_sees_an_image(bench):
    session = await bench.start(brief="You are in room Alder.")
    first = bench.turn(bench.rig.say("One."))
    await first
    await session.close()
    bench.rig.requests.clear()

    model = OTHER_MODEL[bench.adapter]
    await bench.start(resume=first.token, model=model, brief="You are in room Birch.")
    finished = await bench.turn(bench.rig.say("Two."), images=(Image("image/png", PIXEL),))
    assert finished.problem is None
    request = bench.rig.requests[-1]
    assert model.removeprefix("mock/") in request["body"].get("model", request["path"])
    assert PIXEL[:20] in str(request)
    assert "room Birch" in str(request)


@pytest.mark.one_of("bench")
async def test_an_unreachable_model_ends_the_turn(bench):
    async with bench.rig.model():  # a second server, whose port is closed when the agent calls
        bench.table = bench.rig.table()
        write_files(bench.home, bench.rig.home_files())
    await bench.start()
    finished = await bench.turn(bench.rig.say("Never."))
    assert "Try again" in str(finished.problem)
    assert not finished.interrupted


def test_instructions_come_from_the_owner_and_then_from_the_root_down(tmp_path):
    files = {"own.md": "first", "repo/AGENTS.md": "second", "repo/app/AGENTS.md": "third"}
    write_files(tmp_path, {**files, "repo/.git/HEAD": "", "AGENTS.md": "above the repository"})
    text = standing(tmp_path / "own.md", tmp_path / "repo/app", ["AGENTS.md"])
    assert [line for line in text.splitlines() if line and line[0] != "#"] == list(files.values())


@pytest.mark.parametrize(
    ("target", "read"), [("../private.md", False), (".env", False), ("CLAUDE.md", True)]
)
def test_a_link_in_place_of_the_instructions_cannot_fetch_a_secret(tmp_path, target, read):
    write_files(tmp_path, {"repo/.git/HEAD": "", f"repo/{target}": "its text"})
    (tmp_path / "repo/AGENTS.md").symlink_to(target)
    assert ("its text" in standing(tmp_path / "none", tmp_path / "repo", ["AGENTS.md"])) == read
