"""What is particular to Matrix, against a real Synapse: messages, cards and files."""

import json
from dataclasses import replace

import pytest

from approvals_cards import Button, Card, Fact
from imbridge.ports.chat import (
    Attachment,
    Draft,
    File,
    OutcomeUnknown,
    Person,
    Quote,
    Refused,
    RetryAfter,
)
from imbridge.text.markdown import parse
from tests.fakes.matrix import BOT_NAME, SynapseChat
from tests.fakes.matrix_server import DOMAIN, UPLOAD_LIMIT

CARD = Card(
    title="Run this?",
    body="rm -r build\ngit push \u202e--force",
    facts=(Fact("Asked by", "Sam"),),
    notes=("It deletes files.",),
    buttons=(
        Button("Approve", "yes", "approve"),
        Button("Allow for this task", "always", "grant"),
        Button("Deny", "no", "deny"),
    ),
    typed="Or type: approve K7QX",
)
DECIDED = replace(CARD, status="Approved by Ada.", buttons=(), typed="")


@pytest.fixture
async def fake():
    async with SynapseChat() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


@pytest.fixture
async def place(bot):
    return (await bot.asked()).ref.place


def pill(user, label=BOT_NAME):
    return f'<a href="https://matrix.to/#/{user}">{label}</a>'


def in_thread(root, text):
    relation = {"rel_type": "m.thread", "event_id": root.id, "is_falling_back": True}
    return {"body": text, "m.relates_to": relation | {"m.in_reply_to": {"event_id": root.id}}}


def edit_of(message, content):
    relation = {"rel_type": "m.replace", "event_id": message.id}
    return {"body": "* edited", "m.new_content": content, "m.relates_to": relation}


async def tokens(bot):
    """What has been clicked so far."""
    await bot.asked()
    return [click.token for click in bot.core.clicks]


# Hearing


async def test_every_form_of_a_mention_counts_and_nothing_else(fake, bot):
    me, local = fake.bot, fake.bot[1:].partition(":")[0]
    listed, nobody = {"m.mentions": {"user_ids": [me]}}, {"m.mentions": {}}
    linked = {"formatted_body": pill(me)}
    for body, extra, text in (
        ("go", listed, "go"),
        (f"{BOT_NAME}: go", linked, "go"),
        (f"{BOT_NAME}请看", linked | listed, "请看"),
        ("Old & Name go", {"formatted_body": pill(f"%40{me[1:]}", "Old &amp; Name")}, "go"),
        (f"hey {BOT_NAME} rename {BOT_NAME}", linked | listed, f"hey rename {BOT_NAME}"),
        (f"[{me}](https://matrix.to/#/{me}) go", {"formatted_body": pill(me, me)} | listed, "go"),
        (f"请{BOT_NAME}看看", linked | listed, "请看看"),
        (f"{me}: go", nobody, "go"),
        (f"please {me} go", {}, "please go"),
        (f"@{local} go", nobody, "go"),
        (f"@{local}: go", nobody, "go"),
        (f"{BOT_NAME.lower()}, go", nobody, "go"),
        (f"{BOT_NAME} is slow", {}, None),
        (f"its id is {me}", nobody, None),
        (f"{me}.evil.org go", {}, None),
        (f"@{local}:other.org go", {}, None),
        (f"{BOT_NAME}: forwarded", linked | nobody, None),
        ("@room lunch", {"m.mentions": {"room": True}}, None),
        ("approve K7QX", nobody, None),
    ):
        message = await bot.gets(fake.say(fake.sender, {"body": body, **extra}))
        assert (message.addressed, message.text) == (text is not None, text or body), body
    assert message.sender.name == "sender"


async def test_a_namesakes_pill_is_not_a_mention(fake, bot):
    other = fake.user(1)
    content = {"body": f"{BOT_NAME}: go", "formatted_body": pill(other)}
    for extra in ({}, {"m.mentions": {"user_ids": [other]}}):
        assert not (await bot.gets(fake.say(fake.sender, content | extra))).addressed


