"""What someone can still do once they are removed."""

import tomlkit


async def test_a_removed_approver_decides_nothing_and_gets_no_more_cards(team):
    team.config["chats"][team.chat.name]["approvals_user"] = team.approver.id
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert (await team.cli("users", "remove", "memory:U1002")).returncode == 0
    assert "not an approver" in await team.approver.is_refused(card, "Approve")
    assert report.exists()

    await team.sender.mentions("!rm README.md", room=team.chat.other_room)
    assert (await team.next_card()).room == team.chat.other_room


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
