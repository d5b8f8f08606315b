"""All that a person can see in a Telegram message is read, or is named."""

from dataclasses import replace

import pytest

from imbridge.ports.chat import Place, Refused
from tests.adapters.chats.test_telegram import CARD
from tests.fakes.telegram import FakeTelegram

GROUP, SUPERGROUP = "-4001", "-1001000000009"


@pytest.fixture
async def fake():
    async with FakeTelegram() as fake:
        yield fake


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


async def test_a_rich_message_is_read_with_its_mention_and_its_pictures(fake, bot):
    blocks = [
        paragraph({"type": "mention", "text": "@demo_bot"}, " fix these two bugs"),
        {
            "type": "list",
            "items": [
                {"label": "1.", "blocks": [paragraph({"type": "code", "text": "total()"})]},
                {"label": "2.", "has_checkbox": True, "blocks": [paragraph("the cart")]},
            ],
        },
        {"type": "divider"},
        {"type": "pre", "text": "x = 1", "language": "python"},
        {"type": "table", "cells": [[{"text": "a"}, {}, {"text": {"type": "bold", "text": "c"}}]]},
        paragraph({"type": "url", "text": "log", "url": "https://example.org"}),
        {"type": "photo", "photo": [{"file_id": "p", "width": 9}], "caption": {"text": "now"}},
        {"type": "map", "location": {}},
        {"type": "hologram"},
    ]
    message = await bot.gets(fake.say(fake.sender, "", rich_message={"blocks": blocks}))
    assert message.addressed
    assert [line for line in message.text.splitlines() if line] == [
        *("fix these two bugs", "1. `total()`", "2. [ ] the cart", "```python", "x = 1", "```"),
        *("a |  | c", "log (https://example.org)", "now"),
    ]
    assert ([a.handle for a in message.attachments], message.unsupported) == (
        ["p"],
        "map, hologram",
    )


@pytest.mark.parametrize(
    ("typed", "entity", "text"),
    [
        ("fix a_b now", {"type": "code", "offset": 4, "length": 3}, "fix `a_b` now"),
        (
            "fix a_b",
            {"type": "pre", "offset": 4, "length": 3, "language": "c"},
            "fix \n```c\na_b\n```",
        ),
        ("!ls a_b", {"type": "code", "offset": 4, "length": 3}, "!ls a_b"),
        ("!ls a_b", {"type": "pre", "offset": 0, "length": 7}, "!ls a_b"),
    ],
)
async def test_code_stays_code_except_in_a_command(fake, bot, typed, entity, text):
    assert (await bot.gets(fake.direct(fake.sender, typed, entities=[entity]))).text == text


async def test_content_that_telegram_adds_later_is_named_and_a_flag_is_not(fake, bot):
    fields = {"time_capsule": {"opens": 2040}, "poll": {"unlike": "today's"}, "sender_tag": "boss"}
    message = await bot.gets(fake.direct(fake.sender, "look", **fields))
    assert (message.text, message.unsupported) == ("look", "poll, time capsule")


async def test_a_reply_to_what_cannot_be_read_says_so(fake, bot):
    sticker = await fake.say(fake.stranger, "", sticker={"file_id": "s"})
    await fake.until(lambda: bot.core.messages)
    assert (await bot.asked(follows=sticker)).quotes[0].unsupported == "sticker"
    elsewhere = {"origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Ada"}}
    [quote] = (await bot.asked(external_reply=elsewhere)).quotes
    assert quote.unsupported == "message in another chat"


async def test_an_album_keeps_every_caption(fake, bot):
    for name in ("before", "after"):
        await fake.direct(fake.sender, name, file=(f"{name}.txt", b"x"), media_group_id="g")
    assert (await bot.hears("before")).text == "before\nafter"


@pytest.mark.parametrize("announced", [True, False])
async def test_an_upgraded_group_stays_the_same_room(fake, new_bot, announced):
    bot = await new_bot().start()
    place, before = Place(GROUP), await bot.asked(room=GROUP)
    [old_card] = await bot.send(place, CARD)
    fake.upgrade(GROUP, SUPERGROUP, announced=announced)
    await bot.send(place, "The answer.", reply_to=before.ref.id)
    assert (fake.posted[-1].room, fake.posted[-1].reply_to) == (SUPERGROUP, None)
    with pytest.raises(Refused):
        await bot.chat.revise(old_card, bot.chat.render(CARD)[0])

    await bot.stop()
    bot = await new_bot(bot.core).start()
    assert bot.core.aliases == {SUPERGROUP: GROUP}
    [card] = await bot.send(place, CARD)
    reply = await bot.asked(follows=fake.posted[-1])
    assert (reply.ref.place, reply.replies_to) == (place, card.id)
    assert card.id != fake.posted[-1].id  # a supergroup counts from 1 again
    await fake.click(fake.approver, fake.posted[-1], "Approve")
    assert (await fake.until(lambda: bot.core.clicks))[0].message_id == card.id
    await bot.chat.revise(card, bot.chat.render(replace(CARD, buttons=()))[0])
    assert fake.posted[-1].buttons == {}
    await bot.chat.mark_seen(reply.ref)
    await bot.send(place, "Done.", reply_to=reply.ref.id)
    assert [fake.posted[-1].reply_to] == fake.seen
