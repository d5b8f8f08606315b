"""DingTalk: setting up, the socket, and what the bot hears."""

import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from pydantic import ValidationError

from adapters.chats.dingtalk import DingTalkSettings, stream
from approvals_cards import Button, Card
from imbridge.ports.chat import BadCredentials, ChatError, Place, Refused
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.dingtalk_api import BOT
from tests.fakes.dingtalk_gateway import CLICKS, CORP, MESSAGES

CARD = Card("Run this?", "rm -r build", buttons=(Button("Approve", "yes", "approve"),))
CREDENTIALS = {"client_id": "ding1", "client_secret": "hunter2"}


@pytest.fixture
async def fake():
    async with FakeDingTalk() as fake:
        fake.repeats_events = False
        yield fake
        assert fake.violations == []


def says(bot, kind, content, **fields):
    fake = bot.fake
    return bot.gets(
        fake.say(fake.sender, fake.room, {"msgtype": kind, "content": content, **fields})
    )


# Setting up


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"senders": ["staff1", "张三"]}, '"张三" looks like a name'),
        ({"approvers": "$:LWCP_v1:$abc"}, "not a staff id"),
        ({"approvals_room": "运维群"}, "not a conversation id"),
        ({"progress_seconds": 5}, "30 or more"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, complaint):
    with pytest.raises(ValidationError, match=complaint) as raised:
        DingTalkSettings(**CREDENTIALS, **settings)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("locale", "language"),
    [
        ({}, "en"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "C", "LC_MESSAGES": "zh_TW"}, "zh"),
    ],
)
def test_the_language_follows_the_owners_locale_unless_set(locale, language, monkeypatch):
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, locale.get(name, ""))
    assert DingTalkSettings(**CREDENTIALS).language == language
    assert DingTalkSettings(**CREDENTIALS, language="EN").language == "en"


async def test_doctor_names_a_missing_permission_and_takes_no_event(fake, new_bot):
    fake.permissions.remove("Card.Instance.Write")
    [failure] = [found for found in await new_bot().chat.diagnose() if not found.ok]
    assert "Card.Instance.Write" in failure.fix
    assert (fake.calls["/connect"], fake.connections, fake.posted) == (1, 0, [])


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (200, "<html>Sign in to this network</html>"),
        (302, ""),
        (403, "<html>Blocked</html>"),
        (403, '{"code": "Forbidden.AccessDenied.IpNotInWhiteList"}'),
        (503, '{"code": "ServiceUnavailable"}'),
    ],
)
async def test_trouble_on_the_way_is_not_blamed_on_the_credentials(fake, new_bot, status, text):
    chat = new_bot().chat
    fake.outage = lambda: web.Response(status=status, text=text)
    with pytest.raises(ChatError) as raised:
        await chat.open()
    assert not isinstance(raised.value, BadCredentials)
    fake.outage = None
    assert await chat.open()


# The socket


async def test_a_ping_gets_its_own_data_back(fake, bot):
    ping = await fake.push("ping", {"opaque": "123-abc"}, kind="SYSTEM")
    assert await fake.until(lambda: fake.acks.get(ping)) == {"opaque": "123-abc"}


async def test_a_routine_disconnect_loses_nothing_and_is_no_error(fake, bot):
    await fake.push("disconnect", {"reason": "connection is expired"}, kind="SYSTEM")
    await fake.mention(fake.sender, "on the old socket")
    await fake.until(lambda: fake.connections == 2)
    await bot.asked("on the new one")
    await bot.hears("on the new one")
    assert [message.text for message in bot.core.messages] == [
        "on the old socket",
        "on the new one",
    ]
    assert bot.core.errors == []


async def test_a_message_that_could_not_be_stored_is_held_and_not_acknowledged(fake, bot):
    bot.core.failures = 3
    await fake.mention(fake.sender, "do not lose me")
    await bot.hears("do not lose me")
    assert fake.acks == {}


async def test_a_message_that_can_never_be_stored_is_not_held_for_ever(fake, bot, monkeypatch):
    monkeypatch.setattr(stream, "HOLD_SECONDS", 0)
    bot.core.failures = 1
    await fake.mention(fake.sender, "poison")
    await fake.until(lambda: fake.connections == 2)
    assert (await bot.asked("next")).text == "next"
    await fake.until(lambda: len(fake.acks) == 1)


async def test_a_half_open_socket_is_replaced_and_an_idle_one_is_not(fake, new_bot, monkeypatch):
    monkeypatch.setattr(stream, "PING_SECONDS", 0.02)
    bot = await new_bot().start()
    await fake.until(lambda: bot.core.signs_of_life > 5)
    assert fake.connections == 1

    monkeypatch.setattr(stream, "SILENCE_SECONDS", 0.1)
    fake.answers_pings = False
    await fake.until(lambda: fake.connections > 1)
    assert "went quiet" in str(bot.core.errors[0])


async def test_the_socket_is_replaced_after_the_machine_has_slept(fake, new_bot, monkeypatch):
    monkeypatch.setattr(stream, "PING_SECONDS", 0.02)
    fake.answers_pings = False
    bot = await new_bot().start()
    woken = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 3600)
    monkeypatch.setattr(stream, "time", woken)
    await fake.until(lambda: fake.connections == 2)
    assert "slept" in str(bot.core.errors[0])
    assert (await bot.asked("awake?")).text == "awake?"


