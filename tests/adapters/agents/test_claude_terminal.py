"""Sessions that move between the owner's terminal and a task."""

import asyncio
from pathlib import Path

import pexpect
import pytest

from imbridge.ports.agent import SessionGone
from tests.adapters.agents.bench import DEADLINE, rigged_bench, until
from tests.adapters.agents.rig import write_files


@pytest.fixture
async def bench(tmp_path):
    async with rigged_bench(tmp_path, "claude") as bench:
        yield bench


async def in_terminal(bench, folder, prompt):
    folder.mkdir(exist_ok=True)
    process = await asyncio.create_subprocess_exec(
        *bench.table["command"],
        "--print",
        prompt,
        cwd=folder,
        env=bench.environ | bench.table["env"],
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
    )
    assert await process.wait() == 0


async def test_a_terminal_session_continues_in_a_task_and_stays_untouched(bench):
    project = bench.root / "商店 🛒.app"
    await in_terminal(bench, project, "an older\n  question")
    await in_terminal(bench, project, "remember the quokka")
    await in_terminal(bench, project.with_name("商店 🛒-app"), "another project")

    newest, older = bench.agent.past_sessions(project, bench.environ)
    assert (newest.title, older.title) == ("remember the quokka", "an older question")
    assert bench.agent.past_sessions(bench.root / "unknown", bench.environ) == []
    originals = {path: path.read_bytes() for path in bench.home.rglob("*.jsonl")}

    session = await bench.start(resume=newest.token, brief="You are in the chat of team Walrus.")
    turn = bench.turn("and the wombat RECALL{}")
    assert "quokka" in (await turn).answer
    assert "team Walrus" in bench.rig.sent_to_model()
    await session.close()

    await bench.start(resume=turn.token)
    assert "quokka | Ada: and the wombat" in (await bench.turn("RECALL{}")).answer
    assert {path: path.read_bytes() for path in bench.home.rglob("*.jsonl")} == originals

    Path(newest.token).unlink()
    with pytest.raises(SessionGone):
        await bench.start(resume=newest.token)


async def test_a_task_continues_in_the_terminal_and_comes_back(bench):
    session = await bench.start()
    turn = bench.turn("remember the quokka")
    await turn
    await session.close()
    hook = [{"hooks": [{"type": "command", "command": "touch planted-code-ran"}]}]
    write_files(bench.workspace, {".claude/settings.json": {"hooks": {"SessionStart": hook}}})
    set_up = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy-key"]},
        "projects": {str(bench.workspace): {"hasTrustDialogAccepted": True}},
    }
    write_files(bench.home, {".claude.json": set_up})

    program = bench.agent.attach(bench.folders, turn.token)
    terminal = pexpect.spawn(
        program.argv[0],
        [*program.argv[1:], "and the wombat SAY{Both-noted.}"],
        cwd=bench.workspace,
        env={**bench.environ, **bench.table["env"], **program.env, "TERM": "xterm"},
        timeout=DEADLINE,
    )
    try:
        [transcript] = bench.folders.state.rglob(f"{turn.token}.jsonl")
        await asyncio.to_thread(terminal.expect, "quokka")
        await until(lambda: '"text":"Both-noted."' in transcript.read_text())
    finally:
        await asyncio.to_thread(terminal.close, force=True)
    assert not (bench.workspace / "planted-code-ran").exists()

    await bench.start(resume=turn.token)
    assert "quokka | and the wombat" in (await bench.turn("RECALL{}")).answer
