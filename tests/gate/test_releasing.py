"""From a call to its release: only as it was approved, and only by an approver."""

from tests.team import run, say


async def test_only_an_approver_can_release_a_delete(team):
    report = team.file("old-report.csv")
    await team.start()
    await team.sender.mentions(run("rm old-report.csv") + say("Removed it."))
    card = await team.next_card()
    assert "rm old-report.csv" in card.text

    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    assert report.exists()

    await team.approver.clicks(card, "Approve")
    await team.hears("Removed it.")
    assert not report.exists()
    assert [each["by"] for each in team.audit("decision")] == [[f"memory:{team.approver.id}"]]


async def test_a_call_whose_script_changed_while_its_card_waited_is_asked_again(team):
    team.file("job.sh", "echo first > ran")
    await team.start()
    await team.sender.mentions(run("sh job.sh") + say("Ran it."))
    card = await team.next_card()
    team.file("job.sh", "echo second > ran")
    await team.approver.clicks(card, "Approve")

    card = await team.next_card()
    assert "Asking again" in card.text
    assert not (team.project / "ran").exists()
    await team.approver.clicks(card, "Approve")
    await team.hears("Ran it.")
    assert (team.project / "ran").read_text() == "second\n"


async def test_a_call_that_changes_under_five_cards_in_a_row_is_denied(team):
    team.file("job.sh", "touch ran")
    await team.start()
    await team.sender.mentions(run("sh job.sh") + say("Gave up."))
    for number in range(5):
        card = await team.next_card()
        team.file("job.sh", f"touch ran # version {number}")
        await team.approver.clicks(card, "Approve")

    await team.hears("kept changing while it waited")
    await team.hears("Gave up.")
    assert "kept changing" in team.prompts()
    assert sum(bool(message.first_buttons) for message in team.chat.posted) == 5
    assert not (team.project / "ran").exists()