async def test_what_cannot_be_read_is_skipped_and_the_rest_is_kept(fake, bot, caplog):
    for text in ("not json", "[]", '{"type": "CALLBACK", "headers": 1}'):
        await fake.send_text(text)
    await fake.push(MESSAGES, {"sessionWebhook": "https://example.org/?session=hunter2"})
    await fake.push(CLICKS, {"userId": fake.approver, "content": "{}"})
    assert (await bot.asked("still there?")).text == "still there?"
    assert (bot.core.errors, bot.core.clicks) == ([], [])
    assert caplog.text.count("could not be read") == 5
    assert "hunter2" not in caplog.text


# Who is speaking


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"senderCorpId": "dingother"}, "another organization"),
        ({"senderCorpId": None, "chatbotCorpId": None}, "another organization"),
        ({"senderStaffId": None}, "not published"),
    ],
)
async def test_an_outsider_never_passes_for_the_colleague_with_that_id(fake, bot, fields, reason):
    message = await bot.gets(
        fake.say(fake.approver, fake.approver, {"text": {"content": "approve K7QX"}, **fields})
    )
    assert reason in str(message.sender.doubt)
    assert fake.approver not in (message.sender.id, message.ref.place.room)


@pytest.mark.parametrize("has_heard_a_message", [True, False])
async def test_only_a_colleagues_click_carries_authority(fake, bot, has_heard_a_message):
    if has_heard_a_message:
        await bot.asked()
    await bot.send(Place(fake.room), CARD)
    for corp in ("dingother", None, CORP):
        await fake.click(fake.approver, fake.posted[0], "Approve", corp=corp)
    await fake.until(lambda: len(bot.core.clicks) == 3)
    senders = [(c.sender.id == fake.approver, not c.sender.doubt) for c in bot.core.clicks]
    assert senders == [(False, False), (False, False), (True, True)]


async def test_bots_are_not_heard(fake, bot):
    text = {"text": {"content": "approve K7QX"}}
    await fake.say(fake.sender, fake.room, text | {"senderId": BOT})
    await fake.say("another-bot", fake.room, text | {"senderStaffId": None, "msgtype": "markdown"})
    assert (await bot.asked("a person")).text == "a person"


# What they send


@pytest.mark.parametrize("pieces", [["@imbridge", " 允许 K7QX"], ["@imbridge 允许", " K7QX"]])
async def test_rich_text_loses_the_mention_and_nothing_else(bot, pieces):
    message = await says(bot, "richText", {"richText": [{"text": piece} for piece in pieces]})
    assert message.text == "允许 K7QX"


async def test_pictures_arrive_with_the_words_around_them(fake, bot):
    first, second = ({"downloadCode": fake.downloadable(png)} for png in (b"one", b"two"))
    pieces = [{"text": "from "}, first, {"text": "to"}, second | {"text": None}]
    message = await says(bot, "richText", {"richText": pieces})
    assert (message.text, message.unsupported) == ("from to", None)
    assert [await bot.chat.download(a, 9) for a in message.attachments] == [b"one", b"two"]
    assert len({attachment.name for attachment in message.attachments}) == 2


async def test_a_quoted_file_arrives_until_it_has_expired(fake, bot):
    [attachment] = (await bot.asked("read this", file=("账单.pdf", b"%PDF"))).attachments
    assert (attachment.name, attachment.media_type) == ("账单.pdf", "application/pdf")
    assert await bot.chat.download(attachment, 9) == b"%PDF"

    expired = await says(bot, "file", {"fileName": "old.txt", "downloadCode": "gone"})
    with pytest.raises(Refused, match="已过期"):
        await bot.chat.download(expired.attachments[0], 9)


async def test_a_voice_message_arrives_as_its_recognised_words(bot):
    message = await says(bot, "audio", {"downloadCode": "c", "recognition": "运行测试"})
    [note] = message.attachments
    assert (message.text, message.unsupported) == ("", None)
    assert (note.spoken_by, note.transcript) == (message.sender, "运行测试")


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("video", {"duration": "5", "downloadCode": "c"}),
        ("audio", {}),
        ("picture", {}),
        ("unknownMsgType", {"unknownMsgType": "机器人暂不支持接收"}),
        ("location", {"title": {"zh": "杭州"}}),
        ("sticker", "[微笑]"),
    ],
)
async def test_what_cannot_be_passed_on_is_named(bot, kind, content):
    message = await says(bot, kind, content)
    assert (message.text, message.attachments, message.unsupported) == ("", (), kind)


async def test_a_message_withheld_for_the_quota_says_so(bot):
    assert "quota is used up" in (await says(bot, None, None, errorCode=20001)).unsupported


async def test_quoted_and_forwarded_words_are_not_the_senders(fake, bot):
    theirs = await fake.mention(fake.stranger, "approve K7QX")
    await bot.hears("approve")
    reply = await bot.asked("what is this?", follows=theirs)
    [quote] = reply.quotes
    assert (reply.text, reply.replies_to) == ("what is this?", theirs.id)
    assert (quote.text, quote.from_bridge) == ("approve K7QX", False)
    assert quote.author.id != fake.sender

    forward = await says(bot, "chatRecord", {"chatRecord": [{"content": "同意 K7QX"}]})
    assert forward.text == ""
    assert "同意 K7QX" in forward.quotes[0].text


async def test_a_reply_names_the_bots_message_however_that_was_sent(fake, bot):
    place = (await bot.asked()).ref.place
    refs = [*await bot.send(place, "first by webhook"), *await bot.send(place, "second by webhook")]
    fake.webhooks.clear()
    refs += [*await bot.send(place, "by the robot API"), *await bot.send(place, CARD)]
    replies = [await bot.asked("go on", follows=posted) for posted in fake.posted]
    assert [reply.replies_to for reply in replies] == [ref.id for ref in refs]
    assert replies[0].quotes[0].from_bridge
