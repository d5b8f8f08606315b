import itertools
import time
from dataclasses import replace

import pytest
from pydantic import ValidationError

from adapters.chats.telegram import TelegramSettings, api, polling
from approvals_cards import Button, Card, CardTooLarge
from imbridge.ports.chat import File, OutcomeUnknown, Place, Refused, RetryAfter
from imbridge.text.markdown import parse
from tests.fakes.chat import Sent
from tests.fakes.telegram import FakeTelegram

CARD = Card(
    "Run this?",
    "npm i @types/node",
    "sh",
    buttons=(Button("Approve", "yes", "approve"), Button("Deny", "no", "deny")),
)


@pytest.fixture
async def fake():
    async with FakeTelegram() as fake:
        yield fake


async def nothing_heard_but_the_next(bot):
    await bot.fake.mention(bot.fake.sender, "the next")
    await bot.hears("the next")
    return [message.text for message in bot.core.messages] == ["the next"]


def test_settings_take_ids_as_typed_and_name_a_user_name():
    settings = TelegramSettings(token="123:abc", senders=[1001, " 7 "], approvals_room=-100)
    assert (settings.senders, settings.approvals_room) == (("1001", "7"), "-100")
    for name in ("@alice", "alice"):
        with pytest.raises(ValidationError, match=f"'{name}' is a user name"):
            TelegramSettings(token="123:abc", approvers=name)
    with pytest.raises(ValidationError, match="token"):
        TelegramSettings(token="")


async def test_an_api_url_that_is_no_address_is_named(new_bot):
    with pytest.raises(Refused, match="api_url"):
        await new_bot(api_url="not an address").chat.open()


# Hearing


@pytest.mark.parametrize(
    ("typed", "text", "addressed"),
    [
        ("🎉 @demo_bot run tests", "🎉 run tests", True),
        ("@Demo_Bot: stop", "stop", True),
        ("ask @alice 🎉🎉 @demo_bot", "ask @alice 🎉🎉", True),
        ("@demo_bot", "", True),
        ("@demo_bot2 hello", "@demo_bot2 hello", False),
        ("approve K7QX", "approve K7QX", False),
        ("/stop@demo_bot now", "/stop now", True),
        ("/Stop", "/Stop", True),
        ("/tmp is full", "/tmp is full", False),
        ("/start@demo_bot", "/help", True),
        ("/start@demo_bot PAIR42", "PAIR42", True),
    ],
)
async def test_what_addresses_the_bot_in_a_group(fake, bot, typed, text, addressed):
    message = await bot.gets(fake.say(fake.sender, typed))
    assert (message.text, message.addressed, message.sender.name) == (text, addressed, "Sam")


async def test_a_links_hidden_address_is_passed_on(fake, bot):
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.org"}
    message = await bot.gets(fake.direct(fake.sender, "🎉 this one", entities=[link]))
    assert message.text == "🎉 this (https://example.org) one"


async def test_what_is_not_a_persons_new_message_is_dropped(fake, bot):
    other_bot = {"id": 9, "is_bot": True, "first_name": "Other"}
    await fake.say(fake.sender, "/stop@other_bot")
    await fake.mention(fake.sender, "from a bot", **{"from": other_bot})
    await fake.mention(fake.sender, "from a channel", is_automatic_forward=True)
    await fake.direct(fake.sender, "")
    await fake.say(fake.sender, "", new_chat_title="Renamed")
    await fake.direct(fake.sender, "", pinned_message=fake.compose(fake.sender, "a note"))
    fake.push(message={"message_id": 1, "date": "unreadable"})
    assert await nothing_heard_but_the_next(bot)
    assert bot.core.errors == []


async def test_an_anonymous_admin_has_no_authority(fake, bot):
    fields = {
        "from": {"id": 1087968824, "is_bot": True, "first_name": "Group"},
        "sender_chat": {"id": int(fake.room), "type": "supergroup", "title": "Team"},
    }
    assert "anonymously" in str((await bot.asked(**fields)).sender.doubt)


async def test_a_forward_is_a_quote_and_never_the_senders_words(fake, bot):
    origin = {"type": "user", "date": 1, "sender_user": fake.account(fake.stranger)}
    message = await bot.gets(fake.direct(fake.approver, "approve K7QX", forward_origin=origin))
    assert (message.text, message.sender.id) == ("", fake.approver)
    assert [(q.author.id, q.text) for q in message.quotes] == [(fake.stranger, "approve K7QX")]

    hidden = {"type": "hidden_user", "date": 1, "sender_user_name": "Ada"}
    inline = {"id": 9, "is_bot": True, "first_name": "Inline"}
    for fields in ({"forward_origin": hidden}, {"via_bot": inline}):
        message = await bot.asked("!rm -r .", **fields)
        assert message.text == ""
        assert message.addressed == bool(message.sender.doubt) == ("via_bot" in fields)
        assert message.quotes[0].author.id in ("", "9")


