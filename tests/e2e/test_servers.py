"""What an agent leaves running is seen, can be stopped, and never ends in silence."""

import json
import socket

import pytest

from tests.conversation import reply_to
from tests.team import eventually, run, say, task_of
from tests.tools import has_overlays

SERVER = (
    "require('net').createServer().listen(process.argv[2], '127.0.0.1', () => console.log('up'))"
)


@pytest.fixture
def port(team):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    team.file("server.js", SERVER)
    wait = "until grep -E 'up|EADDR' dev.log; do sleep .1; done"
    team.file("dev.sh", f"nohup node server.js {port} > dev.log 2>&1 &\n{wait}")
    team.file(".gitignore", "*.log")
    team.with_claude().with_git().settings["level"] = "trusted"
    return port


def answers(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


async def serve(team, user):
    await user.mentions(run("sh dev.sh") + say("Started."))
    return task_of(await team.hears("Started."))


@pytest.mark.on_every_runner
async def test_status_shows_a_server_a_second_task_is_told_who_has_the_port_and_stop_ends_it(
    team, port
):
    await team.start()
    first = await serve(team, team.sender)
    status = await reply_to(team, team.sender, "status", "Left running")
    assert f"node server.js {port}, on port {port}" in status.text.replace("`", "")
    (left,) = json.loads((await team.cli("status", "--json")).stdout)["left_running"]
    assert (left["task"], left["ports"]) == (first, [port])
    pruned = await team.cli("tasks", "prune")
    assert f"{first}: kept, because it is running a process" in pruned.stdout

    await serve(team, team.approver)
    assert first in (await team.hears(f"Port {port} is held by task")).text
    assert "node server.js" in (await reply_to(team, team.sender, "stop", "Ended")).text
    assert not answers(port)
    await reply_to(team, team.sender, "stop", "Nothing is running")


async def test_with_a_network_of_their_own_two_tasks_can_have_one_port(team, port):
    team.settings["allow_hosts"] = []
    await team.start()
    tasks = [await serve(team, team.sender), await serve(team, team.approver)]
    left = json.loads((await team.cli("status", "--json")).stdout)["left_running"]
    assert sorted((each["task"], each["ports"]) for each in left) == sorted(
        (t, [port]) for t in tasks
    )

    await team.cli("stop", tasks[1])
    assert tasks[1] in (await team.hears("because the owner stopped it")).text
    team.owner.sh("mkdir -p node_modules/a; touch node_modules/a/index.js")
    told = await reply_to(team, team.sender, "sync", "to bring in a new environment")
    assert "node server.js" in told.text
    await team.hears("up to date")
    assert json.loads((await team.cli("status", "--json")).stdout)["left_running"] == []

    team.owner.sh("mkdir node_modules/b")
    await reply_to(team, team.sender, "!echo over", "over")
    assert any("The owner has changed" in m.text for m in team.chat.posted) == has_overlays()


async def test_the_chat_is_told_when_a_server_is_ended_for_idleness(team, port):
    team.config["limits"]["idle_seconds"] = 1
    await team.start()
    await serve(team, team.sender)
    assert f"on port {port}" in (await team.hears("because the task was idle")).text
    await eventually(lambda: not answers(port))
