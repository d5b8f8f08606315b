"""Cards on each platform: where they go, and what they show."""

from urllib.parse import unquote

import pytest

from tests.fakes.dingtalk_gateway import Answer
from tests.team import eventually, run, say, tool

GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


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
    assert card.pings == ([chat.approver, chat.second_approver] if "room" in key else [])
    assert "Request in task" in card.text
    links = [unquote(link).replace(".", "") for link in card.links]
    has_links = chat.name not in ("dingtalk", "feishu")
    assert any(asked.id.replace(".", "") in link for link in links) == has_links
    await team.approver.clicks(card, "Approve")
    assert (await team.hears("exit 0")).room == asked.room
    assert not report.exists()


@pytest.mark.on_every_platform
async def test_a_card_is_short_calls_its_approvers_and_can_be_tried_again(team):
    chat = team.chat
    team.config["approvals"]["timeout_seconds"] = 6
    await team.with_git().with_claude().start()
    await team.sender.mentions(tool("Bash", command="npm test", description="Run the tests"))
    card = await team.next_card()
    code = await team.code_of(card)
    heading, call, description, footer, *rest = filter(None, card.text.split("\n"))
    assert heading.endswith("Approval: runs project code · shop")
    assert (call, description) == ("npm test", "Agent says: “Run the tests”")
    assert footer.startswith("Asked by")
    assert footer.endswith(f" · 1 min · approve {code}")
    assert len(rest) == (chat.name == "matrix")  # what its reactions mean
    assert card.pings == [chat.approver, chat.second_approver]

    assert (await team.hears("is still waiting")).pings == [chat.approver, chat.second_approver]
    await team.shows(card, f"To try again, send: retry {code}")
    await team.approver.clicks(card, "Approve")
    await chat.until(
        lambda: "Nothing was changed. To try again" in str([chat.notices, chat.posted])
    )
    await team.approver.mentions(f"retry {code}", follows=card)
    await eventually(lambda: "The card began: npm test" in team.prompts())


@pytest.mark.on_every_platform
async def test_a_refused_card_goes_out_as_text_and_is_decided_by_typing(team):
    chat = team.chat
    await team.start()
    report = team.file("report.csv")
    if chat.name == "dingtalk":
        chat.refuses_cards = Answer(403, code="Forbidden.AccessDenied.ApiCountLimitForOrg")
    else:
        chat.fail("refuse")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert not card.buttons
    assert "rm report.csv" in card.text
    assert "could not be sent with buttons" in card.text
    assert card.pings == [chat.approver, chat.second_approver]
    await team.approver.mentions(f"approve {await team.code_of(card)}", follows=card)
    await chat.message("Approved by")
    await team.hears("exit 0")
    assert not report.exists()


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
    where = "shop/data" if isolated else team.project / "data"
    assert f" · {where}\n" in card.text
    assert [call["folder"] for call in team.audit("call")] == [".", "data"]


async def test_invisible_characters_show_on_the_card(team):
    await team.start()
    await team.sender.mentions("!rm safe\u202etxt.csv")
    card = await team.next_card()
    assert "safe⟨U+202E⟩txt.csv" in card.text
    assert "\u202e" not in card.text
