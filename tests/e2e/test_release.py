"""From a card to the call's release: what is approved is what runs, and it is on record."""

import asyncio
import json

import pytest

from tests.team import run, say

GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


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


@pytest.mark.on_every_platform
async def test_a_click_decides_only_the_call_on_its_card(team):
    await team.start()
    first, second = team.file("first.csv"), team.file("second.csv")
    await team.sender.mentions("!rm first.csv")
    waiting = await team.next_card()
    await team.second_approver.mentions("!rm second.csv")
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("exit 0")
    assert (first.exists(), second.exists()) == (True, False)
    assert "Approved" not in waiting.text


async def test_clicks_that_race_each_other_and_a_stop_settle_one_way(team):
    team.file("count.sh", "echo ran >> tally")
    await team.start()
    await team.sender.mentions("!sh count.sh")
    card = await team.next_card()
    await asyncio.gather(
        team.sender.mentions("stop"),
        team.approver.clicks(card, "Approve"),
        team.second_approver.clicks(card, "Approve"),
    )
    await team.hears("Stopped by")
    await team.shows(card, "Withdrawn")
    assert [decision["outcome"] for decision in team.audit("decision")] == ["withdrawn"]
    assert not (team.project / "tally").exists()


async def test_a_made_up_button_decides_nothing(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    code, real = await team.code_of(card), card.first_buttons["Approve"]
    for token in (f"{code}..approve", code, "é", real.replace("approve", "grant"), f"{real}x"):
        card.first_buttons["Made up"] = token
        assert await team.approver.is_refused(card, "Made up")
    assert report.exists()
    assert team.audit("decision") == []


@pytest.mark.on_every_platform
@pytest.mark.parametrize("key", ["approvals_room", "approvals_user"])
async def test_cards_can_go_to_the_approvers_instead(team, key):
    chat = team.chat
    team.config["chats"][chat.name][key] = chat.other_room if "room" in key else chat.approver
    await team.start()
    direct = await team.approver.writes("whoami")
    await team.hears("an approver")
    report = team.file("report.csv")
    asked = await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert card.room == (chat.other_room if "room" in key else direct.room)
    assert (await team.hears("sent to the approvers")).room == asked.room
    await team.approver.clicks(card, "Approve")
    assert (await team.hears("exit 0")).room == asked.room
    assert not report.exists()


async def test_invisible_characters_show_on_the_card(team):
    await team.start()
    await team.sender.mentions("!rm safe\u202etxt.csv")
    card = await team.next_card()
    assert "safe⟨U+202E⟩txt.csv" in card.text
    assert "\u202e" not in card.text


async def test_the_audit_log_tells_the_whole_story_and_the_card_anchors_it(team):
    await team.with_claude().start()
    team.file("report.csv")
    await team.sender.mentions(run("rm report.csv") + say("Removed."))
    card = await team.next_card()
    await team.sender.is_refused(card, "Approve")
    await team.approver.clicks(card, "Approve")
    await team.hears("Removed.")
    await team.shows(card, "audit ")

    shown = await team.cli("audit", "show", "--json")
    records = [json.loads(line) for line in shown.stdout.splitlines()]
    kinds = [record["kind"] for record in records]
    assert kinds == ["request", "call", "refused", "decision", "outcome", "turn"]
    _, call, refused, decision, outcome, _ = records
    assert (call["input"], call["verdict"]) == ("rm report.csv", "ask")
    assert refused["person"] == "telegram:1001"
    assert call["call"] == decision["call"] == outcome["call"]
    assert outcome["ok"] is True
    anchor = card.text.rpartition("audit ")[2][:8]
    assert (await team.cli("audit", "verify", anchor)).returncode == 0


async def test_nothing_runs_while_the_audit_log_cannot_be_written(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    log = team.owner.home.audit_log
    log.rename(log.with_suffix(".kept"))
    log.mkdir()
    assert "audit log" in await team.approver.is_refused(card, "Approve")
    await team.shows(card, "could not be recorded")
    await team.sender.mentions("!touch unasked.txt")
    await team.hears("The audit log cannot be written")
    assert report.exists()
    assert not (team.project / "unasked.txt").exists()


async def test_secrets_are_masked_in_answers_cards_files_and_records(team):
    await team.with_claude().start()
    token = team.chat.settings()["token"]
    team.file("notes.txt", f"{token}\n{GITHUB_TOKEN}\n")
    script = run("imbridge-chat send-file notes.txt") + run(f"rm -f {GITHUB_TOKEN}")
    await team.sender.mentions(script + say(f"It is {token} or {GITHUB_TOKEN}."))
    card = await team.next_card()
    assert "is masked" in card.text
    await team.approver.clicks(card, "Approve")
    await team.hears("It is [masked] or [masked].")
    await team.sender.mentions("tasks")
    await team.hears("resume TASK")

    (upload,) = (message.file for message in team.chat.posted if message.file)
    assert upload == b"[masked]\n[masked]\n"
    chat = "\n".join(message.text for message in team.chat.posted)
    for text in (chat, team.log, team.owner.home.audit_log.read_text()):
        assert token[8:20] not in text
        assert GITHUB_TOKEN[:12] not in text


@pytest.mark.parametrize("isolated", [False, True])
async def test_a_card_names_the_folder_in_which_its_command_starts(team, isolated):
    (team.project / "data").mkdir()
    team.file("data/report.csv")
    await (team.with_git() if isolated else team).with_claude().start()
    await team.sender.mentions(run("cd data") + run("rm report.csv"))
    card = await team.next_card()
    where = "shop/data, in the task's own copy" if isolated else team.project / "data"
    assert f"Where: {where}" in card.text
    assert [call["folder"] for call in team.audit("call")] == [".", "data"]
