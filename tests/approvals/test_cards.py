"""What a card shows, and how long it waits."""

from tests.team import run, say


async def test_without_a_sandbox_the_log_and_the_cards_that_run_code_say_so(team, caplog):
    team.file("job.sh", "true")
    await team.start()
    assert "NO SANDBOX" in caplog.text
    await team.sender.mentions("!sh job.sh")
    assert "No sandbox" in (await team.next_card()).text
    await team.approver.mentions("!rm job.sh")
    assert "No sandbox" not in (await team.next_card()).text


async def test_a_card_that_nobody_decides_is_recalled_once_and_then_denies(team):
    team.config["approvals"]["timeout_seconds"] = 300
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions(run("rm report.csv") + say("Left it."))
    card = await team.next_card()
    await team.clock.advance(250)
    await team.hears("is still waiting")
    assert card.buttons
    await team.clock.advance(50)
    await team.hears("Left it.")
    await team.shows(card, "Expired")
    assert "expired" in await team.approver.is_refused(card, "Approve")
    assert report.exists()
    assert not card.buttons
    assert sum("is still waiting" in message.text for message in team.chat.posted) == 1
