"""What a person quotes on DingTalk is read, or is named."""

import pytest

from tests.fakes.dingtalk import FakeDingTalk

CARD = [
    {"elementType": "LIST", "children": [{"elementType": "TEXT", "value": "构建失败"}]},
    {"elementType": "TEXT", "value": "web-7"},
]
RICH = [{"msgType": "text", "content": "看这里"}, {"msgType": "emotion"}]


@pytest.fixture
async def fake():
    async with FakeDingTalk() as fake:
        yield fake


@pytest.mark.parametrize(
    ("kind", "content", "words", "unsupported"),
    [
        ("text", {"content": "下单页面报 500"}, "下单页面报 500", None),
        ("interactiveCard", {"cardContent": CARD}, "构建失败\nweb-7", None),
        ("interactiveCard", None, "", "interactiveCard"),
        ("richText", {"richText": RICH}, "看这里", "emotion"),
        ("unknownMsgType", {"unknownMsgType": "机器人暂不支持接收"}, "", "unknownMsgType"),
        ("location", {"title": {"zh": "杭州"}}, "", "location"),
        ("picture", {"downloadCode": "c"}, "[picture-1.png]", None),
    ],
)
async def test_a_quote_arrives_or_is_named(fake, bot, kind, content, words, unsupported):
    text = {"content": "为什么", "repliedMsg": {"msgType": kind, "content": content}}
    message = await bot.gets(fake.say(fake.sender, fake.room, {"text": text}))
    [quote] = message.quotes
    assert (message.text, quote.text, quote.unsupported) == ("为什么", words, unsupported)


@pytest.mark.parametrize(
    ("kind", "content", "unsupported"),
    [
        ("richText", {"richText": [{"text": "看"}, {"type": "emotion"}]}, "emotion"),
        ("richText", {"richText": "?"}, "richText"),
        ("chatRecord", {"chatRecord": [{"downloadCode": "c"}]}, "files in forwarded messages"),
    ],
)
async def test_a_part_that_cannot_be_read_is_named(fake, bot, kind, content, unsupported):
    said = fake.say(fake.sender, fake.room, {"msgtype": kind, "content": content})
    assert (await bot.gets(said)).unsupported == unsupported
