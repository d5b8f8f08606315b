"""After a turn that changed something, the project's `check` says whether it works."""

import sqlite3
from contextlib import closing

import pytest

from imbridge.store import Store
from tests.conversation import allow, reply_to
from tests.team import run, say, task_of, tool

CHECK = "sh check.sh"


def write(content, name="state"):
    return tool("Write", file_path=name, content=content)


async def start(team, script="cat state; grep -q good state", *, copy=True, **settings):
    team.file("check.sh", script)
    team.settings |= {"check": CHECK, **settings}
    allow(team, *CHECK.split())
    await (team.with_git() if copy else team).start()


def checks(team):
    return [call for call in team.audit("call") if call["tool"] == "check"]


def stored(team, task):
    with closing(Store(team.owner.home)) as store:
        return store.checks.latest(task)


@pytest.mark.parametrize("copy", [True, False])
async def test_only_a_turn_that_changed_something_is_checked(team, copy):
    await start(team, copy=copy)
    assert "Check" not in (await reply_to(team, team.sender, run("ls") + say("Hi"), "Hi")).text
    result = await reply_to(team, team.sender, write("good") + say("Fixed."), "Fixed.")
    assert f"Check passed: {CHECK}" in result.text.replace("`", "")
    assert "Check" not in (await reply_to(team, team.sender, say("Bye"), "Bye")).text
    assert (len(checks(team)), len(team.agent.prompts)) == (1, 3)


async def test_the_result_is_stored_with_the_tree_that_was_committed(team):
    await start(team)
    task = task_of(await reply_to(team, team.sender, write("good"), "Check passed"))
    await team.stop()
    checked = stored(team, task)
    assert (checked.outcome, checked.output) == ("passed", "good")
    assert checked.tree == team.git("rev-parse", f"imbridge/{task}^{{tree}}").strip()


async def test_a_failure_is_shown_whatever_the_agent_claims(team):
    await start(team, "seq 100; echo 3 failing; exit 1")
    result = await reply_to(team, team.sender, write("bad") + say("Fixed."), "Fixed.")
    assert "Check failed" in result.text
    assert "exit code was 1" in result.text
    assert "100\n3 failing" in result.text
    assert "\n50\n" not in result.text
    assert "3 failing\n</quoted>" in team.agent.prompts[1]
    # The agent changed nothing more, so there was nothing to check or to send back again.
    assert (len(checks(team)), len(team.agent.prompts)) == (1, 2)
    assert str(stored(team, task_of(result)).why) == "Its exit code was 1."


@pytest.mark.on_every_runner
async def test_the_agents_fix_is_checked_and_joins_the_same_commit(team):
    # The scripted agent does what the output of the check says.
    await start(team, f"grep -q good state || ! echo '{write('good')} {say('A typo.')}'")
    result = await reply_to(team, team.sender, write("bad") + say("Fixed."), "Check passed")
    assert result.text.index("Fixed.") < result.text.index("A typo.")
    assert "$0.02" in result.text
    assert team.git("rev-list", "--count", f"main..imbridge/{task_of(result)}") == "1\n"


@pytest.mark.parametrize("retries", [0, 2])
async def test_a_failure_goes_back_a_limited_number_of_times(team, retries):
    script = f"""echo '{write("$(cat state)x")}' | sed "s/\\$(cat state)/$(cat state)/"; exit 1"""
    await start(team, script, check_retries=retries)
    await reply_to(team, team.sender, write("x"), "Check failed")
    assert len(checks(team)) == len(team.agent.prompts) == retries + 1


async def test_a_shell_command_is_checked_without_a_model(team):
    await start(team)
    await reply_to(team, team.sender, "!echo bad > state", "Check failed")
    assert not team.agent.prompts


@pytest.mark.on_every_runner
async def test_it_needs_a_card_where_the_agent_would(team):
    team.file("check.sh", f"touch {team.project}/ran")
    team.settings["check"] = CHECK
    await team.with_git().start()
    await team.sender.mentions(write("good"))
    card = await team.next_card()
    assert CHECK in card.text
    await team.approver.clicks(card, "Deny")
    result = await team.hears("Check not run")
    assert "denied it" in result.text
    assert not (team.project / "ran").exists()
    assert team.git("show", f"imbridge/{task_of(result)}:state") == "good"


async def test_it_has_a_time_limit(team):
    team.config["limits"]["check_seconds"] = 1
    await start(team, "echo begun; sleep 600", check_retries=0)
    result = await reply_to(team, team.sender, write("good"), "did not finish within 1 s")
    assert "begun" in result.text


async def test_what_it_writes_is_not_committed(team):
    await start(team, "echo 1 | tee junit.xml README.md state")
    task = task_of(await reply_to(team, team.sender, write("good"), "Check passed"))
    await team.hears("put back: README.md, state")
    await reply_to(team, team.sender, write("better"), "Check passed")
    assert team.git("diff", "--name-only", "main", f"imbridge/{task}") == "state\n"
    assert team.git("show", f"imbridge/{task}:state") == "better"


async def test_a_secret_in_its_output_is_not_stored(team):
    await start(team, "echo ghp_$(printf a1B2c3%.0s 1 2 3 4 5 6)")
    await reply_to(team, team.sender, write("good"), "Check passed")
    with closing(sqlite3.connect(team.owner.home.database)) as database:
        assert "a1B2c3a1B2c3" not in database.execute("SELECT body FROM checks").fetchone()[0]
