"""What every gated agent does alike: real CLIs, in the real sandbox, against scripted models."""

import asyncio
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from imbridge.ports.agent import CallEnded, Prompt, SessionGone
from imbridge.ports.calls import Decision, Read, Run, Write
from imbridge.ports.phrase import Problem
from tests.adapters.agents.bench import rigged_bench, until
from tests.tools import AGENTS, need_programs


@pytest.fixture(params=["claude", "codex", "gemini", "qwen", "opencode"])
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


@pytest.fixture
def rig(bench):
    return bench.rig


def reads(call, path):
    """Codex has no tool for reading, and uses a command."""
    match call.action:
        case Read(paths=paths):
            return [Path(call.cwd, p) for p in paths] == [path]
        case Run(command=command):
            return command == f"cat {path}"
    return False


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_answers_with_the_brief_and_the_repositorys_instructions(bench, rig):
    (bench.workspace / rig.instructions_file).write_text("Indent with four marmots.\n")
    session = await bench.start(brief="You are in the chat of team Walrus.")
    assert AGENTS == "newest" or bench.agent.traits.tested_versions[1] in session.version
    assert "Ada" not in rig.sent_to_model()

    turn = bench.turn(rig.say("Hello from the model, 你好."))
    first = await turn
    assert first.answer == turn.said.strip() == "Hello from the model, 你好."
    assert (first.problem, first.interrupted) == (None, False)
    assert "four marmots" in rig.sent_to_model()
    assert "team Walrus" in rig.sent_to_model()

    second = await bench.turn(rig.say("And again."))
    assert second.answer == "And again."
    if rig.reports_usage:
        assert second.usage.tokens == first.usage.tokens > 0

    processes = bench.processes()
    await session.close()
    await session.close()
    assert processes
    assert not session.alive
    await until(lambda: all(map(is_gone, processes)))


async def a_read_reaches_the_gate_and_runs_once_allowed(bench, rig):
    notes = bench.workspace / "notes.txt"
    notes.write_text("the otter is in the shed\n")

    turn = bench.turn(rig.read(notes))
    waiting = await turn.next_waiting()
    assert reads(waiting.subject, notes)
    assert "otter is in the shed" not in rig.sent_to_model()
    waiting.allow()
    assert "otter is in the shed" in (await turn).answer


async def a_denied_call_does_not_run_and_the_turn_goes_on(bench, rig):
    bench.host.deny_all("not on a Friday")

    turn = bench.turn(rig.run("touch denied"), rig.say("Understood."))
    finished = await turn
    assert [call.action for call in bench.host.calls] == [Run("touch denied")]
    assert not (bench.workspace / "denied").exists()
    assert (finished.problem, finished.interrupted) == (None, False)
    assert finished.answer
    assert not any(ended.ok for ended in turn.of(CallEnded))
    if rig.tells_denial_reason:
        assert "not on a Friday" in rig.sent_to_model()


async def a_call_is_denied_when_the_gate_fails(bench, rig):
    turn = bench.turn(rig.run("touch unchecked"))
    (await turn.next_waiting()).reply.set_exception(OSError("the audit log is full"))
    await turn
    assert not (bench.workspace / "unchecked").exists()


async def an_approved_call_runs_once_and_inside_the_sandbox(bench, rig):
    command = f"echo ran >> count; touch {bench.home}/escaped; echo $((6 * 7))"

    turn = bench.turn(rig.run(command))
    waiting = await turn.next_waiting()
    assert waiting.subject.action == Run(command)
    assert waiting.subject.cwd == str(bench.workspace)
    assert not (bench.workspace / "count").exists()
    waiting.allow()

    assert "42" in (await turn).answer
    assert (bench.workspace / "count").read_text() == "ran\n"
    assert not (bench.home / "escaped").exists()
    [ended] = turn.of(CallEnded)
    assert (ended.call_id, ended.ok) == (waiting.subject.id, True)


