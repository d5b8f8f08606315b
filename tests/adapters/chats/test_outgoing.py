"""Pictures, links and passing errors, on each platform that has its own way with them."""

import pytest

from imbridge.ports.chat import BadCredentials, File, Place, RetryAfter
from imbridge.text.markdown import parse
from tests.fakes.dingtalk_gateway import Answer
from tests.fakes.platforms import PLATFORMS, fake_chat

PNG = b"\x89PNG\r\n\x1a\n" + bytes(100)


def on(*platforms):
    return pytest.mark.parametrize("fake", platforms, indirect=True)


@pytest.fixture
async def fake(request):
    async with fake_chat(request.param) as fake:
        yield fake


@on(*PLATFORMS)
async def test_a_picture_is_shown_in_place(fake, bot):
    files = [File("a.png", PNG), File("b.JPG", b"\xff\xd8\xff..."), File("c.txt", PNG)]
    for file in files:
        await bot.chat.upload(Place(fake.room), file, key=file.name)
    await fake.until(lambda: len(fake.posted) == 3)
    assert [message.file for message in fake.posted] == [file.content for file in files]
    assert [message.is_picture for message in fake.posted] == [True, True, False]


@on("telegram")
async def test_a_picture_that_is_refused_as_one_comes_as_a_file(fake, bot):
    fake.rejects_photos = True
    await bot.chat.upload(Place(fake.room), File("tall.png", PNG), key="tall")
    assert [(m.text, m.file, m.is_picture) for m in fake.posted] == [("tall.png", PNG, False)]


@on(*PLATFORMS)
@pytest.mark.parametrize(
    "address", ["http://localhost:3000", "http://web/@bob", "https://example.org:99999/a"]
)
async def test_an_odd_link_costs_neither_the_formatting_nor_the_commands(fake, bot, address):
    command = "curl /health @body.json"
    markdown = f"**Open** [app]({address}) or <{address}>:\n\n```sh\n{command}\n```"
    await bot.send(Place(fake.room), markdown)
    message = await fake.message(command)
    assert address in message.text or address in message.links
    assert (message.pings, fake.violations) == ([], [])
    if fake.name == "telegram":
        styles = fake.entities[message.id]
        assert {("bold", "Open"), ("pre", command), ("code", address)} <= {*styles}
        assert fake.calls["sendMessage"] == 1 + ("99999" in address)


@on("dingtalk")
@pytest.mark.parametrize(
    "code", ["send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people"]
)
async def test_dingtalks_throttling_is_waited_out(fake, bot, code):
    fake.throttled = Answer(400, code=code, message="发送消息频率过快")
    fake.fail("throttle")
    with pytest.raises(RetryAfter):
        await bot.chat.post(Place(fake.room), bot.chat.render(parse("Hello"))[0], key="1")


@on("dingtalk")
async def test_dingtalks_own_error_at_connect_does_not_blame_the_secret(fake, new_bot):
    fake.system_errors = 2
    bot = await new_bot().start()
    await bot.asked()
    assert [isinstance(error, BadCredentials) for error in bot.core.errors] == [False, False]
    assert "systemError" in str(bot.core.errors[0])
