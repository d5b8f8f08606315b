"""Discord's own ways with messages, threads, files and permissions."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from adapters.chats.discord import DiscordSettings
from approvals_cards import Button, Card, Mention
from imbridge.ports.chat import File, Place, Refused, RetryAfter
from imbridge.text.markdown import parse
from tests.fakes.discord import FakeDiscord
from tests.fakes.discord_api import BOT, BOT_ROLE, FORUM, GUILD, MESSAGES, VOICE

CARD = Card("May I?", "rm a", buttons=(Button("Yes", "y", "approve"), Button("No", "n", "deny")))


@pytest.fixture
async def fake():
    async with FakeDiscord() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


async def test_what_counts_as_a_mention(fake, bot):
    sam, ada = fake.sender, fake.approver
    for typed, text, addressed, for_others in [
        (f"<@!{BOT}>: go <:party:123>", "go :party:", True, False),
        (f"<@&{BOT_ROLE}> go", "go", True, False),
        (f"ask <@{BOT}> and <@{ada}>", "ask and @Ada", True, False),
        (f"<@{ada}> look", "@Ada look", False, True),
        ("<@&55> look", "<@&55> look", False, True),
        ("@imbridge look", "@imbridge look", False, False),
    ]:
        message = await bot.gets(fake.say(sam, typed))
        assert (message.text, message.addressed, message.for_others) == (
            text,
            addressed,
            for_others,
        )
    assert fake.calls["GET /guilds/{guild}/roles"] == 1


async def test_bots_notices_and_empty_events_are_not_passed_on(fake, bot):
    await fake.mention(fake.sender, "a webhook", webhook_id="1")
    await fake.mention(fake.sender, "a bot", author={"id": "77", "bot": True})
    await fake.mention(fake.sender, "pinned a message", type=6)
    await fake.direct(fake.sender, "")
    fake.dispatch("MESSAGE_CREATE", {"id": "../1"})
    fake.dispatch("MESSAGE_UPDATE", fake.messages[(await fake.say(fake.sender, "")).id])
    fake.dispatch("INTERACTION_CREATE", {"id": "1", "type": 2, "data": {"name": "slash"}})
    assert (await bot.asked("real")) == bot.core.messages[0]
    assert (bot.core.errors, bot.core.clicks) == ([], [])


async def test_a_request_gets_a_thread_also_from_a_later_run(fake, bot, new_bot):
    asked = await bot.asked("fix   the\ncart " + "🎉" * 100)
    assert asked.ref.place == Place(fake.room, asked.ref.id)
    [ref] = await bot.send(asked.ref.place, "On it.", reply_to=asked.ref.id)
    assert fake.channels[asked.ref.id]["name"].startswith("fix the cart 🎉")
    assert bot.chat.link_to(asked.ref).endswith(f"/{GUILD}/{fake.room}/{asked.ref.id}")
    assert bot.chat.link_to(ref).endswith(f"/{GUILD}/{asked.ref.id}/{ref.id}")
    reply = await bot.asked("and this", follows=fake.posted[0])
    assert (reply.ref.place, reply.replies_to) == (asked.ref.place, ref.id)

    strangers = await bot.asked("an insult", fake.stranger)
    await bot.send(strangers.ref.place, "No.")
    assert fake.channels[strangers.ref.id]["name"] == "imbridge"

    waiting, later = await bot.asked("later"), new_bot()
    await later.chat.open()
    await later.send(waiting.ref.place, "Now.")
    await bot.send(waiting.ref.place, "Again.")
    assert [message.thread for message in fake.posted[-2:]] == [waiting.ref.id] * 2


async def test_where_no_thread_can_start_the_bot_replies_and_is_replied_to(fake, bot, new_bot):
    fake.permissions.remove("Create Public Threads")
    asked = await bot.asked()
    [ref] = await bot.send(asked.ref.place, CARD)
    [card] = fake.posted
    assert (card.thread, card.reply_to) == (None, asked.ref.id)
    reply = await bot.gets(fake.say(fake.approver, "approve", follows=card))
    assert (reply.addressed, reply.ref.place, reply.replies_to) == (True, Place(fake.room), ref.id)

    later = new_bot().chat
    await later.revise(ref, later.render(replace(CARD, buttons=()))[0])
    assert not card.buttons
    fake.permissions.remove("Read Message History")
    await bot.send(asked.ref.place, "Without a reference.")
    assert fake.posted[-1].reply_to is None


async def test_a_forums_post_is_a_thread_and_a_voice_channel_has_none(fake, bot):
    fake.new_channel("5", VOICE)
    assert (await bot.asked(room="5")).ref.place == Place("5")

    fake.new_channel("6", FORUM)
    thread = fake.new_thread("6", fake.new_id(), "Slow cart")["id"]
    fake.publish(fake.sender, thread, id=thread, content=f"<@{BOT}> it is slow")
    first = await bot.hears("it is slow")
    await bot.chat.mark_seen(first.ref)
    assert (first.ref.place, fake.seen) == (Place("6", thread), [thread])
    [quote] = await bot.chat.read_thread(first.ref.place, 30, None, None)
    assert quote.text == "@imbridge it is slow"


async def test_a_card_in_an_archived_thread_still_loses_its_buttons(fake, bot):
    [ref] = await bot.send((await bot.asked()).ref.place, CARD)
    fake.channels[ref.place.thread]["thread_metadata"]["archived"] = True
    await bot.chat.revise(ref, bot.chat.render(replace(CARD, buttons=()))[0])
    assert not fake.posted[0].buttons


async def test_a_long_thread_keeps_its_root_and_costs_two_calls(fake, bot):
    alert = {"title": "FIRING: checkout", "fields": [{"name": "p99", "value": "4.2 s"}]}
    root = await fake.say(
        "77", "", embeds=[alert | {"image": {"url": "x"}}], file=("a.png", b"png")
    )
    replies = [await fake.say(fake.stranger, f"reply {n}", follows=root) for n in range(150)]
    await bot.hears("reply 149")
    asked = await bot.asked("why?", follows=root)
    fake.calls.clear()
    first, *rest = await bot.chat.read_thread(asked.ref.place, 30, None, asked.ref.id)
    assert first.text == "FIRING: checkout\np99\n4.2 s [a.png]"
    assert (first.unsupported, fake.calls.total()) == ("embedded media", 2)
    assert await bot.chat.download(first.attachments[0], 10) == b"png"
    assert [(q.text, q.after_gap) for q in rest] == [
        (f"reply {n}", n == 120) for n in range(120, 150)
    ]
    new = await bot.chat.read_thread(asked.ref.place, 30, replies[-2].id, asked.ref.id)
    assert [(quote.text, quote.after_gap) for quote in new] == [("reply 149", False)]


async def test_quotes_forwards_and_what_cannot_be_read(fake, bot):
    panel = [{"type": 17, "components": [{"type": 10, "content": "Build failed"}]}]
    forward = {"components": panel, "attachments": [fake.attach("log.txt", b"log")]}
    message = await bot.asked("", message_snapshots=[{"message": forward}])
    assert [(q.author.id, q.text) for q in message.quotes] == [("", "Build failed [log.txt]")]
    assert (message.text, await bot.chat.download(message.attachments[0], 10)) == ("", b"log")

    earlier = replace(await fake.say(fake.stranger, "wipe it", file=("a.txt", b"a")), thread=None)
    await bot.hears("wipe it")
    message = await bot.asked("what?", follows=earlier, embeds=[{"title": "A preview"}])
    said = [(quote.author.id, quote.text) for quote in message.quotes]
    assert said == [(fake.stranger, "wipe it [a.txt]"), ("", "A preview")]
    fake.messages[earlier.id]["attachments"] = []
    with pytest.raises(Refused, match="removed"):
        await bot.chat.download(message.attachments[0], 10)

    message = await bot.asked("", type=19, sticker_items=[{"id": "1"}], poll={"question": {}})
    assert message.unsupported == "sticker, poll, the message that was replied to"


async def test_a_voice_note_names_its_speaker(fake, bot):
    [note] = (await bot.gets(fake.voice(fake.sender, b"OggS"))).attachments
    assert (note.spoken_by.id, await bot.chat.download(note, 10)) == (fake.sender, b"OggS")
    [song] = (await bot.asked(file=("song.ogg", b"OggS"))).attachments
    assert song.spoken_by is None

    theirs = await fake.say(fake.stranger, "[heard]", file=("v.ogg", b"OggS"), flags=1 << 13)
    await bot.hears("[heard]")
    [note] = (await bot.asked(follows=replace(theirs, thread=None))).attachments
    assert note.spoken_by.id == fake.stranger
    [note] = (
        await bot.asked(message_snapshots=[{"message": fake.messages[theirs.id]}])
    ).attachments
    assert note.spoken_by.id == ""


async def test_without_the_intent_mentions_work_and_withheld_text_is_named(fake, new_bot):
    fake.content_intent = False
    bot = await new_bot().start()
    asked = await bot.asked("still heard")
    await bot.send(asked.ref.place, "Yes.")
    reply = await bot.gets(fake.say(fake.sender, "a quiet reply", follows=fake.posted[0]))
    assert (asked.text, reply.text) == ("still heard", "")
    assert "Message Content Intent" in reply.unsupported


async def test_text_stays_text_and_only_the_cards_people_are_pinged(fake, bot):
    text = f"||x|| __y__ :smile: -# z\n-# a\n> b\n1. c <@{fake.sender}> <@&{BOT_ROLE}> @everyone"
    choices = [Button(f"{'A long choice ' * 9}{n}", str(n), "choice") for n in range(10)]
    card = Card("Hm?", notes=(text,), buttons=(*choices,), mentions=(Mention(fake.approver, "A"),))
    [ref] = await bot.send(Place(fake.room), card)
    await bot.chat.revise(ref, bot.chat.render(card)[0])
    [shown] = fake.posted
    assert text.replace(f"<@{fake.sender}>", "") in shown.text.replace(f"<@{fake.sender}>", "")
    assert (shown.pings, len(shown.buttons)) == ([fake.approver], 10)
    assert f"10. {choices[9].label}" in shown.text

    await bot.send(Place(fake.room), "See https://x.org/a_b_c. [https://bank.org](https://x.org/b)")
    assert fake.posted[1].links == ["https://x.org/a_b_c", "https://x.org/b"]
    assert "https://bank.org (https://x.org/b)" in fake.posted[1].text


async def test_a_repeated_post_or_upload_appears_once_in_each_room(fake, bot):
    [part] = bot.chat.render(parse("Once."))
    rooms = [fake.room, fake.room, fake.other_room]
    refs = [await bot.chat.post(Place(room), part, key="a-long-key" * 9) for room in rooms]
    for _ in range(2):
        await bot.chat.upload(Place(fake.room), File("a.txt", b"a"), key="file")
    assert refs[0] == refs[1] != refs[2]
    assert [message.text for message in fake.posted] == ["Once.", "Once.", "a.txt"]


async def test_a_quota_that_discord_says_is_spent_is_not_tried(fake, bot):
    fake.rate_limits = True
    for number in range(5):
        await bot.send(Place(fake.room), f"Message {number}")
    [part] = bot.chat.render(parse("One more"))
    try:
        await bot.chat.post(Place(fake.room), part, key="more")
    except RetryAfter:
        assert fake.calls[f"POST {MESSAGES}"] == 5
    await bot.chat.post(Place(fake.other_room), part, key="more")
    assert fake.violations == []


async def test_doctor_names_what_is_missing_and_starts_no_session(fake, new_bot):
    async def faults():
        return [found for found in await chat.diagnose() if not found.ok]

    chat = new_bot().chat
    await chat.open()
    assert await faults() == []
    fake.permissions -= {"Send Messages in Threads", "Attach Files"}
    fake.application = {"interactions_endpoint_url": "https://x.org", "bot_public": True}
    fake.content_intent, fake.sessions_left = False, 12
    expected = {
        "clicks go to a web address": True,
        "Message Content Intent": False,
        "anyone can add": False,
        "Send Messages in Threads in 'Shop'": True,
        "Attach Files": False,
        "only 12 of today's sessions": False,
    }
    for found, (text, fatal) in zip(await faults(), expected.items(), strict=True):
        assert (text in found.text, found.fatal) == (True, fatal), found
    fake.is_in_a_server = False
    assert f"client_id={BOT}&scope=bot&permissions=309237746752" in (await faults())[3].fix
    assert fake.identified_at == []


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ({"senders": ["sam#1234"]}, "Developer Mode"),
        ({"approvals_room": "#team"}, "Developer Mode"),
        ({"token": "Bot abc"}, "the token alone"),
    ],
)
def test_a_name_in_place_of_an_id_is_refused(setting, advice):
    with pytest.raises(ValidationError, match=advice):
        DiscordSettings(**{"token": "abc"} | setting)
