"""`imbridge run` and `imbridge ask`, as processes beside a bridge."""

import asyncio
import json
import signal

import pytest

from tests.owner import IMBRIDGE
from tests.scripts import ended, started
from tests.team import run, say
from tests.tools import need_bubblewrap


def script(team, command, *arguments, **options):
    return started(team, IMBRIDGE, command, "--room", team.chat.room, *arguments, **options)


async def test_run_takes_its_text_from_an_argument_or_a_pipe_and_quotes_a_log(team):
    await team.start()
    code, task, _ = await ended(script(team, "run", "--key", "k", "Fix", "this", input=b"3 \xff"))
    assert code == 0
    await team.hears("OK")
    assert team.agent.prompts[0].endswith(
        "3 \ufffd\n</quoted>\n\nThe program script/owner asks:\nFix this"
    )

    _, again, _ = await ended(script(team, "run", "--key", "k", "--wait", "--json", "Fix this"))
    assert (
        json.loads(again).items() >= {"task": task.strip(), "state": "done", "answer": "OK"}.items()
    )

    piped = f"\ufeff{say('Red: ' + chr(27) + '[31m')}\r\n".encode()
    code, answer, errors = await ended(script(team, "run", "--wait", input=piped))
    assert (code, answer.startswith("Red: "), "\x1b" in answer) == (0, True, False)
    assert errors.endswith(": done.\n")


async def test_each_ending_has_its_exit_code(team):
    async def codes(act):
        both = [script(team, "ask", "Deploy?"), script(team, "run", "--wait", "!rm README.md")]
        both = [asyncio.create_task(ended(each)) for each in both]
        await act([await team.next_card(), await team.next_card()])
        return [code for code, _, _ in await asyncio.gather(*both)]

    def click(label):
        return lambda cards: asyncio.gather(*(team.approver.clicks(c, label) for c in cards))

    assert [(await ended(script(team, word, "x")))[0] for word in ("ask", "run")] == [69, 69]
    await team.start()
    assert await codes(click("Deny")) == [77, 77]
    assert await codes(lambda _: team.clock.advance(901)) == [75, 75]
    assert await codes(click("Approve")) == [0, 0]
    assert (await ended(script(team, "run", "--wait", "FAIL{No model.}")))[0] == 1
    assert (await ended(script(team, "run")))[0] == 2
    code, _, errors = await ended(script(team, "run", "Fix", input=b"x" * 1_000_001))
    assert (code, "over 1 MB" in errors) == (1, True)


async def test_ask_runs_exactly_the_command_on_its_card_and_only_if_approved(team):
    await team.start()
    command = ("--", "sh", "-c", 'cat > "$0"; exit 3', "a b;.txt")
    for label, code in (("Deny", 77), ("Approve", 3)):
        assert not (team.project / "a b;.txt").exists()
        asking = asyncio.create_task(
            ended(script(team, "ask", "Save", "it?", *command, input=b"hi"))
        )
        card = await team.next_card()
        assert all(
            text in card.text for text in ("Save it?", "exit 3", "a b;.txt", str(team.project))
        )
        await team.approver.clicks(card, label)
        assert (await asking)[0] == code
    assert (team.project / "a b;.txt").read_text() == "hi"

    code, _, errors = await ended(script(team, "ask", "Go?", "--", "./missing.sh"))
    assert (code, "nobody was asked" in errors) == (1, True)
    assert (await ended(script(team, "ask", "Go?", "--")))[0] == 2


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        (("ask", "Deploy?"), signal.SIGKILL),
        (("ask", "Deploy?"), signal.SIGTERM),
        (("run", "--wait", run("rm README.md")), signal.SIGTERM),
    ],
)
async def test_interrupting_a_script_withdraws_its_card(team, arguments, number):
    await team.start()
    process = await script(team, *arguments)
    card = await team.next_card()
    process.send_signal(number)
    await team.shows(card, "Withdrawn")
    await process.communicate()
    assert process.returncode == (130 if number == signal.SIGTERM else -number)


@pytest.mark.parametrize("level", ["trusted", "contained"])
async def test_an_agent_can_use_neither(team, level):
    need_bubblewrap()
    team.with_git().settings |= {"level": level, "sandbox": "required"}
    await team.start()
    for command in (
        "imbridge ask --room room-1 x -- rm README.md",
        "env imbridge run --room room-1 x",
    ):
        await team.sender.mentions(f"!{command}")
        await team.hears("The command was not run")

    # Code of the project's, which the policy does not read, finds no socket.
    team.file("probe.sh", f"test -S {team.owner.home.control_socket} || echo hidden")
    await team.sender.mentions("new")
    await team.sender.mentions("!sh probe.sh")
    await team.hears("hidden")
    assert team.owner.home.control_socket.is_socket()
    assert {record["origin"] for record in team.audit("request")} == {"person"}
