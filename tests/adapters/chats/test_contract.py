"""What holds for every chat adapter, against its platform's stand-in."""

import logging
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import SecretStr

from approvals_cards import Button, Card, CardTooLarge, Fact
from imbridge.plugins import chat_plugin
from imbridge.ports.chat import (
    BadCredentials,
    ChatError,
    Draft,
    File,
    OutcomeUnknown,
    Refused,
    RetryAfter,
)
from imbridge.text.markdown import parse
from tests.fakes.platforms import PLATFORMS, fake_chat

PINGS = "@all @everyone @alice_smith @room <!channel> <!here> <@U01ABC> @ops:example.org"


@pytest.fixture(params=PLATFORMS)
async def fake(request):
    async with fake_chat(request.param) as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


def card(name="A", body="rm -r build"):
    return Card(
        title=f"Run command {name}?",
        body=body,
        syntax="sh",
        facts=(Fact("Asked by", "Sam"), Fact("Folder", "~/my_shop")),
        notes=("It deletes files.",),
        buttons=(Button("Approve", f"yes:{name}", "approve"), Button("Deny", f"no:{name}", "deny")),
        typed=f"Or type: approve {name}123",
    )


def decided(open_card):
    return replace(open_card, status="Approved by Ada.", buttons=(), typed="")


async def shown(fake, title):
    return await fake.until(
        lambda: next((m for m in fake.posted if title in m.text and len(m.buttons) >= 2), None)
    )


def legible(text):
    """Less the invisible characters with which a platform's renderer may disarm text."""
    return text.replace("\u2060", "").replace("\u200b", "")


def secrets(fake):
    settings = chat_plugin(fake.name).settings(**fake.settings())
    return {k: v.get_secret_value() for k, v in settings if isinstance(v, SecretStr)}


# Setting up


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_plugin_describes_its_set_up_without_loading_its_sdk(name):
    plugin = chat_plugin(name)
    assert plugin.guide
    required = [field for field in plugin.settings.model_fields.values() if field.is_required()]
    assert required
    assert all(field.description for field in required)

    script = f"import sys, adapters.chats.{name}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"aiohttp", "telegram", "slack_sdk", "slack_bolt", "dingtalk_stream", "nio"}
    assert heavy.isdisjoint(loaded)


async def test_a_bot_that_is_set_up_well_has_a_name_and_no_fatal_finding(fake, new_bot):
    await new_bot().chat.close()  # never opened
    chat = new_bot().chat
    assert await chat.open()
    assert [found for found in await chat.diagnose() if found.fatal and not found.ok] == []


async def test_a_wrong_credential_is_named_but_not_shown(fake, new_bot):
    for setting, value in secrets(fake).items():
        wrong = value[:-4] + "0bad"
        chat = new_bot(**{setting: wrong}).chat
        for _ in range(2):
            with pytest.raises(BadCredentials, match=setting) as raised:
                await chat.open()
            assert wrong not in "".join(traceback.format_exception(raised.value))


async def test_no_credential_reaches_a_log_an_error_or_the_store(fake, new_bot, caplog):
    caplog.set_level(logging.DEBUG)
    bot = await new_bot().start()
    await fake.direct(fake.sender, "", file=("a.txt", b"abc"))
    message = await fake.until(lambda: next((m for m in bot.core.messages if m.attachments), None))
    await bot.chat.download(message.attachments[0], 100)
    written = [repr(message), repr(bot.core.memory)]
    for fault in ("error", "drop", "refuse"):
        fake.fail(fault)
        try:
            await bot.send(message.ref.place, "hello")
        except ChatError as error:
            written += traceback.format_exception(error)
    assert len(written) > 2
    for secret in secrets(fake).values():
        assert secret not in caplog.text + "".join(written)


# Hearing


async def test_a_mention_arrives_as_typed_less_the_bots_name(fake, bot):
    text = "🎉 run `a && b` <now> 测试\n  in my_file.py"
    message = await bot.asked(text)
    assert (message.text, message.addressed) == (text, True)
    assert (message.sender.id, message.sender.doubt) == (fake.sender, None)
    assert (message.ref.place.room, message.ref.place.direct) == (fake.room, False)
    assert abs(message.sent_at - time.time()) < 120

    for typed in ("允许", "approve K7QX", "/stop"):
        assert (await bot.asked(typed, fake.approver)).text == typed
    assert (await bot.asked("me too", fake.stranger)).sender.id == fake.stranger
    assert (await bot.asked("there", room=fake.other_room)).ref.place.room == fake.other_room


async def test_quick_messages_all_arrive_and_a_repeat_keeps_its_key(fake, bot):
    for text in ("same", "same", "third"):
        await fake.mention(fake.sender, text)
    await bot.hears("third")
    await fake.redeliver()
    await bot.asked("last")
    await bot.hears("last")
    distinct = {message.key: message.text for message in bot.core.messages}
    assert list(distinct.values()) == ["same", "same", "third", "last"]


