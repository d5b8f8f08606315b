"""Letting people in with a code, and taking them out again."""

import asyncio
import re
from contextlib import closing

import pytest
import tomlkit

from imbridge.common.codes import PAIRING_CODE
from imbridge.store import Store
from tests.team import User, eventually

WRONG = "bbbb-bbbb-bbbb"


async def new_code(team, *flags):
    done = await team.cli("pair", *flags)
    assert done.returncode == 0, done.stderr
    return re.search(PAIRING_CODE, done.stdout)[0]


async def roles(team):
    return dict(line.split()[:2] for line in (await team.cli("users")).stdout.splitlines()[1:])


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


@pytest.mark.on_every_platform
async def test_a_code_ends_with_its_time_and_with_a_persons_fifth_guess(team):
    await team.start()
    brief = await new_code(team, "--minutes", "0.005")
    await asyncio.sleep(0.3)  # its whole life
    code = await new_code(team)
    await team.stranger.writes(brief)
    await team.hears("wrong, used or expired")
    for _ in range(4):
        await team.stranger.writes(WRONG)
    await team.stranger.writes(code)
    await team.hears("Too many wrong codes")
    assert f"{team.chat.name}:{team.stranger.id}" not in await roles(team)

    await User(team.chat, team.chat.user(1)).writes(code)
    await team.hears("Welcome")


async def test_twenty_wrong_guesses_by_anyone_make_a_code_void_and_so_does_cancel(team):
    await team.start()
    code = await new_code(team)
    for number in range(20):
        await User(team.chat, team.chat.user(number % 5)).writes(WRONG)
    await team.stranger.writes(code)
    await eventually(lambda: len(team.audit("refused")) == 21)

    code = await new_code(team)
    assert "void: 1" in (await team.cli("pair", "--cancel")).stdout
    await team.stranger.writes(code)
    await eventually(lambda: len(team.audit("refused")) == 22)
    assert not team.audit("admin")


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


async def test_a_removed_approver_decides_nothing_and_gets_no_more_cards(team):
    team.config["chats"]["telegram"]["approvals_user"] = team.approver.id
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert (await team.cli("users", "remove", "telegram:1002")).returncode == 0
    assert "not an approver" in await team.approver.is_refused(card, "Approve")
    assert report.exists()

    await team.sender.mentions("!rm README.md", room=team.chat.other_room)
    assert (await team.next_card()).room == team.chat.other_room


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


async def test_work_that_was_queued_before_a_removal_never_runs_after_a_restart(team):
    await team.start()
    await team.cli("pause")
    await team.sender.mentions("!touch queued")
    await team.hears("Queued")
    await team.stop()
    assert (await team.cli("users", "remove", team.sender.id)).returncode == 0
    team.config = tomlkit.parse(team.owner.home.config_file.read_text()).unwrap()
    await team.start()
    await team.cli("resume")
    await team.hears("may no longer use this bot")
    assert not (team.project / "queued").exists()