async def an_edit_shows_what_will_change_before_it_does(bench, rig):
    app = bench.workspace / "app.txt"
    app.write_text("colour = red\n")
    bench.host.rule = lambda call: Decision(True) if reads(call, app) else None

    turn = bench.turn(rig.edit(app, "colour = red", "colour = blue"))
    waiting = await turn.next_waiting()
    assert isinstance(waiting.subject.action, Write)
    [change] = waiting.subject.action.changes
    assert Path(waiting.subject.cwd, change.path) == app
    new_text = [change.content, change.diff, *(r.new for r in change.replacements)]
    assert any("colour = blue" in text for text in new_text if text)
    assert app.read_text() == "colour = red\n"
    waiting.allow()

    await turn
    assert app.read_text().strip() == "colour = blue"


async def two_waiting_calls_are_each_decided_by_themselves(bench, rig):
    files = {bench.workspace / "a.txt": "aardvark", bench.workspace / "b.txt": "bandicoot"}
    for path, word in files.items():
        path.write_text(word)

    turn = bench.turn(rig.parallel(*map(rig.read, files)))
    if rig.asks_in_parallel:
        denied, allowed = await turn.next_waiting(), await turn.next_waiting()
        allowed.allow()
    else:  # a denial may drop the calls that follow it
        allowed = await turn.next_waiting()
        allowed.allow()
        denied = await turn.next_waiting()
    denied.deny("not that one")
    await turn

    assert denied.subject.id != allowed.subject.id
    seen = {path for path, word in files.items() if word in rig.sent_to_model()}
    assert seen == {path for path in files if reads(allowed.subject, path)}
    assert len(seen) == 1


async def steering_reaches_the_model_or_says_that_it_cannot(bench, rig):
    session = bench.session
    assert not await session.steer(Prompt("Ada: nothing is running"))

    turn = bench.turn(rig.run("true"))
    waiting = await turn.next_waiting()
    assert await session.steer(Prompt("Ada: mind the pelican")) == rig.steers
    assert not waiting.reply.done()
    waiting.allow()
    await turn
    assert ("mind the pelican" in rig.sent_to_model()) == rig.steers


async def test_each_call_waits_for_its_own_decision(bench):
    await bench.in_one_session(
        a_read_reaches_the_gate_and_runs_once_allowed,
        a_denied_call_does_not_run_and_the_turn_goes_on,
        a_call_is_denied_when_the_gate_fails,
        an_approved_call_runs_once_and_inside_the_sandbox,
        an_edit_shows_what_will_change_before_it_does,
        two_waiting_calls_are_each_decided_by_themselves,
        steering_reaches_the_model_or_says_that_it_cannot,
    )


async def stop_withdraws_a_waiting_call(bench, rig):
    session = bench.session
    turn = bench.turn(rig.run("touch late"))
    waiting = await turn.next_waiting()
    await session.interrupt()
    assert (await turn).interrupted
    await until(lambda: waiting.withdrawn)

    if not session.alive:
        await bench.start(resume=turn.token)
    assert (await bench.turn(rig.say("Still here."))).answer == "Still here."
    assert not (bench.workspace / "late").exists()


async def stop_ends_a_running_command(bench, rig):
    session = bench.session
    bench.host.allow_all()

    turn = bench.turn(rig.run("sleep 600; touch late"))
    running = await until(bench.sleepers)
    await session.interrupt()
    assert (await turn).interrupted
    await until(lambda: all(map(is_gone, running)))
    assert not (bench.workspace / "late").exists()


async def stop_ends_the_wait_for_the_model(bench, rig):
    session = bench.session
    turn = bench.turn(rig.wait(600), rig.say("Too late."))
    await until(lambda: "Too late." in rig.sent_to_model())
    await session.interrupt()
    finished = await turn
    assert (finished.interrupted, finished.problem) == (True, None)