async def test_an_old_message_shows_its_age(bot):
    assert 3500 < time.time() - (await bot.asked(age=3600)).sent_at < 3700


async def test_a_message_that_could_not_be_stored_comes_again(fake, bot):
    bot.core.failures = 1
    await fake.mention(fake.sender, "do not lose me")
    await bot.hears("do not lose me")
    assert bot.core.failures == 0


async def test_events_flow_again_after_a_cut(fake, bot):
    before = fake.connections
    await fake.cut()
    await fake.until(lambda: fake.connections > before)
    assert (await bot.asked("still there?")).text == "still there?"


async def test_the_bot_does_not_hear_itself(fake, bot):
    message = await bot.asked("first")
    await bot.send(message.ref.place, "an answer")
    await bot.asked("second")
    assert {message.text for message in bot.core.messages} == {"first", "second"}


# Answering


async def test_an_answer_goes_to_where_the_question_was_asked(fake, bot):
    question = await bot.asked()
    await bot.chat.mark_seen(question.ref)
    await bot.send(question.ref.place, "in the group", reply_to=question.ref.id)
    assert (await fake.message("in the group")).room == fake.room

    sent = await fake.direct(fake.sender, "psst")
    question = await bot.hears("psst")
    assert question.addressed
    assert question.ref.place.direct
    await bot.send(question.ref.place, "in private")
    assert (await fake.message("in private")).room == sent.room
    assert len(fake.posted) == 2


async def test_the_bot_can_write_to_an_approver_directly(fake, bot):
    sent = await fake.direct(fake.approver, "hello")
    await bot.hears("hello")
    place = await bot.chat.direct_place(fake.approver)
    assert place.direct
    await bot.send(place, "for you")
    assert (await fake.message("for you")).room == sent.room


async def test_markdown_is_shown_and_its_markers_are_not(fake, bot):
    place = (await bot.asked()).ref.place
    await bot.send(
        place,
        "## Result\n\n**done** with my_file.py, see [the docs](https://example.org/a_b)\n\n"
        "请先**备份**再继续，**备份。**再看 `a*b*c`\n\n- one\n- two\n\n"
        "```py\nif a < b && c:\n    go('**x**')\n```\n\n| k | 值 |\n|---|---|\n| key | 中文 |",
    )
    message = await fake.message("Result")
    text = legible(message.text)
    for piece in (
        "done with my_file.py",
        "请先备份再继续，备份。再看",
        "a*b*c",
        "if a < b && c:",
        "go('**x**')",
        "two",
        "中文",
    ):
        assert piece in text
    assert "##" not in text
    assert "```" not in text
    assert "https://example.org/a_b" in message.links or "https://example.org/a_b" in text
    assert not message.unfurls


async def test_an_agents_text_pings_nobody_and_offers_no_action(fake, bot):
    place = (await bot.asked()).ref.place
    await bot.send(
        place,
        f"{PINGS} @**bold_name** [@label_name](https://example.org)\n\n```\n{PINGS}\n```\n\n"
        "[tap](tg://user?id=1) [tap](dtmd://dingtalkclient/sendMessage?content=approve) "
        "[tap](slack://open) ![chart](https://example.org/leak.png) the end",
    )
    await fake.message("the end")
    assert "<!channel>" in legible(fake.posted[0].text)
    for message in fake.posted:
        assert (message.pings, message.unfurls, message.buttons) == ([], False, {})
        assert all(link.startswith(("http://", "https://")) for link in message.links)


async def test_a_long_answer_arrives_whole_and_in_order(fake, bot):
    place = (await bot.asked()).ref.place
    lines = [f"line{n:04} <&> 中文 🎉 {'x' * 40}" for n in range(700)]
    await bot.send(place, "Start\n\n```\n" + "\n".join(lines) + "\n```\n\nThe end")
    await fake.message("The end")
    assert len(fake.posted) > 1
    received = [line for m in fake.posted for line in legible(m.text).splitlines()]
    assert [line.strip() for line in received if "line" in line] == lines


async def test_progress_is_revised_in_place(fake, bot):
    place = (await bot.asked()).ref.place
    ref, *_ = await bot.send(place, Draft(parse("Reading files")))
    await fake.message("Reading files")
    for _ in range(2):
        await bot.chat.revise(ref, bot.chat.render(Draft(parse(f"Running tests {PINGS}")))[0])
    message = await fake.message("Running tests")
    assert fake.posted == [message]
    assert "Reading files" not in message.text
    assert message.pings == []


