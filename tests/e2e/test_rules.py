"""The owner's levels, where they need the sandbox or a real agent."""

from tests.team import say, tool


async def test_trusted_runs_the_projects_code_unasked_and_asks_before_a_delete(team):
    team.settings["level"] = "trusted"
    team.file("Makefile", "check:\n\t@true\n")
    await team.start()
    for command in ("make check", "cat ~/.ssh/id_ed25519", "rm README.md"):
        await team.sender.mentions(f"!{command}")
    assert "rm README.md" in (await team.next_card()).text
    assert [call["verdict"] for call in team.audit("call")] == ["allow", "deny", "ask"]


async def test_at_trusted_a_task_tidies_up_after_itself(team):
    team.settings["level"] = "trusted"
    await team.start()
    made = "mkdir out && touch out/a b && mv README.md moved && python3 -c 'print(6 * 7)' > /tmp/n"
    await team.sender.writes(f"!{made} && cat /tmp/n")
    await team.hears("42")
    await team.sender.writes("!rm -r out b && echo tidied$?")
    await team.hears("tidied0")
    assert [path.name for path in team.project.iterdir()] == ["moved"]
    team.file("b")  # the owner's, this time
    for name in ("moved", "b"):
        await team.sender.writes(f"!rm {name}")
        await team.approver.clicks(await team.next_card(), "Deny")
        await team.hears("denied it")


async def test_an_edit_that_needs_a_card_shows_its_diff(team):
    team.settings["level"] = "read-only"
    await team.with_claude().start()
    readme = team.project / "README.md"
    edit = tool("Edit", file_path=str(readme), old_string="A shop.", new_string="A bakery.")
    await team.sender.mentions(tool("Read", file_path=str(readme)) + edit + say("Renamed."))
    card = await team.next_card()
    assert "-A shop.\n+A bakery." in card.text
    await team.approver.clicks(card, "Approve")
    await team.hears("Renamed.")
    assert readme.read_text() == "A bakery.\n"
