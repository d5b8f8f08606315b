"""A real terminal program, on a real terminal, inside the sandbox."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from imbridge.ports.calls import Other
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import plain_bench, until
from tests.tools import need_bubblewrap

TOY = [sys.executable, str(Path(__file__).with_name("toy_cli.py"))]


@pytest.fixture
async def bench(tmp_path):
    need_bubblewrap()
    async with plain_bench(tmp_path, "pty") as bench:
        bench.table = {"command": [*TOY], "ready_prompt": "toy> ", "confirm_prompt": "[y/N]"}
        yield bench


def heard(bench):
    return list(map(json.loads, (bench.workspace / "heard.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("options", [[], ["--editor"]])
async def test_the_answer_is_what_was_shown_without_escape_codes_or_echo(bench, options):
    bench.table["command"] += options
    session = await bench.start(brief="You are\nin a chat.")

    turn = bench.turn("say(你好) or not? [y/N]")
    assert (await turn).answer == "```\n你好 <b>\n```"
    assert turn.said == "你好 <b>"
    long = "words 字 " * 2000 + "say(end)"
    assert (await bench.turn(long)).answer == "```\nend <b>\n```"
    assert heard(bench) == [
        "Message: You are in a chat. say(你好) or not? [y/N]",
        f"Message: {long}",
    ]
    assert not bench.host.calls

    await session.close()
    await session.close()
    assert not session.alive
    await until(lambda: not bench.processes())


async def test_each_confirmation_is_a_call_that_shows_what_led_to_it(bench):
    await bench.start()

    turn = bench.turn("create(one) create(two)")
    first = await turn.next_waiting()
    assert first.subject.action == Other()
    assert json.loads(first.subject.input) == {"screen": ["I will create one.", "Go ahead? [y/N]"]}
    first.deny()
    second = await turn.next_waiting()
    assert second.subject.id != first.subject.id
    assert not (bench.workspace / "two").exists()
    second.allow()

    assert (await turn).answer.endswith("I will create two.\nGo ahead? [y/N] y\nCreated.\n```")
    assert not (bench.workspace / "one").exists()
    assert (bench.workspace / "two").exists()


@pytest.mark.parametrize("key", ["\n", "\r", "\x04", "\x15", "\x03", "\x1b", "\x85", "\u2028"])
async def test_a_message_answers_no_confirmation_and_is_no_command(bench, key):
    session = await bench.start()
    bench.host.deny_all()

    await bench.turn(f"/quit create(x){key}y{key}/quit")
    assert heard(bench) == ["Message: /quit create(x) y /quit"]
    assert len(bench.host.calls) == 1
    assert not (bench.workspace / "x").exists()
    assert session.alive


async def test_a_confirmation_that_is_replaced_is_withdrawn(bench):
    await bench.start()

    turn = bench.turn("impatient()")
    first = await turn.next_waiting()
    (bench.workspace / "move-on").touch()
    second = await turn.next_waiting()
    assert first.withdrawn
    assert "harmful" in second.subject.input
    second.deny()
    await turn
    assert not (bench.workspace / "harmful").exists()


async def test_a_confirmation_outside_a_turn_is_refused(bench):
    bench.table["command"].append("--nosy")
    bench.host.allow_all()
    await bench.start()
    assert not (bench.workspace / "statistics").exists()
    assert not bench.host.calls


@pytest.mark.parametrize("project", [{}, {"allow_hosts": []}])
async def test_stop_withdraws_a_confirmation_and_ends_a_command(bench, project):
    bench.project |= project
    session = await bench.start()

    turn = bench.turn("create(late)")
    waiting = await turn.next_waiting()
    await session.interrupt()
    assert (await turn).interrupted
    assert waiting.withdrawn

    turn = bench.turn("sleep(600)")
    await until(bench.sleepers)
    await session.interrupt()
    assert (await turn).interrupted
    await until(lambda: not bench.sleepers())
    assert "again" in (await bench.turn("say(again)")).answer
    assert not (bench.workspace / "late").exists()


async def test_a_program_that_ignores_control_c_is_ended(bench):
    session = await bench.start()

    turn = bench.turn("deaf()")
    await until(bench.sleepers)
    await session.interrupt()
    assert (await turn).interrupted
    assert not session.alive
    await until(lambda: not bench.processes())


async def test_a_line_of_many_megabytes_is_cut_and_the_session_goes_on(bench):
    await bench.start()
    answer = (await bench.turn("flood(8)")).answer
    assert len(answer) < 210_000
    assert answer.endswith("x the end\n```")
    assert "again" in (await bench.turn("say(again)")).answer


async def test_a_program_that_never_gets_ready_is_ended_when_given_up(bench):
    bench.table["command"] = ["sh", "-c", "sleep 600"]
    starting = asyncio.create_task(bench.start())
    await until(bench.sleepers)
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert not bench.processes()


async def test_a_crash_is_reported_with_the_last_words(bench):
    session = await bench.start()
    with pytest.raises(Problem, match=r"stopped unexpectedly.*out of cheese"):
        await bench.turn("die(cheese)")
    assert not session.alive

    bench.table["command"] = "no-such-agent"
    with pytest.raises(Problem, match="not installed"):
        await bench.start()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"command": []}, "needs `command`"),
        ({"ready_prompt": "*"}, "some text"),
        ({"confirm_prompt": " "}, "some text"),
        ({"no": "y"}, "must differ"),
        ({"model": "big"}, "argument in `command`"),
    ],
)
async def test_settings_that_cannot_work_are_refused(bench, change, words):
    bench.table |= change
    with pytest.raises(ValidationError, match=words):
        await bench.start()


async def test_a_models_thoughts_are_left_out_of_the_answer(bench):
    await bench.start()
    assert (await bench.turn("think(Yes.)")).answer == "```\nYes.\n```"
    assert (await bench.turn("think()")).answer == ""
