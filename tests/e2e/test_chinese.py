"""A chat that is set to Chinese reads no English, and can be steered in Chinese alone."""

import re

import pytest

from tests.fakes.platforms import fake_chat
from tests.team import run, say, tool

# An English sentence has two words in a row, or is one capitalised word.
ENGLISH = re.compile(r"\b[A-Za-z]{2,} [a-z]{2,}\b|\b[A-Z][a-z]+\b")
NAMES = re.compile(r"Bash|Write|rm \S+")


def english_in(team, text):
    """Apart from commands, paths, and the names of tools and people."""
    people = "|".join(re.escape(user.id) for user in (team.sender, team.approver))
    text = re.sub(rf"(?:\S+ )+\((?:{people})\)", "", text)
    return ENGLISH.findall(NAMES.sub("", text.replace(str(team.project), "")))


def full_width(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


@pytest.fixture
def team(team):
    team.config["chats"][team.chat.name]["language"] = "zh"
    return team


@pytest.mark.on_every_platform
async def test_a_card_its_decision_and_the_answer_are_in_chinese(team):
    await team.with_claude().start()
    report, notes = team.file("report.csv"), team.project / "notes.txt"
    script = run("rm report.csv") + tool("Write", file_path=str(notes), content="你好")
    await team.sender.mentions(script + say("删好了。"))
    card = await team.next_card()
    await team.code_of(card)
    assert all(fact in card.text for fact in ("审批", "删除", "发起人", "分钟"))
    await team.chat.until(lambda: {"同意", "拒绝"} <= set(card.buttons))
    seen = [card.text, *card.buttons]

    refusal = await team.sender.is_refused(card, "同意")
    assert "你不是审批人" in refusal
    await team.approver.clicks(card, "同意")
    answer = await team.hears("删好了。")
    await team.shows(card, "已同意")
    assert not report.exists()
    assert re.search(
        rf"任务 {team.task_behind(card)} · .*\d+ 秒 · .* · 修改了 notes.txt", answer.text
    )

    seen += (message.text for message in team.chat.posted)
    seen += (text for _, text in team.chat.notices)
    assert english_in(team, "\n".join(seen)) == []


@pytest.mark.on_every_platform
async def test_help_is_in_chinese_and_its_words_work_with_full_width_punctuation(team):
    await team.start()
    await team.approver.writes("帮助？")
    lines = (await team.hears("【停止】")).text.splitlines()
    assert all(re.search("[\u4e00-\u9fff]", line) for line in lines if line.strip())
    explanations = (re.sub("^[^\u4e00-\u9fff]*", "", line) for line in lines)
    assert english_in(team, "\n".join(explanations)) == []

    kept, removed = team.file("kept.csv"), team.file("removed.csv")
    await team.approver.writes("！rm kept.csv")
    card = await team.next_card()
    await team.approver.writes(f"拒绝：{await team.code_of(card)}，财务还要用。")
    await team.shows(card, "已拒绝：财务还要用")
    assert "财务还要用" in (await team.hears("命令未执行")).text

    await team.approver.writes("！rm removed.csv")
    card = await team.next_card()
    await team.approver.writes(f"同意\u3000{full_width(await team.code_of(card))}！")
    await team.hears("exit 0")
    assert not removed.exists()

    await team.approver.writes("！rm kept.csv")
    card = await team.next_card()
    await team.approver.writes("停止。")
    await team.hears("停止。")
    await team.shows(card, "已撤回")
    assert kept.exists()
    decisions = [decision["outcome"] for decision in team.audit("decision")]
    assert decisions == ["denied", "approved", "withdrawn"]


async def test_each_chat_has_its_own_language_and_a_reload_changes_it(team):
    async with fake_chat("slack") as slack:
        team.config["chats"]["slack"] = slack.settings()
        await team.start()
        await team.sender.writes("whoami")
        await slack.direct(slack.sender, "我是谁")
        await team.hears("角色是普通成员")
        await team.hears("a sender", slack)

        team.config["chats"]["slack"]["language"] = "zh"
        assert (await team.reload()).returncode == 0
        await slack.direct(slack.sender, "whoami")
        await team.hears("角色是普通成员", slack)
        await team.stop()


@pytest.mark.parametrize(
    ("platform", "locale", "role"),
    [
        ("dingtalk", {"LANG": "zh_CN.UTF-8"}, "普通成员"),
        ("dingtalk", {"LANG": "zh_CN.UTF-8", "LC_ALL": "C.UTF-8"}, "a sender"),
        ("telegram", {"LANG": "zh_CN.UTF-8"}, "a sender"),
    ],
)
async def test_only_dingtalk_takes_its_default_from_the_owners_locale(team, locale, role):
    del team.config["chats"][team.chat.name]["language"]
    team.owner.env |= locale
    await team.start()
    await team.sender.writes("whoami")
    assert role in (await team.hears(team.sender.id)).text
