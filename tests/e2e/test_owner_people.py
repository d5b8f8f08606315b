"""Letting people in with a code, and taking them out again."""

from contextlib import closing

import pytest
import tomlkit

from imbridge.store import Store
from tests.conversation import new_code, roles
from tests.team import eventually


def schedules(team):
    with closing(Store(team.owner.home)) as store:
        return store.schedules.by_due_time()


@pytest.mark.on_every_platform
async def test_a_code_lets_one_person_in_with_the_role_that_the_owner_chose(team):
    team.config["chats"][team.chat.name] |= {"senders": [], "approvers": []}
    team.owner.write(tomlkit.dumps(team.config))
    for_approver = await new_code(team, "--role", "Approver")  # the bridge is not running yet
    await team.start()
    for_sender = await new_code(team)

    await team.approver.writes(for_approver)
    await team.hears("You can give me work and decide cards")
    await team.stranger.writes(for_approver)
    await team.hears("wrong, used or expired")
    await team.sender.mentions(f" {for_sender.upper()}.")
    await team.hears("You can give me work. Try")

    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert not report.exists()

    chat = team.chat.name
    paired = {f"{chat}:{team.approver.id}": "approver", f"{chat}:{team.sender.id}": "sender"}
    assert await roles(team) == paired
    assert {r["person"]: r["role"] for r in team.audit("admin")} == paired
    assert for_sender not in team.log + team.owner.home.audit_log.read_text()


@pytest.mark.parametrize(
    ("joined", "file"),
    [("paired", "good"), ("listed", "good"), ("paired", "mistaken"), ("listed", "not TOML")],
)
async def test_removal_ends_grants_schedules_and_work_at_once(team, joined, file):
    await team.start()
    person = team.sender
    if joined == "paired":
        person = team.stranger
        await person.writes(await new_code(team))
        await team.hears("Welcome")
    team.file("Makefile", "job:\n\timbridge-chat wake 2h again; touch began; sleep 600\n")
    await person.mentions("!make job")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await eventually((team.project / "began").exists)
    await person.mentions("!touch queued")
    await team.hears("Queued")
    assert len(schedules(team)) == 1

    good = tomlkit.dumps(team.config)
    team.owner.write(good + {"good": "", "mistaken": "typo = 1\n", "not TOML": "[oops\n"}[file])
    done = await team.cli("users", "remove", person.id)
    assert "Removed" in done.stdout
    if file == "not TOML":
        assert done.returncode == 78
        assert "lets them back in" in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        assert f'"{person.id}"' not in team.owner.home.config_file.read_text()

    assert not schedules(team)
    await team.hears("was cancelled")
    await eventually(lambda: team.audit("turn") and not team.processes())
    await person.mentions("!touch later")
    await team.hears("You are not allowed")
    assert {path.name for path in team.project.iterdir()} == {"README.md", "began", "Makefile"}

    await person.writes(await new_code(team))
    await team.hears("Welcome")
    await person.mentions("!make job")
    assert "make job" in (await team.next_card()).text  # the grant did not come back with them
    assert f"telegram:{person.id}" in [
        record["person"] for record in team.audit("admin") if record["action"] == "remove"
    ]
    assert (await team.cli("audit", "verify")).returncode == 0


async def test_someone_whom_only_the_bridges_variables_name_is_removed_with_a_warning(team):
    variable = "IMBRIDGE_CHATS__TELEGRAM__SENDERS"
    team.owner.env[variable] = team.stranger.id
    await team.start()
    del team.owner.env[variable]
    done = await team.cli("users", "remove", team.stranger.id)
    assert done.returncode == 78
    assert "IMBRIDGE_CHATS__ variable" in done.stderr
    await team.stranger.mentions("whoami")
    await team.hears("You are not allowed")