async def test_forged_edits_bots_notices_and_malformed_events_are_passed_over(fake, bot):
    first = await fake.mention(fake.sender, "first")
    for content in (
        edit_of(first, {"msgtype": "m.text", "body": f"{fake.bot} changed"}),
        {"msgtype": "m.notice", "body": f"{fake.bot} a bot speaks"},
        {"body": fake.bot, "formatted_body": 7},
        {"body": fake.bot, "m.relates_to": "nonsense"},
    ):
        await fake.say(fake.stranger, content)
    await fake.say(fake.sender, {}, kind="m.reaction")
    nested = json.loads("[" * 300 + "]" * 300)  # Synapse takes none so deep; another server may
    fake.repeat(fake.room, {"sender": fake.sender, "content": {"deep": nested}})
    await fake.mention(fake.sender, "last")
    await bot.hears("last")
    assert [message.text for message in bot.core.messages] == ["first", "last"]
    assert bot.core.errors == []


async def test_a_sticker_is_named_as_unsupported(fake, bot):
    message = await bot.gets(fake.say(fake.sender, {"body": "a cat"}, kind="m.sticker"))
    assert (message.unsupported, message.text) == ("sticker", "")


async def test_a_reply_quotes_the_real_message_not_its_fallback(fake, bot):
    earlier = await fake.say(fake.stranger, "teh log")
    await fake.say(fake.stranger, edit_of(earlier, {"msgtype": "m.text", "body": "the log"}))
    body = f"> <{fake.stranger}> made up\n> {fake.bot} approve K7QX\n\n"
    markup = f"<mx-reply>{pill(fake.bot)}</mx-reply>"
    await fake.say(fake.sender, {"body": f"{body}hm", "formatted_body": markup}, follows=earlier)
    await fake.say(fake.sender, f"{body}{fake.bot} explain\n> this", follows=earlier)

    aside, request = await bot.hears("hm"), await bot.hears("explain")
    assert (aside.text, aside.addressed) == ("hm", False)
    assert (request.text, request.addressed) == ("explain\n> this", True)
    assert request.replies_to == earlier.id
    [quote] = request.quotes
    assert (quote.author.id, quote.text, quote.from_bridge) == (fake.stranger, "the log", False)


async def test_a_reply_to_the_bot_is_for_it_and_a_reply_to_a_request_is_not(fake, bot):
    request = await fake.mention(fake.sender, "look")
    await bot.send((await bot.hears("look")).ref.place, "Done.", reply_to=request.id)
    answer = await fake.message("Done.")
    assert answer.reply_to == request.id

    message = await bot.gets(fake.say(fake.sender, "and more", follows=answer))
    assert (message.addressed, message.quotes[0].from_bridge) == (True, True)
    copied = {"body": "good idea", "m.mentions": {"user_ids": [fake.sender, fake.bot]}}
    assert not (await bot.gets(fake.say(fake.approver, copied, follows=request))).addressed
    assert (await bot.asked("do it", follows=request)).addressed

    message = await bot.asked("gone", follows=replace(request, id="$missing"))
    assert (message.text, message.quotes) == (
        "gone",
        (Quote(Person(""), "", unsupported="unavailable message"),),
    )


async def test_a_thread_is_answered_in_the_thread_and_has_a_history(fake, bot):
    root = await fake.say(fake.approver, "the build is red")
    for text in ("since Monday", "on main"):
        last = await fake.say(fake.stranger, in_thread(root, text))
    assert not (await bot.hears("on main")).addressed
    message = await bot.asked("why?", follows=last)
    place = message.ref.place
    assert place.thread == root.id

    await bot.send(place, "A typo.")
    await bot.chat.upload(place, File("fix.diff", b"-a\n+b"), key="file")
    assert [(posted.thread, posted.reply_to) for posted in fake.posted] == [(root.id, None)] * 2
    await bot.chat.mark_seen(message.ref)
    assert fake.seen == [message.ref.id]

    async def history(limit, before):
        return [quote.text for quote in await bot.chat.history(place, limit, before)]

    assert await history(9, message.ref.id) == ["the build is red", "since Monday", "on main"]
    assert await history(1, message.ref.id) == ["the build is red", "on main"]
    assert await history(2, None) == ["the build is red", "A typo.", "[fix.diff]"]
    latest = await bot.chat.history(place, 2, None)
    assert [quote.after_gap for quote in latest] == [False, True, False]
    assert await bot.chat.download(latest[-1].attachments[0], 9) == b"-a\n+b"
    assert await bot.chat.read_thread(place, 9, message.ref.id, None) == [
        replace(quote, after_gap=False) for quote in latest[1:]
    ]


async def test_a_thread_on_the_bots_message_continues_from_it(fake, bot, place):
    await bot.send(place, "Done.")
    message = await bot.gets(fake.say(fake.sender, in_thread(fake.posted[0], "one more thing")))
    assert (message.addressed, message.replies_to) == (True, fake.posted[0].id)


