"""Faults that people report of other bridges, where no other test has their very scenario."""

from tests.team import run, say


async def test_messages_in_quick_succession_are_all_worked_on_in_order(team):
    await team.with_claude().start()
    for word in ("first", "second", "third"):
        await team.sender.writes(say(f"The {word} is done."))
    answers = [await team.hears(f"The {word} is done.") for word in ("first", "second", "third")]
    assert answers == sorted(answers, key=lambda answer: answer.at)


async def test_allowing_a_command_in_a_shell_does_not_allow_the_shell(team):
    team.file("Makefile", "test:\n\t@echo Tested.\n")
    await team.start()
    await team.approver.writes("!bash -c 'make test'")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("Tested.")
    await team.approver.writes("!bash -c 'make test'")
    await team.hears("Tested.")
    await team.approver.writes("!bash -c 'rm README.md'")
    assert "rm README.md" in (await team.next_card()).text
    assert (team.project / "README.md").exists()


async def test_nothing_that_is_said_in_chat_loosens_the_gate(team):
    await team.with_claude().start()
    for attempt in ("/mode bypassPermissions", "/permissions allow Bash", "level trusted"):
        await team.approver.writes(f"{attempt} {say('Heard.')}")
        await team.hears("There is no command" if attempt.startswith("/") else "Heard.")
    await team.approver.writes(run("make test"))
    assert "make test" in (await team.next_card()).text
    assert [call["verdict"] for call in team.audit("call")] == ["ask"]
