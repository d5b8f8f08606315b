"""The owner's commands against a running bridge: status, pause, stop and reload."""

import asyncio
import json
import signal
import socket
import stat
from importlib.metadata import version

import pytest
import tomlkit

from imbridge.common.paths import socket_address
from tests.conversation import status, waiting_delete
from tests.fakes.chat import DEADLINE
from tests.team import eventually, run, say


async def send_raw(team, line):
    with socket_address(team.owner.home.control_socket) as address:
        reader, writer = await asyncio.open_unix_connection(address)
    writer.write(line + b"\n")
    reply = json.loads(await reader.readline())
    writer.close()
    return reply


@pytest.mark.parametrize("command", ["status", "pause", "resume", "reload", "stop 2bcde"])
async def test_with_no_bridge_a_command_says_how_to_start_one(team, command):
    done = await team.cli(*command.split())
    assert done.returncode == 1
    assert "`imbridge connect` starts it" in done.stderr


async def test_status_shows_connections_tasks_cards_and_cost(team):
    await team.with_claude().start()
    await team.sender.mentions(say("Hello."))
    await team.hears("Hello.")
    await team.sender.mentions(run("rm README.md"))
    card = await team.next_card()
    task, code = team.task_behind(card), await team.code_of(card)

    now = await status(team)
    assert (now["running"], now["pid"], now["paused_by"]) == (True, team.process.pid, None)
    assert (now["version"], now["host"]) == (version("imbridge"), socket.gethostname())
    (connection,) = now["connections"]
    assert (connection["state"], connection["bot"]) == ("connected", "@demo_bot")
    assert 0 <= connection["last_sign_seconds"] <= now["uptime_seconds"] + 1
    assert [(each["id"], each["creator"]) for each in now["tasks"]] == [(task, "telegram:1001")]
    assert [(each["code"], each["tool"]) for each in now["cards"]] == [(code, "Bash")]
    assert now["today"]["turns"] == 1
    assert now["today"]["cost_usd"] > 0

    shown = (await team.cli("status")).stdout
    assert all(fact in shown for fact in ("connected", " ago", task, code, "15 min", "turns 1"))

    await team.kill()  # which leaves the socket's file
    assert await status(team) == {"running": False}


async def test_the_owners_pause_holds_turns_outlasts_a_restart_and_ignores_the_chat(team):
    await team.start()
    assert (await team.cli("pause")).returncode == 0
    await team.sender.mentions("!touch made")
    await team.hears("The bridge is paused")

    await team.kill()
    await team.start()
    await team.approver.mentions("pause")  # which must not make the pause theirs to lift
    await team.hears("Paused")
    await team.approver.mentions("resume")
    await team.hears("Only imbridge resume")
    assert [task["state"] for task in (await status(team))["tasks"]] == ["queued"]
    assert "Paused by owner" in (await team.cli("status")).stdout
    assert not (team.project / "made").exists()

    assert (await team.cli("resume")).stdout == "Resumed.\n"
    await team.hears("exit 0")
    assert (team.project / "made").exists()
    assert "not paused" in (await team.cli("resume")).stdout


async def test_stop_ends_the_command_and_what_is_queued(team):
    await team.start()
    team.file("slow.sh", "touch began; sleep 600")
    await team.sender.mentions("!sh slow.sh")
    card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await eventually((team.project / "began").exists)
    await team.sender.mentions("!touch queued")
    await team.hears("Queued")
    task = team.task_behind(card)
    assert f"At work: {task}" in (await team.cli("pause")).stdout

    assert (await team.cli("stop", task.upper())).returncode == 0
    await team.hears("Stopped by the owner")
    await eventually(lambda: not team.processes())
    await team.cli("resume")
    assert (await status(team))["tasks"] == []
    assert not (team.project / "queued").exists()

    again = await team.cli("stop", task)
    assert again.returncode == 1
    assert "`imbridge status` lists the tasks" in again.stderr