@pytest.mark.parametrize(
    ("fault", "error"), [("throttle", RetryAfter), ("error", OutcomeUnknown), ("refuse", Refused)]
)
async def test_a_failed_post_says_whether_to_try_again(fake, bot, fault, error):
    await fake.direct(fake.sender, "hello")
    place = (await bot.hears("hello")).ref.place
    [part] = bot.chat.render(parse("the answer"))
    fake.fail(fault, times=1 if error is not Refused else 3)
    with pytest.raises(error) as raised:
        await bot.chat.post(place, part, key="answer")
    assert fake.posted == []
    if error is RetryAfter:
        assert 0 < raised.value.seconds <= 60
    if error is OutcomeUnknown:
        await bot.chat.post(place, part, key="answer")
        assert fake.posted == [await fake.message("the answer")]


async def test_a_post_whose_reply_is_lost_is_not_repeated_unasked(fake, bot):
    place = (await bot.asked()).ref.place
    fake.fail("drop")
    with suppress(OutcomeUnknown):  # where posts are idempotent, the client may ask again instead
        await bot.send(place, "the answer")
    await bot.send(place, "the next")
    await fake.message("the next")
    assert [message.text.strip() for message in fake.posted] == ["the answer", "the next"]


# Cards


async def test_a_card_shows_everything_verbatim_and_pings_nobody(fake, bot):
    command = f"echo '{PINGS}' *a* _b_ `c` ``` &amp; <b> [x](y) {'a' * 200} && git push --force"
    request = replace(card(body=command), facts=(Fact("Asked by", f"*Sam* {PINGS}"),))
    await bot.send((await bot.asked()).ref.place, request)
    message = await shown(fake, "Run command A?")
    for piece in (command, "Asked by", "*Sam*", "It deletes files."):
        assert piece in legible(message.text)
    await fake.until(lambda: any("approve A123" in m.text for m in fake.posted))
    assert {"Approve", "Deny"} <= set(message.buttons)
    assert [ping for message in fake.posted for ping in message.pings] == []


async def test_a_click_names_its_own_card_and_who_clicked(fake, bot):
    place = (await bot.asked()).ref.place
    for name in "AB":
        await bot.send(place, card(name))
    a, b = await shown(fake, "command A?"), await shown(fake, "command B?")
    bot.core.notice = "You are not an approver."

    def clicks():
        return [(c.sender.id, c.token) for c in {c.key: c for c in bot.core.clicks}.values()]

    await fake.click(fake.stranger, b, "Approve")
    await fake.until(clicks)
    if bot.chat.abilities.private_notices:
        await fake.until(lambda: (fake.stranger, "You are not an approver.") in fake.notices)
    await fake.redeliver()
    await fake.click(fake.approver, a, "Deny")
    await fake.until(lambda: len(clicks()) > 1)
    assert clicks() == [(fake.stranger, "yes:B"), (fake.approver, "no:A")]
    assert bot.core.clicks[-1].sender.doubt is None


async def test_the_largest_card_can_still_show_its_decision(fake, bot):
    def renders(lines):
        try:
            return bot.chat.render(card(body='a <&> 中文 "🎉"\n' * lines + "the end"))
        except CardTooLarge:
            return None

    fitting, too_many = 1, 20_000
    assert not renders(too_many)
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        fitting, too_many = (middle, too_many) if renders(middle) else (fitting, middle)
    largest = card(body='a <&> 中文 "🎉"\n' * fitting + "the end")

    ref, *_ = await bot.send((await bot.asked()).ref.place, largest)
    message = await shown(fake, "the end")
    for _ in range(2):
        await bot.chat.revise(ref, bot.chat.render(decided(largest))[0])
    await fake.until(lambda: "Approved by Ada." in message.text and not message.buttons)
    assert message.text.count("中文") == fitting


# Files


@pytest.mark.parametrize("name", ["notes 笔记.txt", "screen.png"])
async def test_a_file_reaches_the_core_within_its_limit(fake, bot, name):
    content = bytes(range(256)) * 400
    await fake.direct(fake.sender, "", file=(name, content))
    message = await fake.until(lambda: next((m for m in bot.core.messages if m.attachments), None))
    [attachment] = message.attachments
    assert attachment.name == name or name.endswith(".png")  # a picture may lose its name
    assert await bot.chat.download(attachment, len(content)) == content
    for claimed in (attachment.size, None, 1):
        with pytest.raises(Refused):
            await bot.chat.download(replace(attachment, size=claimed), len(content) - 1)


async def test_a_file_is_sent_to_where_it_was_asked_for(fake, bot):
    place = (await bot.asked()).ref.place
    await bot.chat.upload(place, File("结果 report.txt", b"\x00all of it\xff"), key="file")
    message = await fake.until(lambda: next((m for m in fake.posted if m.file), None))
    assert (message.room, message.file) == (fake.room, b"\x00all of it\xff")
    assert "结果 report" in message.text
