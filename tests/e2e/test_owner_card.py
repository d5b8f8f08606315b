"""`imbridge doctor --send-card`."""

import asyncio

import pytest
import tomlkit

from imbridge.doctor.sample_cards import END


def send_card(team):
    team.owner.write(tomlkit.dumps(team.config))
    return asyncio.create_task(team.cli("doctor", "--send-card"))


@pytest.mark.on_every_platform
async def test_a_real_card_waits_for_an_approvers_click(team):
    team.config["chats"][team.chat.name]["approvals_room"] = team.chat.room
    if team.chat.name == "dingtalk":
        team.chat.card_value_bytes = 20_000  # so that its first card shows whole
    doctor = send_card(team)
    card = await team.next_card()
    await team.chat.until(lambda: card.buttons)
    await team.sender.clicks(card, "Approve")
    await team.sender.mentions("!touch meanwhile")
    await team.hears("Send yours again later")
    assert not doctor.done()

    await team.approver.clicks(card, "Approve")
    done = await doctor
    assert done.returncode == 0, done.stdout
    assert team.approver.id in done.stdout.partition("cards work")[2]
    assert "Approved by" in card.text
    assert not card.buttons

    await team.start()
    await team.sender.mentions("!touch afterwards")
    await team.hears("exit 0")
    assert not (team.project / "meanwhile").exists()


@pytest.mark.parametrize("platform", ["discord"])
@pytest.mark.parametrize("can_resume", [True, False])
@pytest.mark.one_of("can_resume")
async def test_a_mention_that_was_turned_away_does_not_run_when_the_bridge_resumes(
    team, can_resume
):
    """Discord replays it to the bridge's old session, or the bridge reads it from the channel."""
    await team.start()
    await team.sender.mentions("!echo before")
    await team.hears("before")
    await team.stop()
    doctor = send_card(team)
    card = await team.next_card()
    await team.sender.mentions("!echo meanwhile")
    await team.hears("Send yours again later")
    await team.approver.clicks(card, "Approve")
    assert (await doctor).returncode == 0

    team.chat.can_resume = can_resume
    await team.sender.mentions("!echo afterwards")
    await team.start()
    await team.hears("afterwards")
    assert [call["input"] for call in team.audit("call")] == ["echo before", "echo afterwards"]


@pytest.mark.on_every_platform
async def test_a_card_that_nobody_clicks_is_a_failure(team):
    team.config["approvals"]["timeout_seconds"] = 0.2
    done = await send_card(team)
    assert done.returncode == 1
    assert "no approver's click came back" in done.stdout
    card = await team.chat.message("Expired")
    assert card.room != team.chat.room


@pytest.mark.parametrize("platform", ["dingtalk"])
@pytest.mark.parametrize("style", ["a2ui", "template"])
async def test_the_first_style_that_shows_its_end_is_selected(team, style):
    """A client that cuts a template's value at 1 KB hides the end of a large card."""
    chat = team.chat
    if style == "a2ui":
        chat.permissions.add("AICard.Instance.Write")
    doctor = send_card(team)
    card = await chat.until(lambda: next((m for m in chat.posted if m.text.endswith(END)), None))
    assert len(chat.posted[0].text) > (7000 if style == "a2ui" else 900)
    await team.approver.clicks(card, "Approve")
    done = await doctor
    assert done.returncode == 0, done.stdout
    saved = tomlkit.parse(team.owner.home.config_file.read_text())
    assert saved["chats"]["dingtalk"]["card_style"] == style
    assert not any(message.buttons for message in chat.posted)


async def test_no_card_is_sent_beside_a_running_bridge_or_without_an_approver(team):
    await team.start()
    assert "stop the bridge first" in (await send_card(team)).stdout
    await team.stop()
    team.config["chats"]["telegram"]["approvers"] = []
    done = await send_card(team)
    assert done.returncode == 1
    assert "nobody could approve it" in done.stdout
    assert not team.chat.posted
