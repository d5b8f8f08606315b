"""Cut links, sleep and crashes: no turn starts twice, and no call runs on a stale approval."""

import asyncio
import os
import signal
import socket

import psutil
import pytest

from imbridge.ports.phrase import Problem
from tests.team import eventually

WAITS = "echo start >> starts; while ! test -e go; do sleep 0.02; done; echo all done"


async def begin_work(team, machine):
    (machine.project / "work.sh").write_text(WAITS)
    await team.sender.mentions("!sh work.sh")
    await team.approver.clicks(await team.next_card(), "Approve")
    await eventually((machine.project / "starts").exists)


def starts(machine):
    return len((machine.project / "starts").read_text().split())


def server_id(team):
    return int((team.owner.home.state / "fleet/server.pid").read_text())


async def test_a_turn_outlasts_a_short_cut_and_the_death_of_the_server(fleet, team):
    machine = await fleet.running()
    await begin_work(team, machine)
    await machine.wire.cut()
    (machine.project / "go").touch()
    await eventually(lambda: "No connection to the bridge" in machine.log)
    os.kill(killed := server_id(team), signal.SIGKILL)
    machine.wire.heal()
    await team.hears("all done")
    assert (starts(machine), machine.sessions) == (1, 1)
    assert (server := server_id(team)) != killed
    await team.stop()
    assert not psutil.pid_exists(server)


@pytest.mark.parametrize("fault", ["half-open link", "sleep", "kill -9"])
async def test_a_lost_turn_has_its_agent_ended_is_reported_and_can_be_continued(fleet, team, fault):
    fleet.settings["lease_seconds"] = 3
    machine = await fleet.running()
    await begin_work(team, machine)
    if fault == "half-open link":
        machine.wire.stall()
    else:
        machine.process.send_signal(signal.SIGSTOP if fault == "sleep" else signal.SIGKILL)
    lost = await team.hears("The connection to machine build was lost.")
    assert lost.text.count("was lost") == 1
    assert "Say resume to continue." in lost.text
    if fault == "sleep":
        machine.process.send_signal(signal.SIGCONT)
    await eventually(lambda: not machine.processes())

    (machine.project / "go").touch()
    machine.wire.heal()
    if fault == "kill -9":
        await team.sender.mentions("!cat starts")
        await team.hears("waiting for machine build, which is not online")
        await machine.start()
        await team.hears("start")
    await fleet.reaches("online")
    assert starts(machine) == 1
    await team.sender.mentions("!ls")
    await team.hears("work.sh")
    assert {turn["machine"] for turn in team.audit("turn")} == {"build"}


@pytest.mark.parametrize("meanwhile", ["nothing", "stop", "a change", "the lease lapses"])
async def test_an_approval_that_is_held_up_counts_only_if_it_still_holds(
    fleet, team, meanwhile, monkeypatch
):
    fleet.settings["lease_seconds"] = 3 if "lease" in meanwhile else 30
    machine = await fleet.running()
    (script := machine.project / "mark.sh").write_text("touch ran; echo marked")
    await team.sender.mentions("!sh mark.sh")
    card, held = await team.next_card(), asyncio.Event()
    update = team._bridge._store.made_files.update

    def stall_the_decision(*arguments, **options):
        """The gate does this last, once it has released the call."""
        machine.wire.stall("down")
        held.set()
        update(*arguments, **options)

    monkeypatch.setattr(team._bridge._store.made_files, "update", stall_the_decision)
    await team.approver.clicks(card, "Approve")
    await held.wait()
    await asyncio.sleep(0.3)  # longer than an approval counts without being confirmed
    if meanwhile == "stop":
        await team.sender.mentions("stop")
        await eventually(lambda: all(t.stop.done() for t in team._bridge._queue.running.values()))
    elif meanwhile == "a change":
        script.write_text("touch ran; echo something else")
    elif "lease" in meanwhile:
        await team.hears("was lost")
    machine.wire.heal()
    await eventually(lambda: team.audit("turn") and fleet.known().state == "online")
    assert (machine.project / "ran").exists() == (meanwhile == "nothing")
    if meanwhile == "a change":
        await team.hears("A call was not run. Its approval was held up")


async def test_a_card_is_withdrawn_when_its_runner_starts_again(fleet, team):
    machine = await fleet.running()
    (report := machine.project / "report.csv").touch()
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    await machine.end(signal.SIGKILL)
    await machine.start()
    await team.shows(card, "Withdrawn")
    await team.hears("was lost")
    assert report.exists()


async def test_sigterm_drains_and_a_second_signal_stops_at_once(fleet, team):
    machine = await fleet.running()
    await begin_work(team, machine)
    machine.process.terminate()
    await fleet.reaches("draining")
    await team.approver.mentions("!echo later")
    await team.hears("none that is online offers shop with shell")
    (machine.project / "go").touch()
    await team.hears("all done")
    assert await machine.exit_code() == 0
    assert fleet.known().state == "offline"

    (machine.project / "go").unlink()
    (machine.project / "starts").unlink()
    await machine.start()
    await team.hears("later")
    await begin_work(team, machine)
    machine.process.terminate()
    await fleet.reaches("draining")
    assert await machine.end(signal.SIGINT) == 0
    await team.hears("The runner on build was stopped.\nSay resume to continue.")
    assert not machine.processes()


async def test_a_port_that_is_taken_and_a_missing_server_are_named(fleet, team):
    with socket.create_server(("127.0.0.1", fleet.port)):
        with pytest.raises(Problem, match="address already in use"):
            await team.start()
        assert "nothing can listen on" in (await team.cli("doctor")).stdout
    fleet.settings["command"] = "no-such-server"
    with pytest.raises(Problem, match="needs no-such-server, which is not installed"):
        await team.start()