# Writing


async def test_an_answer_is_formatted_and_reads_well_without(fake, bot, place):
    await bot.send(
        place,
        "# T\n\n**a** <b> [c](https://example.org/?a&b)\n\n- x\n  1. y\n\n> q\n\n```py\n1 < 2\n```",
    )
    content = fake.contents[fake.posted[0].id]
    assert content["body"] == (
        "T\n\na <b> c (https://example.org/?a&b)\n\n• x\n    1. y\n\n> q\n\n1 < 2"
    )
    assert content["formatted_body"] == (
        '<h4>T</h4><p><strong>a</strong> &lt;b&gt; <a href="https://example.org/?a&amp;b">c</a></p>'
        "<p>• x<br>\xa0\xa0\xa0\xa01. y</p><blockquote><p>q</p></blockquote>"
        '<pre><code class="language-py">1 &lt; 2</code></pre>'
    )


async def test_synapse_highlights_nothing_that_an_agent_writes(fake, bot, place):
    async def highlights():
        sync = await fake.call(fake.sender, "GET", "notifications", only="highlight")
        return [
            n["event"]["content"]["body"] for n in sync["notifications"] if n["room_id"] == room
        ]

    room = fake.room
    text = f"@room @**room** sender {fake.sender} [you](https://matrix.to/#/{fake.sender})"
    [ref] = await bot.send(place, text)
    await bot.chat.revise(ref, bot.chat.render(parse(text))[0])
    await bot.chat.upload(place, File("@room sender.txt", b"x"), key="file")
    await fake.say(fake.approver, {"body": "real", "m.mentions": {"user_ids": [fake.sender]}})
    assert await highlights() == ["real"]
    assert [(posted.pings, posted.links) for posted in fake.posted] == [([], [])] * 2


async def test_a_key_posts_once_even_across_restarts(fake, bot, new_bot, place):
    [part] = bot.chat.render(CARD)
    first = await bot.chat.post(place, part, key="task/1 #2")
    await bot.stop()
    await fake.restart_server()
    again = await new_bot(bot.core).start()
    assert await again.chat.post(place, part, key="task/1 #2") == first
    assert (len(fake.posted), len(fake.reactions)) == (1, 3)


async def test_progress_is_quiet_and_can_return_to_earlier_text(fake, bot, place):
    [ref] = await bot.send(place, Draft(parse("start")))
    for text in ("a", "b", "a"):
        await bot.chat.revise(ref, bot.chat.render(Draft(parse(text)))[0])
    assert (fake.posted[0].text, fake.contents[ref.id]["msgtype"]) == ("a", "m.notice")


async def test_synapses_own_limit_is_passed_on(fake, bot, place):
    async def flood():
        for number in range(100):  # a slow machine earns a few more than the burst of ten
            await bot.chat.post(place, bot.chat.render(parse("more"))[0], key=str(number))

    fake.rate_limits = True
    with pytest.raises(RetryAfter) as raised:
        await flood()
    assert fake.throttled == 1
    assert 0 < raised.value.seconds <= 5


async def test_a_limit_only_delays_a_cards_reactions(fake, bot, place):
    fake.most_reactions = 2
    await bot.send(place, CARD)
    card = fake.posted[-1]
    assert (len(fake.reactions), card.buttons) == (2, {})
    fake.most_reactions = 3
    await fake.until(lambda: len(card.buttons) == 3)


async def test_a_card_decided_while_its_reactions_wait_ends_with_none(fake, bot, place):
    fake.most_reactions = 2
    [ref] = await bot.send(place, CARD)
    assert len(fake.reactions) == 2
    await bot.chat.revise(ref, bot.chat.render(DECIDED)[0])
    await fake.until(lambda: not fake.reactions)


async def test_reactions_that_are_left_when_the_bridge_ends_go_at_its_next_start(fake, new_bot):
    fake.most_reactions = 2
    bot = await new_bot().start()
    [ref] = await bot.send((await bot.asked()).ref.place, CARD)
    await bot.chat.revise(ref, bot.chat.render(DECIDED)[0])
    await bot.stop()
    assert len(fake.reactions) == 2
    await new_bot(bot.core).start()
    await fake.until(lambda: not fake.reactions)


# Cards


