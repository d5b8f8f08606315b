"""Pausing, by the owner's command and from the chat."""

from tests.conversation import status, waiting_delete


async def test_a_call_that_is_approved_during_a_pause_waits(team):
    await team.start()
    report, card = await waiting_delete(team)
    await team.cli("pause")
    await team.approver.clicks(card, "Approve")
    await team.hears("goes on once it is resumed")
    assert report.exists()
    await team.cli("resume")
    await team.hears("exit 0")
    assert not report.exists()


async def test_an_approver_can_pause_from_chat_and_a_sender_cannot(team):
    await team.start()
    await team.sender.mentions("pause")
    await team.hears("Only an approver")
    assert (await status(team))["paused_by"] is None

    await team.approver.mentions("pause")
    await team.hears("Paused")
    await team.sender.mentions("resume")
    await team.hears("Only an approver can resume")
    assert (await status(team))["paused_by"] == "memory:U1002"

    await team.second_approver.mentions("resume")
    await team.hears("Resumed")
    assert (await status(team))["paused_by"] is None
