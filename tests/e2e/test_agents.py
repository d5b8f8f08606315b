"""Every real agent behind the whole bridge, and what the chat is told when one cannot run."""

import shutil
import sys
from importlib import import_module

import pytest

from adapters.agents.claude.session import TESTED_VERSIONS
from tests.adapters.agents.rig import write_files
from tests.team import eventually, say, task_of
from tests.tools import ROOT


@pytest.mark.parametrize("name", ["codex", "gemini", "qwen", "opencode"])
@pytest.mark.one_of("name")
@pytest.mark.on_every_runner
async def test_the_main_job_with_another_agent(team, name):
    rig = import_module(f"tests.adapters.agents.rigs.{name}").RIG(team.owner.account, team.project)
    async with rig.model():
        write_files(rig.home, rig.home_files())
        team.settings["agent"] = name
        team.config["agents"][name] = rig.table()
        await team.start()
        report = team.file("report.csv")
        script = (
            rig.run("imbridge-chat post Starting"),
            rig.run("rm report.csv"),
            rig.say("Gone."),
        )
        await team.sender.mentions(" ".join(script))
        await team.hears("Starting")
        card = await team.next_card()
        assert "rm report.csv" in card.text
        assert report.exists()
        await team.approver.clicks(card, "Approve")
        await team.hears("Gone.")
        assert not report.exists()

        secrets = team.file("prod.tfvars", "TOKEN=hunter2\nDEBUG=true\nKEY=swordfish\n")
        edit = rig.edit(str(secrets), "DEBUG=true", "DEBUG=false")
        await team.sender.mentions(f"{edit} {rig.say('Not changed.')}")
        card = await team.next_card()
        if "Approval: read" in card.text:  # some agents edit only what they have read
            await team.approver.clicks(card, "Approve")
            card = await team.next_card()
        assert "+DEBUG=false" in card.text
        for text in (card.text, team.owner.home.audit_log.read_text()):
            assert "hunter2" not in text
            assert "swordfish" not in text


async def test_a_spare_agent_takes_the_next_task_and_is_replaced(team):
    team.config["limits"]["spare_agents"] = 1
    await team.with_claude().start()
    tasks = team.owner.home.tasks
    spare = (await eventually(lambda: list(tasks.glob("*/spare"))))[0].parent
    await team.sender.mentions(say("Ready."))
    assert task_of(await team.hears("Ready.")) == spare.name
    await eventually(lambda: list(tasks.glob("*/spare")))
    await team.stop()
    assert list(tasks.iterdir()) == [spare]
    assert team.processes() == []


async def test_a_session_that_is_gone_is_replaced_and_the_chat_is_told(team):
    await team.with_claude().start()
    await team.sender.mentions(say("First."))
    task = task_of(await team.hears("First."))
    await team.stop()
    shutil.rmtree(team.owner.home.tasks / task)
    await team.start()
    await team.sender.mentions(say("Second."))
    await team.hears("earlier session is gone")
    assert task_of(await team.hears("Second.")) == task


async def test_a_missing_agent_is_named(team):
    team.settings["agent"] = "claude"
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("claude is not installed")


async def test_an_agent_that_is_not_logged_in_says_how_to_log_in(team):
    del team.with_claude().config["agents"]["claude"]["env"]["ANTHROPIC_API_KEY"]
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("claude auth login")


async def test_a_model_error_reaches_the_chat(team):
    await team.with_claude().start()
    await team.sender.mentions("FAIL{400}")
    await team.hears("scripted failure 400")


@pytest.mark.parametrize(("opted_in", "sandbox"), [(False, "auto"), (True, "off")])
async def test_an_ungated_agent_needs_both_the_opt_in_and_the_sandbox(team, opted_in, sandbox):
    team.settings |= {"agent": "other", "sandbox": sandbox}
    command = [sys.executable, str(ROOT / "tests/fakes/acp_agent.py")]
    team.config["agents"]["other"] = {
        "adapter": "acp",
        "command": command,
        "allow_ungated": opted_in,
    }
    await team.start()
    await team.sender.mentions("hello")
    await team.hears("allow_ungated = true")
    assert team.processes() == []


def another_claude(team, version, *, meddler="cat"):
    """The pinned one, which reports another version and hears the bridge through `meddler`."""
    table = team.with_claude().config["agents"]["claude"]
    script = f'{meddler} | "$0" "$@" | sed -u s/{TESTED_VERSIONS[1]}/{version}/'
    table["command"] = ["sh", "-c", script, *table["command"]]


async def test_an_untested_version_runs_once_it_has_passed_the_proof(team):
    another_claude(team, "2.1.357")
    await team.start()
    await team.sender.mentions(say("First."))
    await team.hears("claude 2.1.357 is new here")
    await team.hears("First.")
    [proof] = team.owner.home.state.glob("proofs/*")
    proved = proof.stat().st_mtime_ns
    assert "private.txt" not in team.rig.sent_to_model()  # the owner's model had no part in it

    await team.stop()
    await team.start()
    await team.sender.mentions(say("Second."))
    await team.hears("Second.")
    assert proof.stat().st_mtime_ns == proved


async def test_a_tested_version_starts_without_a_proof(team):
    await team.with_claude().start()
    await team.sender.mentions(say("At once."))
    await team.hears("At once.")
    assert not list(team.owner.home.state.glob("proofs/*"))


@pytest.mark.parametrize("version", ["9.0.0", TESTED_VERSIONS[1]], ids=["untested", "tested"])
async def test_a_version_that_fails_the_proof_is_refused(team, version):
    another_claude(team, version, meddler="sed -u s/client_composed/ignored/")
    await team.start()
    if version in TESTED_VERSIONS:
        doctor = await team.cli("doctor")
        assert doctor.returncode == 1
        assert "failed the test of the gate" in doctor.stdout
    await team.sender.mentions(say("Never."))
    assert "sent a file to the model" in (await team.hears("is refused")).text
    assert team.rig.requests == []


async def test_a_command_that_chooses_its_model_runs_only_in_the_tested_version(team):
    table = team.with_claude().config["agents"]["claude"]
    table["command"] = ["env", f"ANTHROPIC_BASE_URL={team.rig.url}", *table["command"]]
    team.settings["sandbox"] = "off"  # the proof's sandbox has no way to that model
    await team.start()
    doctor = await team.cli("doctor")
    assert doctor.returncode == 0, doctor.stdout
    assert "could not be tested" in doctor.stdout
    await team.sender.mentions(say("Runs."))
    await team.hears("Runs.")

    command = team.config["agents"]["claude"]["command"]
    another_claude(team, "9.0.0")
    team.config["agents"]["claude"]["command"][:0] = command[:2]
    await team.reload()
    await team.sender.mentions(say("Never."))
    await team.hears("does not let it use a scripted model")
