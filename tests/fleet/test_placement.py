"""Which machine a task goes to."""

import asyncio
from collections import Counter

from tests.team import eventually, task_of


async def test_tasks_fill_the_free_slots_of_matching_runners_and_stay_there(fleet, team):
    team.config["limits"]["parallel_tasks"] = 1  # which is for the bridge's own machine
    team.settings["rules"] = [{"action": "allow", "command": "sh"}]
    await team.start()
    await team.sender.mentions("!sh work.sh")
    await team.hears("Queued, and waiting for a machine: none that is online offers shop")
    await team.sender.mentions("status")
    await team.hears(": waiting for a machine")
    machines = [
        await fleet.joined(*each) for each in (("a", "linux"), ("b", "linux"), ("c", "mac"))
    ]
    for machine in machines:
        machine.config["limits"]["parallel_tasks"] = 1
        script = f"touch busy; while ! test -e go; do sleep 0.02; done; echo done on {machine.name}"
        (machine.project / "work.sh").write_text(script)
    a, b, c = await asyncio.gather(*(machine.start() for machine in machines))

    await team.approver.mentions("!sh work.sh")
    await team.second_approver.mentions("!sh work.sh")
    await eventually(lambda: all((each.project / "busy").exists() for each in (a, b)))
    assert len(team._bridge._queue) == 1
    for machine in machines:
        (machine.project / "go").touch()
    await eventually(lambda: len(team.audit("turn")) == 3)
    for person in (team.sender, team.approver, team.second_approver):
        await person.mentions("!sh work.sh")
    await eventually(lambda: len(team.audit("turn")) == 6)
    places = Counter((turn["task"], turn["machine"]) for turn in team.audit("turn"))
    assert sorted(places.values()) == [2, 2, 2]
    assert {machine for _, machine in places} == {"a", "b"}

    await team.sender.mentions("machines")
    assert "c online" not in (await team.hears("a online")).text
    for name, label in (("a", "old"), ("b", "old"), ("c", "linux")):
        await team.cli("runner", "label", name, label)
    await team.sender.mentions("!sh work.sh")
    await team.hears("which does not work on shop with shell now")
    await team.sender.mentions("new")
    await team.sender.mentions("!sh work.sh")
    await team.hears("done on c")
    assert (c.project / "busy").exists()


async def test_a_task_from_before_runners_stays_on_the_bridge_and_a_new_one_leaves(fleet, team):
    here = {"path": str(team.project), "workspace": "in-place", "sandbox": "off"}
    runners = team.settings.pop("runners")
    team.settings |= here
    machine = await fleet.running()
    await team.sender.mentions("!pwd")
    await team.hears(str(team.project))
    team.settings["runners"] = runners
    await team.reload()
    await team.approver.mentions("!pwd")
    await team.hears(str(machine.project))
    await team.sender.mentions("!pwd")
    await team.hears(str(team.project))
    assert [turn.get("machine") for turn in team.audit("turn")] == [None, "build", None]


async def test_a_new_task_takes_the_id_and_the_agent_of_a_runners_spare(fleet, team):
    await team.start()
    machine = await fleet.joined()
    machine.config["limits"]["spare_agents"] = 1
    await machine.start()
    (spare,) = await eventually(lambda: fleet.known().spares)
    await team.sender.mentions("!echo hello")
    await team.hears("hello")
    await team.sender.mentions("status")
    assert task_of(await team.hears(": idle")) == spare.task
    await eventually(lambda: fleet.known().spares not in ([], [spare]))
    assert await machine.end() == 0
    assert [folder.name for folder in (machine.state / "tasks").iterdir()] == [spare.task]


async def test_a_wake_up_says_that_it_waits_and_a_dropped_project_is_named(fleet, team):
    machine = await fleet.running()
    await team.sender.mentions("!imbridge-chat wake 1h again; echo set")
    await team.hears("set")
    await machine.end()
    team.clock.jump(3600)
    await team.clock.advance(60)
    await team.hears("waiting for machine build")
    machine.config["projects"] = {"other": machine.settings}
    await machine.start()
    await team.hears("which does not work on shop with shell now. Say new")


async def test_a_runner_keeps_its_last_file_if_the_bridge_refuses_the_new_one(
    fleet, team, monkeypatch
):
    machine = await fleet.running()
    monkeypatch.setattr("imbridge.fleet.hub.terms.forge_names", list)
    forge = {"kind": "gitea", "api_url": "https://git.example.org", "token": "a-forge-token"}
    machine.settings |= {"forge": forge, "level": "read-only"}
    await machine.reload()
    assert "last good configuration. The bridge has no adapter" in machine.log
    await team.sender.mentions("!echo x > note; echo written")
    await team.hears("written")