async def test_the_socket_is_the_owners_alone_and_cannot_approve(team):
    team.prefix = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    await team.start()
    assert stat.S_IMODE(team.owner.home.control_socket.stat().st_mode) == 0o600
    report, card = await waiting_delete(team)
    code, token = await team.code_of(card), card.buttons["Approve"]

    for word in ("approve", "allow", "click"):
        request = {"order": word, "task": team.task_behind(card), "code": code, "token": token}
        assert "no such order" in (await send_raw(team, json.dumps(request).encode()))["error"]
    for garbage in (b"", b"\xff", b"[" * 50_000, b'{"order": "stop", "task": 7}'):
        assert (await send_raw(team, garbage))["error"]
    now = await status(team)
    assert [each["code"] for each in now["cards"]] == [code]
    assert token.split(".")[1] not in json.dumps(now)
    assert report.exists()

    await team.stop()
    assert not team.owner.home.control_socket.exists()


async def test_a_reload_by_command_or_signal_keeps_a_waiting_card(team):
    await team.start()
    report, card = await waiting_delete(team)
    table = team.config["chats"]["telegram"]

    table["senders"].append(team.stranger.id)
    assert (await team.reload()).returncode == 0
    await team.stranger.mentions("whoami")
    await team.hears("a sender")

    table["approvers"].append(team.stranger.id)
    team.owner.write(tomlkit.dumps(team.config))
    team.process.send_signal(signal.SIGHUP)
    await eventually(lambda: team.log.count("was reloaded") == 2)
    await team.stranger.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()
    assert team.log.count("Connected to") == 1


async def test_a_bad_file_or_a_wrong_token_keeps_the_last_good_configuration(team):
    await team.start()
    report, card = await waiting_delete(team)
    table = team.config["chats"]["telegram"]
    table["approvers"].append(team.sender.id)

    team.settings["levle"] = "trusted"
    done = await team.reload()
    assert done.returncode == 78
    assert "keeps its last good" in done.stderr
    assert "Did you mean `level`?" in done.stderr

    del team.settings["levle"]
    table["token"] += "x"
    done = await team.reload()
    assert done.returncode == 78
    assert table["token"] not in done.stderr

    team.owner.write("[chats")
    team.process.send_signal(signal.SIGHUP)
    await eventually(lambda: "Keeping the last good configuration" in team.log)
    team.owner.home.config_file.unlink()
    assert (await team.cli("reload")).returncode == 78

    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()


async def test_changed_credentials_connect_again(team):
    await team.start()
    report, card = await waiting_delete(team)
    token = "7000001:AAH-a-token-that-replaces-the-first_456"
    team.config["chats"]["telegram"]["token"] = token
    team.owner.write(tomlkit.dumps(team.config))
    team.chat.token = token
    assert (await team.cli("reload")).returncode == 0
    await eventually(lambda: team.log.count("Connected to") == 2)

    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()
    assert token not in team.log


async def test_the_log_can_be_json_and_holds_no_secret(team):
    team.prefix = ["sh", "-c", 'exec "$@" --log-json --verbose', "sh"]
    await team.start()
    await team.sender.writes("whoami")
    await team.hears("a sender")
    assert await team.stop() == 0
    records = [json.loads(line) for line in team.log.splitlines()]
    (connected,) = (record for record in records if "Connected to" in record["message"])
    assert (set(connected), connected["level"]) == ({"time", "level", "logger", "message"}, "info")
    assert team.chat.settings()["token"] not in team.log


@pytest.mark.on_every_platform
async def test_doctor_does_not_disturb_a_running_bridge(team):
    await team.start()
    report, card = await waiting_delete(team)
    assert (await team.cli("doctor")).returncode == 0
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()
    assert "Reconnecting" not in team.log


async def test_systemd_hears_of_readiness_life_and_the_end(team, tmp_path):
    loop = asyncio.get_running_loop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.setblocking(False)
        team.owner.env |= {"NOTIFY_SOCKET": str(tmp_path / "n"), "WATCHDOG_USEC": "600000"}

        async def heard():
            return await asyncio.wait_for(loop.sock_recv(systemd, 100), DEADLINE)

        await team.launch()
        assert await heard() == b"READY=1"
        assert (await send_raw(team, b'{"order": "status"}'))["pid"] == team.process.pid
        assert [await heard() for _ in range(3)] == [b"WATCHDOG=1"] * 3
        team.process.terminate()
        while (message := await heard()) == b"WATCHDOG=1":
            pass
        assert message == b"STOPPING=1"
        assert await team.process.wait() == 0
