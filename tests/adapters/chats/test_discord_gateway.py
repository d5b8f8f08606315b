"""Staying connected to Discord: nothing is lost, and the token is never put at risk."""

import pytest

from adapters.chats.discord import session
from adapters.chats.discord.session import SessionBudget
from adapters.chats.discord.wire import GatewayInfo
from approvals_cards import Button, Card
from imbridge.ports.chat import BadCredentials, Place, RetryAfter
from tests.adapters.chats.conftest import Core
from tests.fakes.discord import FakeDiscord


@pytest.fixture
async def fake(monkeypatch):
    monkeypatch.setattr(session, "IDENTIFY_SECONDS", 0)
    async with FakeDiscord() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


@pytest.mark.parametrize("way", ["a cut", "asked to", "resumable", "code 4000", "a restart"])
async def test_the_session_is_resumed_with_what_was_missed(fake, bot, new_bot, way):
    await bot.asked("before")
    match way:
        case "a cut":
            await fake.cut()
        case "asked to":
            await fake.send_frame(7)
            fake.go_quiet()
        case "resumable":
            await fake.send_frame(9, True)
            fake.go_quiet()
        case "code 4000":
            await fake.close_with(4000)
        case _:
            await bot.stop()
    await fake.mention(fake.sender, "meanwhile", room=fake.other_room)
    bot = await new_bot(bot.core).start() if way == "a restart" else bot
    await bot.hears("meanwhile")
    assert [message.text for message in bot.core.messages] == ["before", "meanwhile"]
    assert len(fake.identified_at) == 1
    assert bool(bot.core.errors) == (way not in ("asked to", "a restart"))


@pytest.mark.parametrize("way", ["it has lapsed", "code 4009", "its address is dead"])
async def test_a_new_session_reads_what_was_missed_where_the_bot_was_in_use(fake, bot, way):
    asked = await fake.mention(fake.sender, "before")
    await bot.send((await bot.hears("before")).ref.place, "Yes.")
    await bot.gets(fake.direct(fake.sender, "before"))
    await bot.asked("never answered, so it has no thread")
    fake.sessions.clear()
    fake.can_resume = way != "its address is dead"
    for number in range(110):
        await fake.say(fake.approver, f"talk {number}")
    await fake.mention(fake.sender, "in the channel")
    await fake.mention(fake.sender, "in the thread", follows=asked)
    await fake.direct(fake.sender, "in private")
    await (fake.close_with(4009) if way == "code 4009" else fake.cut())
    await bot.hears("in private")
    texts = [message.text for message in bot.core.messages if message.addressed]
    assert texts[3:] == ["in the channel", "in the thread", "in private"]
    assert len(fake.identified_at) == 2


async def test_heartbeats_are_sent_and_a_silent_socket_is_left(fake, new_bot):
    fake.heartbeat_ms = 100
    bot = await new_bot().start()
    await fake.until(lambda: any(fake.heartbeats))
    await fake.until(lambda: fake.sockets)
    fake.go_quiet()
    fake.heartbeat_ms = 41_250
    assert (await bot.asked("awake?")).text == "awake?"
    assert "went quiet" in str(bot.core.errors[0])

    fake.heartbeats.clear()
    await fake.send_frame(1)
    await fake.until(lambda: fake.heartbeats)


@pytest.mark.parametrize(("code", "named"), [(4004, "chats.discord.token"), (4014, "Intent")])
async def test_a_final_close_code_is_not_retried(fake, bot, code, named):
    await fake.close_with(code)
    error, *_ = await fake.until(lambda: bot.core.errors)
    assert isinstance(error, BadCredentials)  # the only error after which the core gives up
    assert named in str(error)


async def test_the_days_last_sessions_are_left_alone(fake, new_bot):
    fake.sessions_left = 10
    chat = new_bot().chat
    await chat.open()
    with pytest.raises(RetryAfter) as raised:
        await chat.listen(Core(fake))
    assert (raised.value.seconds, fake.identified_at) == (3600, [])


def test_a_day_of_failing_sessions_stays_under_the_limit(monkeypatch):
    now, started, longest, budget = 1, 0, 0, SessionBudget()
    monkeypatch.setattr(session.time, "monotonic", lambda: now)
    while now < 86_000:
        limit = {"remaining": 1000 - started, "reset_after": int(86_400 - now) * 1000}
        try:
            budget.check(GatewayInfo.model_validate({"url": "", "session_start_limit": limit}))
        except RetryAfter as wait:
            longest = max(longest, wait.seconds)
            now += wait.seconds + 0.001
        else:
            budget.spend()
            started += 1
    assert 900 < started <= 990
    assert longest < 300


async def test_a_click_does_not_wait_behind_a_message_that_needs_a_look_up(fake, bot):
    await bot.send(Place(fake.room), Card("May I?", buttons=(Button("Yes", "y", "approve"),)))
    fake.held_methods.add("GET /guilds/{guild}/roles")
    await fake.say(fake.sender, "<@&55> look")
    await fake.click(fake.approver, fake.posted[0], "Yes")
    await fake.until(lambda: fake.answered_clicks)
    assert (len(bot.core.clicks), bot.core.messages, fake.notices) == (1, [], [])
