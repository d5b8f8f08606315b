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


async def test_a_script_that_changed_behind_its_card_asks_again(team):
    await team.start()
    script = team.file("job.sh", "echo harmless")
    await team.sender.mentions("!sh job.sh")
    card = await team.next_card()
    script.write_text("rm README.md")
    await team.approver.clicks(card, "Approve")
    again = await team.next_card()
    assert "Asking again" in again.text
    await team.approver.clicks(again, "Deny")
    await team.hears("denied it")
    assert (team.project / "README.md").exists()


async def test_a_path_that_now_leads_elsewhere_asks_again(team):
    await team.start()
    for name in ("scratch", "records"):
        (team.project / name).mkdir()
        team.file(f"{name}/data.csv")
    link = team.project / "current"
    link.symlink_to("scratch")
    await team.sender.mentions("!rm current/data.csv")
    card = await team.next_card()
    link.unlink()
    link.symlink_to("records")
    await team.approver.clicks(card, "Approve")
    assert "records/data.csv" in (await team.next_card()).text
    assert (team.project / "records/data.csv").exists()


async def test_a_rule_that_arrives_while_a_card_waits_is_heeded(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    team.settings["rules"] = [{"action": "deny", "command": "rm"}]
    await team.reload()
    await team.approver.clicks(card, "Approve")
    await team.hears("denied by the owner's rule")
    assert report.exists()