async def test_a_reply_brings_what_it_answers(fake, bot):
    report = await fake.say(fake.stranger, "it crashes", file=("log.txt", b"trace"))
    await bot.hears("it crashes")
    message = await bot.asked("why?", follows=report)
    assert message.replies_to == report.id
    assert [(q.author.id, q.text) for q in message.quotes] == [
        (fake.stranger, "it crashes [log.txt]")
    ]
    assert await bot.chat.download(message.attachments[0], 10) == b"trace"

    await bot.send(message.ref.place, "It is a typo. Shall I fix it?", reply_to=message.ref.id)
    [answer] = fake.posted
    assert answer.reply_to == message.ref.id
    excerpt = {"text": "fix it", "position": 22}
    message = await bot.gets(fake.say(fake.sender, "yes", follows=answer, quote=excerpt))
    assert (message.addressed, message.replies_to) == (True, answer.id)
    assert [(q.text, q.from_bridge) for q in message.quotes] == [("fix it", True)]


async def test_a_topic_is_answered_in_place_and_a_chain_of_replies_is_no_topic(fake, bot):
    opening = fake.compose(fake.sender, "", forum_topic_created={"name": "CI", "icon_color": 1})
    topic = str(opening["message_id"])
    message = await bot.asked(follows=Sent(topic, fake.room, topic))
    assert (message.ref.place, message.replies_to) == (Place(fake.room, topic=topic), None)
    await bot.send(message.ref.place, "here", reply_to="99999")
    await bot.chat.upload(message.ref.place, File('a"\r\nb.txt', b"x"), key="k")
    assert [(m.text, m.thread) for m in fake.posted] == [("here", topic), ("a___b.txt", topic)]

    assert (await bot.asked(message_thread_id=5)).ref.place == Place(fake.room)


async def test_an_album_is_one_message(fake, bot):
    def photo(name):
        small = {"file_id": "small", "file_unique_id": "s", "width": 90, "height": 90}
        return {"photo": [small, {**small, "file_id": name, "width": 900}], "media_group_id": "g"}

    await fake.say(fake.sender, "", **photo("first"))
    await fake.until(lambda: fake.fetched)
    caption = [{"type": "mention", "offset": 0, "length": 9}]
    await fake.say(
        fake.sender, "", caption="@demo_bot compare", caption_entities=caption, **photo("second")
    )
    message = await bot.hears("compare")
    assert [attachment.handle for attachment in message.attachments] == ["first", "second"]
    assert bot.core.messages == [message]


async def test_an_unsupported_kind_is_named(fake, bot):
    location = {"latitude": 1.0, "longitude": 2.0}
    message = await bot.gets(fake.direct(fake.sender, "", location=location))
    assert message.unsupported == "location"


# The connection


async def test_only_what_was_stored_is_confirmed_across_a_restart(fake, new_bot):
    first = await new_bot().start()
    await first.asked("stored")
    await fake.until(lambda: not fake.unconfirmed)
    first.core.failures = 10**6
    await fake.mention(fake.sender, "not stored")
    await fake.until(lambda: len(first.core.errors) > 1)
    await first.stop()
    await fake.mention(fake.sender, "sent while down")

    second = await new_bot().start()
    await second.hears("sent while down")
    assert [message.text for message in second.core.messages] == ["not stored", "sent while down"]


async def test_update_numbers_may_start_again_lower(fake, new_bot, monkeypatch):
    monkeypatch.setattr(polling, "_POLL_SECONDS", 1)
    bot = await new_bot().start()
    await bot.asked()
    polls = fake.calls["getUpdates"]
    await fake.until(lambda: fake.calls["getUpdates"] > polls + 1)
    fake.update_ids = itertools.count(3)
    await fake.mention(fake.sender, "a week later")
    await bot.hears("a week later")
    assert bot.core.errors == []


async def test_a_poll_that_is_never_answered_is_given_up(fake, new_bot, monkeypatch):
    monkeypatch.setattr(api, "_POLL_GRACE_SECONDS", 1)
    fake.held_methods.add("getUpdates")
    bot = new_bot()
    await bot.chat.open()
    with pytest.raises(OutcomeUnknown, match="did not answer in time"):
        await bot.chat.listen(bot.core)


async def test_a_second_poller_is_reported(fake, bot, new_bot):
    await new_bot().start()
    await fake.until(lambda: bot.core.errors)
    assert "another program is polling this Telegram bot" in str(bot.core.errors[0])


