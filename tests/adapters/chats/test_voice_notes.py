"""Each platform's mark on a voice note, and whose words it holds."""

import pytest

from tests.adapters.chats.conftest import Bot
from tests.fakes.platforms import fake_chat


@pytest.fixture
async def bot(platform):
    async with fake_chat(platform) as fake:
        bot = await Bot(fake).start()
        yield bot
        await bot.stop()


async def speakers(bot, action):
    return [each.spoken_by and each.spoken_by.id for each in (await bot.gets(action)).attachments]


@pytest.mark.parametrize("platform", ["telegram"])
async def test_on_telegram_also_in_a_reply_or_a_forward(bot):
    fake, sender, stranger = bot.fake, bot.fake.sender, bot.fake.stranger
    clip = {"file_id": "f", "file_unique_id": "f", "duration": 2}
    assert await speakers(bot, fake.direct(sender, "", voice=clip)) == [sender]
    assert await speakers(bot, fake.direct(sender, "", audio=clip)) == [None]

    origin = {"type": "user", "date": 1, "sender_user": fake.account(stranger)}
    forward = fake.direct(sender, "", voice=clip, forward_origin=origin)
    assert await speakers(bot, forward) == [stranger]

    theirs = await fake.say(stranger, "[heard]", voice=clip)
    await bot.hears("[heard]")
    assert await speakers(bot, fake.mention(sender, "do it", follows=theirs)) == [stranger]


@pytest.mark.parametrize("platform", ["slack"])
async def test_on_slack_also_when_another_shares_it(bot):
    fake, sender = bot.fake, bot.fake.sender
    recording = fake.shared_file("audio_message.m4a", b"x") | {"user": sender}
    own = fake.shared_file("audio_message.m4a", b"x") | {"subtype": "slack_audio", "user": sender}
    theirs = fake.shared_file("b.m4a", b"x") | {"subtype": "slack_audio", "user": fake.stranger}
    sent = fake.direct(sender, "", files=[recording, own, theirs])
    assert await speakers(bot, sent) == [None, sender, fake.stranger]


@pytest.mark.parametrize("platform", ["matrix"])
async def test_on_matrix_also_in_a_reply(bot):
    fake, sender = bot.fake, bot.fake.sender
    audio = {"msgtype": "m.audio", "body": "[heard]", "url": "mxc://example.org/a"}
    assert await speakers(bot, fake.say(sender, audio)) == [None]

    known = len(bot.core.messages)
    theirs = await fake.say(fake.approver, audio | {"org.matrix.msc3245.voice": {}})
    await fake.until(lambda: len(bot.core.messages) > known)
    assert await speakers(bot, fake.mention(sender, "do it", follows=theirs)) == [fake.approver]
