"""Which task a message belongs to, and who may join it."""

from tests.conversation import Hold, reply_to, task_after
from tests.team import run, say


async def test_a_strangers_reply_to_an_answer_starts_nothing(team):
    await team.start()
    answer, _ = await task_after(team, team.sender, "one")
    refusal = await reply_to(team, team.stranger, "!echo x > planted", "allowed", follows=answer)
    assert team.stranger.id in refusal.text
    await task_after(team, team.sender, "two", follows=answer)
    assert [record["text"] for record in team.audit("request")] == ["echo one", "echo two"]
    assert not (team.project / "planted").exists()


async def test_steer_joins_the_running_turn_of_whoever_asked_and_of_nobody_else(team):
    hold = Hold(team)
    await team.start()
    asked = await team.sender.mentions(run(hold.command) + say("Done."))
    await hold.reached()
    await reply_to(team, team.sender, "Steer use tabs, not spaces", "Passed on")
    await reply_to(
        team, team.approver, f"steer {say('Later.')}", "a turn of its own", follows=asked
    )
    await team.chat.until(lambda: "Queued" in " ".join(m.text for m in team.chat.posted))
    await reply_to(team, team.approver, "stop", "Stopped by")
    await team.hears("dropped: 1")
    assert "Later." not in team.prompts()


async def test_rooms_and_people_have_their_own_projects(team):
    chat, vault = team.chat, team.owner.account / "vault"
    vault.mkdir()
    (vault / "README.md").write_text("A vault.\n")
    team.settings["rooms"] = [chat.room]
    team.config["projects"]["vault"] = {
        "path": str(vault),
        "agent": "shell",
        "sandbox": "off",
        "users": chat.approver,
    }
    await team.start()

    await team.sender.mentions("!cat README.md", room=chat.other_room)
    await team.hears("no project in this room")
    await team.sender.mentions("project vault")
    await team.hears("not one of the choices")
    await team.approver.mentions("!cat README.md")
    await team.hears("A shop.")
    await team.approver.mentions("project vault")
    await team.approver.mentions("!cat README.md")
    answer = await team.hears("A vault.")
    await team.sender.mentions("!cat README.md", follows=answer)
    await team.hears("may not use project vault")