async def test_privacy_mode_and_a_webhook_are_explained(fake, new_bot):
    fake.privacy_mode, fake.webhook = True, "https://example.org/hook"
    bot = new_bot()
    assert await bot.chat.open() == "@demo_bot"
    privacy, webhook = await bot.chat.diagnose()
    assert (privacy.ok, privacy.fatal, webhook.ok, webhook.fatal) == (False, False, False, True)
    assert "/setprivacy" in privacy.fix
    assert fake.calls["getUpdates"] == 0
    with pytest.raises(OutcomeUnknown, match="webhook"):
        await bot.chat.listen(bot.core)


async def test_optional_calls_may_be_unknown_or_hang(fake, bot):
    fake.unknown_methods = {"setMessageReaction", "getWebhookInfo"}
    fake.held_methods = {"answerCallbackQuery"}
    message = await bot.asked()
    await bot.chat.mark_seen(message.ref)
    assert all(finding.ok for finding in await bot.chat.diagnose())
    await bot.send(message.ref.place, CARD)
    await fake.click(fake.approver, fake.posted[0], "Approve")
    await bot.asked("after the click")
    assert ([click.token for click in bot.core.clicks], bot.core.errors) == (["yes"], [])


# Writing


async def test_every_click_is_answered_within_the_limit(fake, bot):
    await bot.send(Place(fake.room), CARD)
    await fake.click(fake.approver, fake.posted[0], "Approve")
    await fake.until(lambda: fake.answered)
    bot.core.notice = "🎉" * 300
    await fake.click(fake.approver, fake.posted[0], "Deny")
    await fake.until(lambda: fake.notices)
    assert fake.notices == [(fake.approver, "🎉" * 99 + "…")]


async def test_formatting_is_native_and_counted_in_utf16(fake, bot):
    await bot.send(
        Place(fake.room),
        "# 🎉 Done\n\n> **a** ~~b~~\n\nask @alice or /new, see https://example.org/@bob\n\n```py\nx\n```",
    )
    [message] = fake.posted
    assert fake.entities[message.id] == [
        ("bold", "🎉 Done"),
        ("blockquote", "a b"),
        ("bold", "a"),
        ("strikethrough", "b"),
        ("code", "@alice"),
        ("code", "/new"),
        ("pre", "x"),
    ]
    assert (message.links, message.unfurls) == (["https://example.org/@bob"], False)


async def test_rejected_formatting_falls_back_to_harmless_plain_text_once(fake, bot):
    fake.rejects_markup = True
    await bot.send(Place(fake.room), "**Ask** @alice, see [docs](https://example.org/d)")
    await bot.send(Place(fake.room), CARD)
    answer, card = fake.posted
    assert answer.text.replace("\u2060", "") == "Ask @alice, see docs (https://example.org/d)"
    assert (answer.pings, card.pings, list(card.buttons)) == ([], [], ["Approve", "Deny"])
    assert fake.calls["sendMessage"] == 4


@pytest.mark.parametrize("markdown", ["@alltg://user", "tg://x,@alice`code`", "`x`@alice/**new**"])
@pytest.mark.parametrize("formatted", [True, False])
async def test_one_live_word_does_not_hide_another(fake, bot, markdown, formatted):
    fake.rejects_markup = not formatted
    await bot.send(Place(fake.room), markdown)
    assert (fake.posted[0].pings, fake.posted[0].links) == ([], [])


async def test_a_deleted_card_is_refused_for_good(fake, bot):
    [ref] = await bot.send(Place(fake.room), CARD)
    fake.delete(fake.posted[0])
    with pytest.raises(Refused, match="not found"):
        await bot.chat.revise(ref, bot.chat.render(CARD)[0])


async def test_a_card_is_never_cut_and_a_blank_answer_is_never_sent(fake, bot):
    with pytest.raises(CardTooLarge):
        bot.chat.render(replace(CARD, body="🎉" * 2048))
    await bot.send(Place(fake.room), " \n")
    assert fake.posted[0].text == "…"


async def test_the_declared_burst_is_what_telegram_allows(fake, bot):
    [quota] = bot.chat.abilities.group_quotas
    [part] = bot.chat.render(parse("hello"))
    start = time.monotonic()
    for _ in range(quota.count):
        await bot.chat.post(Place(fake.room), part, key="k")
    with pytest.raises(RetryAfter) as throttled:
        await bot.chat.post(Place(fake.room), part, key="k")
    assert time.monotonic() + throttled.value.seconds >= start + quota.seconds


async def test_a_card_spells_out_what_would_be_invisible(fake, bot):
    await bot.send(Place(fake.room), replace(CARD, body="ls \u202e\r# rm"))
    assert "ls ⟨U+202E⟩⟨U+000D⟩# rm" in fake.posted[0].text