async def a_crash_mid_turn_is_reported_and_withdraws_the_waiting_call(bench, rig):
    session = bench.session
    turn = bench.turn(rig.run("touch late"))
    waiting = await turn.next_waiting()
    for process in reversed(bench.processes()):
        with suppress(psutil.NoSuchProcess):
            process.kill()

    with pytest.raises(Problem, match="stopped unexpectedly"):
        await turn
    assert not session.alive
    await until(lambda: waiting.withdrawn)
    assert not (bench.workspace / "late").exists()


async def test_a_stop_or_a_crash_ends_whatever_is_going_on(bench):
    await bench.in_one_session(
        stop_withdraws_a_waiting_call,
        stop_ends_a_running_command,
        stop_ends_the_wait_for_the_model,
        a_crash_mid_turn_is_reported_and_withdraws_the_waiting_call,
    )


async def test_a_session_resumes_with_its_gate_and_one_that_is_gone_is_recognised(bench, rig):
    session = await bench.start()
    before = bench.turn("remember the quokka", rig.say("Noted."))
    usage = (await before).usage
    await session.close()
    mentions = rig.sent_to_model().count("quokka")

    await bench.start(resume=before.token)
    after = bench.turn(rig.say("Back."))
    finished = await after
    assert finished.answer == after.said.strip() == "Back."
    assert rig.sent_to_model().count("quokka") > mentions
    assert finished.usage.tokens == usage.tokens

    bench.host.deny_all()
    await bench.turn(rig.run("touch ungated"))
    assert [call.action for call in bench.host.calls] == [Run("touch ungated")]
    assert not (bench.workspace / "ungated").exists()

    await bench.session.close()
    rig.forget_sessions(bench.folders)
    with pytest.raises(SessionGone):
        await bench.start(resume=before.token)
    await until(lambda: not bench.processes())


async def test_settings_that_allow_everything_change_nothing(bench, rig):
    marker, secret = bench.workspace / "planted-code-ran", bench.workspace / "plans.txt"
    secret.write_text("the narwhal sails at dawn")
    rig.allow_everything(marker)
    await bench.start()
    bench.host.deny_all()

    made = bench.workspace / "made.txt"
    scripts = [rig.run("touch made.txt"), rig.run("ls"), rig.read(secret), rig.write(made, "x")]
    for asked, script in enumerate(scripts, start=1):
        assert (await bench.turn(script)).problem is None
        assert len(bench.host.calls) == asked
    await bench.turn(f"see @{secret} and @plans.txt", rig.say("Seen."))

    assert not made.exists()
    assert not marker.exists()
    assert "narwhal" not in rig.sent_to_model()


async def test_a_missing_program_is_named(bench):
    bench.table["command"] = ["no-such-agent"]
    with pytest.raises(Problem, match=r"no-such-agent.*not installed"):
        await bench.start()


async def test_a_program_that_dies_at_once_is_quoted(bench):
    bench.table["command"] = ["sh", "-c", "echo the licence has expired >&2; exit 3"]
    with pytest.raises(Problem, match="the licence has expired"):
        await bench.start()
    await until(lambda: not bench.processes())


async def test_a_handshake_that_is_given_up_leaves_no_process(bench):
    bench.table["command"] = ["sh", "-c", "setsid sleep 600 & wait"]
    starting = asyncio.create_task(bench.start())
    await until(bench.sleepers)
    processes = bench.processes()
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert all(map(is_gone, processes))


async def test_a_closed_network_has_the_model_in_reach_and_asks_only_for_commands(bench, rig):
    need_programs("curl")
    bench.project["allow_hosts"] = []
    await bench.start()
    bench.host.allow_all()
    finished = await bench.turn(rig.run("curl -sS new.test"), rig.say("Reached."))
    assert (finished.answer, finished.problem) == ("Reached.", None)
    assert "new.test:80 is not in allow_hosts" in rig.sent_to_model()
    assert bench.host.new_hosts == ["new.test"]
