"""All that a person can see in a Slack post is read, or is named."""

import pytest

from imbridge.ports.chat import Place, Refused
from tests.fakes.slack import BOT, FakeSlack


@pytest.fixture
async def fake():
    async with FakeSlack() as fake:
        yield fake


def text(words, kind="mrkdwn"):
    return {"type": kind, "text": words}


def rich(*elements, kind="rich_text_section"):
    return {"type": "rich_text", "elements": [{"type": kind, "elements": list(elements)}]}


ALERT = {"title": "FIRING: checkout latency", "text": "p99 is 4.2 s on web-7", "fields": None}
PANEL = {
    "pretext": "New issue",
    "title": "KeyError",
    "title_link": "https://example.org/1",
    "fields": [{"title": "Count", "value": 3}],
    "footer": "shop",
}
BLOCKS = [
    {"type": "header", "text": text("Deploy failed", "plain_text")},
    {"type": "divider"},
    {
        "type": "section",
        "text": text("step &lt;3&gt;"),
        "fields": [text("*Env* prod")],
        "accessory": {"type": "button", "text": text("Log"), "url": "https://example.org/log"},
    },
    rich(text("exit 1", "text"), kind="rich_text_preformatted"),
    {"type": "table", "rows": [[text("host", "raw_text"), rich(text("web-7", "text"))]]},
]
IN_BLOCKS = (
    "Deploy failed\nstep <3>\n*Env* prod\nLog (https://example.org/log)\n```\nexit 1\n```\n"
    "host | web-7"
)
GRAPH = {"type": "image", "image_url": "https://example.org/g.png", "alt_text": "p99"}


def nested(depth):
    return {"type": "container", "elements": [nested(depth - 1)] if depth else []}


@pytest.mark.parametrize(
    ("fields", "words", "unsupported"),
    [
        ({"attachments": [ALERT]}, "FIRING: checkout latency\np99 is 4.2 s on web-7", None),
        (
            {"attachments": [PANEL]},
            "New issue\nKeyError (https://example.org/1)\nCount: 3\nshop",
            None,
        ),
        ({"blocks": BLOCKS}, IN_BLOCKS, None),
        ({"attachments": [{"blocks": BLOCKS}]}, IN_BLOCKS, None),
        ({"blocks": [GRAPH]}, "[image: p99 https://example.org/g.png]", "linked image"),
        ({"blocks": [{"type": "hologram"}]}, "", "hologram"),
        ({"blocks": [nested(40)]}, "", "deeply nested content"),
    ],
)
async def test_an_apps_post_is_read_in_a_thread_and_in_a_forward(
    fake, bot, fields, words, unsupported
):
    root = await fake.say(None, "", bot_id="B0ALERT", **fields)
    [quote] = await bot.chat.history(Place(fake.room, root.id), 5, None)
    assert (quote.author.id, quote.text, quote.unsupported) == ("B0ALERT", words, unsupported)

    forward = {"is_share": True, "text": "", "attachments": fields.get("attachments")}
    forward["message_blocks"] = [{"message": {"blocks": fields.get("blocks", [])}}]
    message = await bot.asked("why?", attachments=[forward])
    assert "".join(quote.text for quote in message.quotes) == words
    assert unsupported is None or unsupported in message.unsupported


async def test_a_persons_rich_text_is_not_read_twice_and_their_table_is_read(bot):
    message = await bot.asked("sum it", blocks=[rich(text("sum it", "text")), BLOCKS[-1]])
    assert (message.text, message.unsupported) == ("sum it\nhost | web-7", None)


async def test_a_forwards_files_come_along(fake, bot):
    forward = {"is_share": True, "text": "", "files": [fake.shared_file("cart.png", b"png")]}
    message = await bot.asked("see", attachments=[forward])
    assert ([q.text for q in message.quotes], message.unsupported) == (["[cart.png]"], None)
    assert await bot.chat.download(message.attachments[0], 9) == b"png"


async def test_a_slack_connect_file_is_looked_up_or_named(fake, bot):
    stub = {"id": fake.shared_file("cart.png", b"png")["id"], "file_access": "check_file_info"}
    message = await bot.asked("see", files=[stub, {**stub, "id": "F0GONE"}])
    [attachment] = message.attachments
    assert (attachment.name, message.unsupported) == ("cart.png", "unavailable file")
    assert await bot.chat.download(attachment, 9) == b"png"
    assert (await bot.chat.history(message.ref.place, 5, None))[0].attachments[0].name == "cart.png"


@pytest.mark.parametrize(
    ("wire", "typed"),
    [
        ("<https://example.org/acme/shop|example.org/acme/shop>", "https://example.org/acme/shop"),
        ("<https://www.example.org/|example.org>", "https://www.example.org/"),
        ("<https://example.org/a/long/way|example.org/a/…/way>", "https://example.org/a/long/way"),
        ("<http://setup.py|setup.py>", "setup.py"),
        ("<https://example.org.test|example.org>", "example.org (https://example.org.test)"),
    ],
)
async def test_a_command_has_the_real_address(fake, bot, wire, typed):
    message = await bot.gets(fake.say(fake.sender, f"<@{BOT}> !git clone {wire}"))
    assert message.text == f"!git clone {typed}"


async def test_an_unknown_kind_of_post_is_named_and_its_words_are_not_the_senders(fake, bot):
    message = await bot.gets(fake.direct(fake.sender, "!ls", subtype="list_record"))
    assert (message.text, message.unsupported) == ("", "list record")


async def test_a_new_preview_is_no_edit(fake, bot):
    post = {"user": fake.sender, "text": f"<@{BOT}> hi", "ts": "1.0", "edited": {"ts": "2.0"}}
    change = {"type": "message", "subtype": "message_changed", "ts": "3.0", "channel": fake.room}
    fake.push({**change, "message": {**post, "attachments": [ALERT]}, "previous_message": post})
    await fake.until(lambda: not fake.unacknowledged)
    assert bot.core.messages == []


@pytest.mark.parametrize(("replies", "most_calls"), [(29, 6), (30, 6), (35, 9), (3000, 25)])
async def test_a_long_thread_keeps_its_root_and_takes_few_calls(fake, bot, replies, most_calls):
    root = await fake.say(fake.approver, "the bug", file=("cart.png", b"png"))
    texts = [f"reply {number}" for number in range(replies)]
    fake.fill_thread(root, texts)
    question, place = (
        await fake.mention(fake.sender, "why?", follows=root),
        Place(fake.room, root.id),
    )

    first, *rest = await bot.chat.read_thread(place, 30, None, question.id)
    assert (first.text, first.attachments[0].name) == ("the bug [cart.png]", "cart.png")
    assert [quote.text for quote in rest] == texts[-30:]
    assert [quote.after_gap for quote in rest] == [replies > 30] + [False] * (len(rest) - 1)
    assert (calls := fake.calls["conversations.replies"]) <= most_calls

    fake.fill_thread(root, ["news"])
    news = await bot.chat.read_thread(place, 30, question.id, None)
    assert ([q.text for q in news], fake.calls["conversations.replies"]) == (["news"], calls + 1)


async def test_a_thread_that_cannot_be_read_says_why(fake, bot):
    fake.scopes.remove("channels:history")
    with pytest.raises(Refused, match="channels:history"):
        await bot.chat.read_thread(Place(fake.room, "1.0"), 30, None, None)
