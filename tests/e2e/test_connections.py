"""The network and the platforms misbehave, and people still get their answers."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest

from tests.fakes.platforms import fake_chat
from tests.team import Team, eventually

STAND_INS = ("telegram", "slack", "dingtalk")


@pytest.fixture
async def three(tmp_path):
    """A team on three platforms at once."""
    async with AsyncExitStack() as stack:
        chats = [await stack.enter_async_context(fake_chat(name)) for name in STAND_INS]
        team = await stack.enter_async_context(Team(tmp_path, *chats))
        yield team
    assert "Traceback" not in team.log


async def is_answered(team, chat, words):
    await chat.mention(chat.sender, f"!echo {words}")
    await team.hears(words, chat)


def credentials(chat):
    return {name: v for name, v in chat.settings().items() if name.endswith(("token", "secret"))}


def mistype(team, chat):
    name, value = next(iter(credentials(chat).items()))
    team.config["chats"][chat.name][name] = value[:-4] + "0bad"
    return name


@pytest.mark.on_every_platform(always=True)
async def test_a_card_and_its_answer_get_through_cuts_and_errors_and_no_token_is_logged(team):
    chat = team.chat
    team.prefix = ["sh", "-c", 'exec "$@" --verbose', "sh"]
    await team.start()
    report = team.file("report.csv")
    chat.fail("error")
    chat.fail("throttle")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    connections = chat.connections
    await chat.cut()
    await chat.until(lambda: chat.connections > connections)

    chat.fail("throttle")
    chat.fail("error", 2)
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    await chat.until(lambda: not card.buttons)
    assert not report.exists()
    assert sum("exit 0" in message.text for message in chat.posted) == 1
    assert sum(bool(message.first_buttons) for message in chat.posted) == 1

    await team.stop()
    written = [path.read_bytes() for path in team.owner.home.state.glob("[as]*") if path.is_file()]
    for secret in (*credentials(chat).values(), *getattr(chat, "issued", ())):
        assert secret not in team.log
        assert not any(secret.encode() in content for content in written)


@pytest.mark.parametrize(("platform", "copies"), [("telegram", 2), ("matrix", 1)])
async def test_a_lost_receipt_repeats_the_answer_at_most_and_never_the_work(team, copies):
    await team.start()
    await is_answered(team, team.chat, "warmed up")
    team.chat.fail("drop")
    await is_answered(team, team.chat, "first")
    await is_answered(team, team.chat, "second")
    assert sum(message.text == "first" for message in team.chat.posted) == copies
    assert len(team.audit("call")) == 3


@pytest.mark.parametrize("platform", STAND_INS)
async def test_a_card_whose_receipt_was_lost_is_rewritten_once_it_is_clicked(team):
    await team.start()
    team.chat.fail("drop")
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    await team.shows(card, "Approved by")
    await team.chat.until(lambda: not any(message.buttons for message in team.chat.posted))


async def test_connections_that_go_quiet_and_a_post_that_times_out_are_tried_again(three):
    telegram, slack, dingtalk = three.chats
    await three.start()
    await eventually(lambda: telegram.calls["getUpdates"] == 2)
    telegram.held_methods |= {"getUpdates", "sendMessage"}
    await telegram.mention(telegram.sender, "whoami")
    slack.go_quiet()
    dingtalk.answers_pings = False
    await telegram.until(lambda: telegram.calls["sendMessage"] and telegram.calls["getUpdates"] > 2)
    telegram.held_methods.clear()

    await is_answered(three, slack, "back on Slack")
    await three.hears("a sender", telegram)
    await is_answered(three, telegram, "back on Telegram")
    await dingtalk.until(lambda: dingtalk.connections > 1)
    await is_answered(three, dingtalk, "back on DingTalk")
    assert all(f"Reconnecting to {name}" in three.log for name in STAND_INS)


async def test_after_a_sleep_it_reconnects_and_a_late_click_approves_nothing(three):
    three.config["approvals"]["timeout_seconds"] = 20
    await three.start()
    await three.sender.mentions("!rm README.md")
    card = await three.next_card()
    before = [chat.connections for chat in three.chats]
    three.process.send_signal(signal.SIGSTOP)
    try:
        await asyncio.sleep(21)
        await three.approver.clicks(card, "Approve")
    finally:
        three.process.send_signal(signal.SIGCONT)

    await three.shows(card, "Expired")
    assert (three.project / "README.md").exists()
    for chat, connections in zip(three.chats, before, strict=True):
        await chat.until(lambda chat=chat, known=connections: chat.connections > known)
        await is_answered(three, chat, "awake")
    assert "the machine was asleep" in three.log


@pytest.mark.parametrize("platform", ["telegram", "slack"])
async def test_a_card_and_progress_that_someone_deleted_hold_up_nothing(team):
    team.file("job.sh", "until [ -e go ]; do sleep 0.1; done; echo Went on.")
    await team.start()
    await team.sender.mentions("!sh job.sh")
    card = await team.next_card()
    code = await team.code_of(card)
    team.chat.delete(card)
    await team.approver.mentions(f"approve {code}")
    team.chat.delete(await team.chat.message("Working on task"))
    team.file("go")
    await team.hears("Went on.")
    await is_answered(team, team.chat, "still here")
    assert "Will try again" not in team.log


@pytest.mark.on_every_platform
async def test_removed_from_the_room_the_card_denies_and_the_requester_is_told_directly(team):
    await team.start()
    team.chat.removed_from.add(team.chat.room)
    await team.sender.mentions("!rm README.md")
    answer = await team.hears("could not be delivered")
    assert answer.room != team.chat.room
    assert (team.project / "README.md").exists()
    assert [decision["outcome"] for decision in team.audit("decision")] == ["failed"]


@pytest.mark.on_every_platform
async def test_a_wrong_credential_is_named_once_and_the_exit_code_is_78(team):
    setting = mistype(team, team.chat)
    await team.launch()
    assert await team.process.wait() == 78
    (line,) = team.log.splitlines()
    assert setting in line
    assert "0bad" not in line


async def test_a_token_that_is_revoked_ends_the_bridge_and_the_result_waits_for_a_new_one(team):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    team.chat.token = team.config["chats"]["telegram"]["token"] = team.chat.token[:-3] + "new"
    await team.chat.cut()
    assert await team.process.wait() == 78
    assert "chats.telegram.token" in team.log.splitlines()[-1]

    await team.start()
    await team.hears("Say resume to continue")
    await team.chat.until(lambda: not card.buttons)


async def test_one_platform_refusing_and_one_down_do_not_hold_up_the_third(three):
    telegram, slack, dingtalk = three.chats
    mistype(three, slack)
    dingtalk.held_methods.add("/v1.0/oauth2/accessToken")
    await three.launch()
    await is_answered(three, telegram, "carrying on")
    await eventually(lambda: "slack is off until its credentials are fixed" in three.log)

    three.config["chats"]["slack"] = slack.settings()
    assert (await three.reload()).returncode == 0
    await is_answered(three, slack, "mended")
    assert telegram.connections == 1


async def test_a_reload_with_a_mistyped_token_keeps_the_connection_and_the_waiting_card(team):
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    mistype(team, team.chat)
    refused = await team.reload()
    assert refused.returncode
    assert "chats.telegram.token" in refused.stderr
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    assert team.chat.connections == 1


async def test_work_that_was_cut_short_is_reported_when_a_reload_brings_its_chat_back(three):
    await three.start()
    await three.sender.mentions("!rm README.md")
    await three.next_card()
    await three.kill()
    settings = three.config["chats"].pop("telegram")
    await three.start()
    three.config["chats"]["telegram"] = settings
    assert (await three.reload()).returncode == 0
    await three.hears("interrupted by a restart")


async def test_a_second_bridge_on_the_same_state_exits_and_disturbs_nothing(team):
    await team.start()
    second = await team.cli("connect")
    assert second.returncode == 1
    assert "Another imbridge is running" in second.stderr
    assert (await team.reload()).returncode == 0
    await is_answered(team, team.chat, "undisturbed")
    assert team.chat.connections == 1


async def test_a_bot_that_another_bridge_has_is_refused_at_the_start_and_on_reload(team, tmp_path):
    await team.start()
    (tmp_path / "second").mkdir()
    async with fake_chat("slack") as slack, Team(tmp_path / "second", slack) as second:
        second.owner.env["TMPDIR"] = team.owner.env["TMPDIR"]
        second.config["chats"] = {"telegram": team.chat.settings()}
        await second.launch()
        assert await second.process.wait() == 78
        assert "using the same telegram bot" in second.log

        second.config["chats"] = {"slack": slack.settings()}
        await second.start()
        second.config["chats"] = {"telegram": team.chat.settings()}
        assert "using the same telegram bot" in (await second.reload()).stderr
        await is_answered(second, slack, "left alone")
        assert slack.connections == team.chat.connections == 1

        await team.stop()
        assert (await second.reload()).returncode == 0
        await is_answered(second, team.chat, "taken over")


@pytest.mark.parametrize("platform", ["slack"])
async def test_slacks_library_does_not_silence_the_bridges_log(team):
    await team.start()
    await team.sender.mentions("whoami")
    await team.hears("a sender")
    await team.reload()
    assert "The configuration was reloaded" in team.log