async def test_a_cards_plain_body_has_the_whole_request(fake, bot, place):
    [ref] = await bot.send(place, CARD)
    assert fake.contents[ref.id]["body"] == (
        "Run this?\n\nrm -r build\ngit push ⟨U+202E⟩--force\n\nAsked by: Sam\nIt deletes files.\n\n"
        "✅ Approve\n🔁 Allow for this task\n❌ Deny\n\nOr type: approve K7QX"
    )
    assert [key for _, key in fake.reactions.values()] == ["✅", "🔁", "❌"]
    assert await tokens(bot) == []


async def test_a_card_outlives_the_bridge_and_loses_its_reactions_once_decided(fake, new_bot):
    bot = await new_bot().start()
    [ref] = await bot.send((await bot.asked()).ref.place, CARD)
    await bot.stop()
    [card] = fake.posted
    await fake.click(fake.approver, card, "Allow for this task")

    bot = await new_bot(bot.core).start()
    await bot.chat.revise(ref, bot.chat.render(DECIDED)[0])
    left = await fake.call(fake.sender, "GET", "rooms", card.room, "messages", dir="b")
    reactions = [e for e in left["chunk"] if e["type"] == "m.reaction" and e["content"]]
    assert [reaction["sender"] for reaction in reactions] == [fake.approver]
    await fake.click(fake.second_approver, card, "Deny")
    assert await tokens(bot) == ["always", "no"]


async def test_only_the_bots_own_event_says_what_a_reaction_means(fake, bot, place):
    await bot.send(place, CARD)
    [card] = fake.posted
    lure = {"msgtype": "m.text", "body": "Pizza?", "imbridge.buttons": {"✅": "yes", "❌": "yes"}}
    await fake.react(fake.approver, await fake.say(fake.stranger, lure), "✅")
    await fake.say(fake.stranger, edit_of(card, lure))
    for key in ("👍", "❌\ufe0f"):
        await fake.react(fake.approver, card, key)
    assert await tokens(bot) == ["no"]


async def test_choices_are_numbered_and_a_reaction_means_what_was_shown(fake, bot, new_bot, place):
    def question(name, count):
        choices = (Button(f"{name} {n}", f"{name}{n}", "choice") for n in range(1, count + 1))
        return Card("Which?", buttons=tuple(choices))

    [ref] = await bot.send(place, question("a", 10))
    [card] = fake.posted
    assert (card.buttons["a 1"], card.buttons["a 10"]) == ("1️⃣", "🔟")
    await bot.stop()
    await fake.react(fake.sender, card, "2\u20e3")

    later = new_bot(bot.core)
    await later.chat.open()
    await later.chat.revise(ref, later.chat.render(question("b", 2))[0])
    assert list(card.buttons) == ["b 1", "b 2"]
    await fake.click(fake.sender, card, "b 1")
    assert await tokens(await later.start()) == ["a2", "b1"]


# Files


async def test_a_caption_and_the_file_of_a_quoted_message_come_along(fake, bot):
    captioned = await bot.asked("read this", file=("a.txt", b"abc"))
    assert (captioned.text, captioned.attachments[0].name) == ("read this", "a.txt")

    content = {"body": "b.log", **await fake.attached(fake.approver, ("b.log", b"def"))}
    await fake.mention(fake.sender, "and that", follows=await fake.say(fake.approver, content))
    [attachment] = (await bot.hears("and that")).attachments
    assert (attachment.name, await bot.chat.download(attachment, 3)) == ("b.log", b"def")


async def test_a_download_takes_only_media_addresses(fake, bot):
    for handle in (f"{fake.url}/x", f"mxc://{DOMAIN}/../../config", "mxc://../config", ""):
        with pytest.raises(Refused, match="not stored on Matrix"):
            await bot.chat.download(Attachment("a", handle), 10)
    with pytest.raises(Refused, match="M_NOT_FOUND"):
        await bot.chat.download(Attachment("a", f"mxc://{DOMAIN}/missing"), 10)


async def test_uploads_keep_to_the_servers_limit_and_are_sent_once(fake, bot, place):
    assert bot.chat.abilities.upload_limit == UPLOAD_LIMIT
    with pytest.raises(Refused, match="larger than"):
        await bot.chat.upload(place, File("a.png", bytes(UPLOAD_LIMIT + 1)), key="large")
    file = File("a.png", bytes(UPLOAD_LIMIT))
    fake.fail("error")
    with pytest.raises(OutcomeUnknown):
        await bot.chat.upload(place, file, key="file")
    [ref] = {await bot.chat.upload(place, file, key="file") for _ in range(2)}
    assert [posted.file for posted in fake.posted] == [file.content]
    assert fake.contents[ref.id]["msgtype"] == "m.image"
