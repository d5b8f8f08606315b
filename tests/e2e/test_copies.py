"""A task's copy, from the chat and from the owner's terminal: setup, commits, and clearing away."""

import json

import psutil
import pytest

from tests.team import eventually, run, say, task_of, tool


def copies(team):
    return sorted(team.owner.home.tasks.glob("*/workspace"))


async def work(team, command, **options):
    asked = await team.sender.mentions(f"!{command}", **options)
    return asked, task_of(await team.hears("On branch"))


async def new_work(team, command):
    await team.sender.mentions("new")
    await team.hears("starts a new task")
    return (await work(team, command))[1]


async def test_setup_runs_ahead_in_the_spare_and_an_idle_bridge_writes_nothing(team):
    team.with_git().settings["setup"] = "mkdir -p node_modules; echo . >> node_modules/runs"
    team.config["limits"] |= {"spare_agents": 1}
    team.file("notes.txt")
    before = team.owner.sh("find .git -type f | sort; git for-each-ref")
    await team.start()
    await eventually(lambda: any((copy / "node_modules/runs").exists() for copy in copies(team)))
    await team.sender.mentions("!wc -l node_modules/runs")
    await team.hears("1 node_modules/runs")
    assert team.owner.sh("find .git -type f | sort; git for-each-ref") == before
    assert not any(message.first_buttons for message in team.chat.posted)


async def test_a_failed_setup_reaches_the_chat_with_its_output_and_work_goes_on(team):
    team.with_git().settings["setup"] = "echo no such package; exit 3"
    await team.start()
    await team.sender.mentions("!cat README.md")
    assert "no such package" in (await team.hears("failed with exit code 3")).text
    await team.hears("A shop.")


@pytest.mark.parametrize("ending", ["stop", "time"])
@pytest.mark.parametrize("step", ["setup", "commit"])
@pytest.mark.one_of("ending")
async def test_stop_and_the_time_limit_reach_every_step(team, step, ending):
    slow = "test -e ~/fast || sleep 600"
    team.with_git().settings["level"] = "trusted"
    if step == "setup":
        team.settings["setup"] = slow
    else:
        team.file(".git/hooks/pre-commit", f"#!/bin/sh\n{slow}").chmod(0o755)
    team.config["limits"]["turn_seconds"] = 6 if ending == "time" else 3600
    await team.start()
    asked = await team.sender.mentions("!echo x > made.txt")
    if ending == "stop":
        await eventually(lambda: any(p.info["name"] == "sleep" for p in named(team)))
        await team.sender.mentions("stop", follows=asked)
    await team.hears("Stopped")
    await eventually(lambda: not team.processes())
    assert not team.git("branch", "--list", "imbridge/*")

    (team.owner.account / "fast").touch()
    team.config["limits"]["turn_seconds"] = 3600
    await team.reload()
    _, task = await work(team, "echo y > more.txt", follows=asked)
    files = team.git("diff", "--name-only", f"main..imbridge/{task}").split()
    assert files == (["more.txt"] if step == "setup" else ["made.txt", "more.txt"])


def named(team):
    ours = {process.pid for process in team.processes()}
    return [process for process in psutil.process_iter(["name"]) if process.pid in ours]


async def test_below_trusted_hooks_are_skipped_aloud_and_a_filter_asks(team):
    team.file("tidy.sh", "cat")
    team.file(".gitattributes", "*.txt filter=tidy")
    team.with_git().git("config", "filter.tidy.clean", "sh tidy.sh")
    team.file(".git/hooks/pre-commit", "#!/bin/sh\nexit 1").chmod(0o755)
    await team.start()
    asked = await team.sender.mentions("!echo 'tr a-z A-Z' > tidy.sh; echo x > made.txt")
    card = await team.next_card()
    assert "sh tidy.sh" in card.text
    await team.approver.clicks(card, "Deny")
    await team.hears("not on a branch yet")

    await team.sender.mentions("!true", follows=asked)
    await team.approver.clicks(await team.next_card(), "Approve")
    answer = await team.hears("skipped these hooks: pre-commit")
    assert team.git("show", f"imbridge/{task_of(answer)}:made.txt") == "X\n"


async def test_the_gate_knows_the_copy_by_the_projects_path(team):
    team.owner.sh("mkdir docs; echo guide > docs/guide.md; echo neighbour > ../near.txt")
    team.with_claude().with_git().owner.sh(
        "mkdir -p node_modules/a; cd node_modules/a; touch x; ln -s ../../../near.txt link"
    )
    team.settings["rules"] = [{"action": "deny", "path": f"{team.project}/docs"}]
    await team.start()
    write = tool("Write", file_path=f"{team.project}/made.txt", content="x")
    reads = run("cat docs/guide.md") + run("cat ../near.txt") + run("cat node_modules/a/link")
    await team.sender.mentions(
        write + run("imbridge-chat send-file made.txt") + reads + say("Over.")
    )
    for _ in range(2):
        card = await team.next_card()
        assert "/account/near.txt" in card.text  # the start of a long path is left out
        await team.approver.clicks(card, "Deny")
    assert "made.txt" in (await team.hears("Over.")).text
    assert [call["verdict"] for call in team.audit("call")][-3:] == ["deny", "ask", "ask"]
    assert any(message.file == b"x" for message in team.chat.posted)
    assert not (team.project / "made.txt").exists()


async def test_the_owner_lists_tasks_and_removes_only_what_is_delivered_or_merged(team):
    team.file(".gitignore", "dist\n*.pdf\n")
    team.file("package.json", "{}")
    await team.with_git().start()
    _, merged = await work(team, "echo 1 > one.txt; mkdir dist; echo x > dist/a.js")
    applied = await new_work(team, "echo 2 > two.txt")
    loose = await new_work(team, "echo 3 > three.txt; echo x > report.pdf")
    team.git("merge", "-q", f"imbridge/{merged}")
    await team.cli("apply", applied)
    team.owner.sh("git add -A; git commit -qm two; git branch imbridge/gone")
    team.owner.sh(f"git branch imbridge/open imbridge/{loose}")

    rows = json.loads((await team.cli("tasks", "--json")).stdout)
    assert [(r["id"], r["state"], r["branch"]) for r in rows] == [
        (task, "idle", f"imbridge/{task}") for task in (loose, applied, merged)
    ]
    assert all(row["bytes"] > 0 and row["copy"] for row in rows)
    assert f"imbridge/{loose}" in (await team.cli("tasks")).stdout
    assert (await team.cli("tasks", "remove", applied)).returncode == 0
    assert "has no copy" in (await team.cli("tasks", "remove", applied)).stdout

    pruned = await team.cli("tasks", "prune")
    await team.stop()
    assert f"{loose}: kept, because it has files that are in no commit: report.pdf" in pruned.stdout
    assert [copy.parent.name for copy in copies(team) if any(copy.iterdir())] == [loose]
    left = {f"imbridge/{loose}", "imbridge/open"}
    assert {*team.git("branch", "--list", "imbridge/*").split()} == left
    assert (await team.cli("tasks", "remove", loose)).returncode == 1
    assert (await team.cli("tasks", "remove", "--force", loose)).returncode == 0
    assert not any(any(copy.iterdir()) for copy in copies(team))
    assert {*team.git("branch", "--list", "imbridge/*").split()} == left
