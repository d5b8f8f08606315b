"""Mention, real Claude Code, card, click: on every platform, judged by what happens on disk."""

import pytest

from tests.team import run, say, task_of, tool

pytestmark = pytest.mark.on_every_platform


@pytest.mark.on_every_platform(always=True)
async def test_only_an_approvers_click_releases_a_call_and_only_once(team):
    await team.with_claude().start()
    team.file("count.sh", "echo ran >> tally")
    tally = team.project / "tally"
    asked = await team.sender.mentions(run("sh count.sh") + say("Counted it."))
    card = await team.next_card()
    assert "sh count.sh" in card.text
    await team.chat.until(lambda: asked.id in team.chat.seen)
    for fact in (team.sender.id, str(team.project), "runs project code", "15 min"):
        assert fact in card.text

    assert "not an approver" in await team.stranger.is_refused(card, "Approve")
    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    assert not tally.exists()

    await team.approver.clicks(card, "Approve")
    await team.chat.redeliver()
    answer = await team.hears("Counted it.")
    assert answer.room == asked.room
    assert asked.id in (answer.thread, answer.reply_to) or team.chat.name == "dingtalk"
    assert task_of(answer) == team.task_behind(card)
    await team.shows(card, "Approved by")
    await team.chat.until(lambda: not card.buttons)

    assert "already decided" in await team.second_approver.is_refused(card, "Approve")
    assert tally.read_text() == "ran\n"
    (decision,) = team.audit("decision")
    assert decision["by"] == [f"{team.chat.name}:{team.approver.id}"]
    assert decision["hash"][:8] in card.text
    assert team.sender.id in team.prompts()


async def test_a_denial_reaches_the_agent_and_its_old_card_approves_nothing(team):
    await team.with_claude().start()
    first, second = team.file("first.csv"), team.file("second.csv")
    await team.sender.mentions(run("rm first.csv") + run("rm second.csv") + say("Gave up."))
    old = await team.next_card()
    await team.approver.mentions(f"deny {await team.code_of(old)} finance still needs it")
    new = await team.next_card()
    assert "finance still needs it" in team.prompts()

    assert "already decided" in await team.approver.is_refused(old, "Approve")
    await team.approver.clicks(new, "Deny")
    await team.hears("Gave up.")
    assert first.exists()
    assert second.exists()
    await team.shows(old, "finance still needs it")
    await team.shows(new, "Denied by")


async def test_reads_and_edits_run_unasked_and_a_follow_up_has_the_context(team):
    await team.with_claude().start()
    notes = team.project / "notes.txt"
    script = run("cat README.md") + tool("Write", file_path=str(notes), content="hello")
    asked = await team.sender.mentions(script + say("Noted."))
    answer = await team.hears("Noted.")
    assert "edited notes.txt" in answer.text
    assert notes.read_text() == "hello"
    assert "A shop." in team.prompts()
    assert not any(message.first_buttons for message in team.chat.posted)

    await team.stop()
    await team.start()
    await team.sender.mentions("RECALL{}", follows=asked)
    assert task_of(await team.hears("cat README.md")) == task_of(answer)


@pytest.mark.on_every_platform(always=True)
async def test_a_stranger_is_told_their_id_once_and_never_reaches_the_agent(team):
    await team.with_claude().start()
    for _ in range(3):
        await team.stranger.mentions(say("stranger's words"))
    await team.sender.mentions(say("Hello."))
    await team.chat.redeliver()
    await team.hears("Hello.")
    await team.sender.mentions("whoami")
    await team.hears("a sender")
    assert sum(team.stranger.id in message.text for message in team.chat.posted) == 1
    assert "stranger's words" not in team.prompts()
    assert len(team.audit("request")) == 1
    assert len(team.audit("refused")) == 3


async def test_a_long_command_can_be_read_to_its_end(team):
    await team.start()
    report = team.file("report.csv")
    # Blanks would go unnoticed if they were cut; numbered words do not.
    words = [f"w{number}" for number in range(1500)]
    await team.sender.mentions(f"!echo {' '.join(words)} > /dev/null; rm report.csv")
    card = await team.next_card()
    before = team.chat.posted[: team.chat.posted.index(card) + 1]
    shown = " ".join(m.file.decode() if m.file else m.text for m in before).split()
    assert {*words, "rm", "report.csv"} <= set(shown)
    await team.approver.clicks(card, "Approve")
    await team.hears("exit 0")
    await team.chat.until(lambda: not card.buttons)
    assert not report.exists()
