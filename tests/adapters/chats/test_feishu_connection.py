"""Feishu's long connection: its frames, its silences, and clicks that cross an update."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.chats.feishu import connection
from adapters.chats.feishu.frames import CONTROL, DATA, Frame
from approvals_cards import Button, Card
from imbridge.ports.chat import BadCredentials, Place
from tests.fakes.feishu import FakeFeishu
from tests.fakes.feishu_api import ONE

CARD = Card("May I?", buttons=(Button("Yes", "y", "approve"), Button("No", "n", "deny")))
DECIDED = replace(CARD, buttons=(), status="Approved.")


@pytest.fixture
async def fake():
    async with FakeFeishu() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


def test_a_ping_has_the_bytes_that_the_sdk_sends():
    ping = Frame(CONTROL, 7, {"type": "ping"})
    assert ping.encode().hex() == "08001000180720002a0c0a0474797065120470696e67"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary(max_size=40))
def test_any_bytes_are_a_frame_or_a_value_error(data):
    with suppress(ValueError):
        frame = Frame.decode(Frame(DATA, 7, {}).encode() + data)
        assert Frame.decode(frame.encode()) == frame


async def test_a_large_event_is_joined_and_nonsense_is_passed_over(fake, bot):
    fake.send_bytes(b"\xff" * 20)
    fake.send_bytes(Frame(DATA, 7, {"sum": "9999999", "seq": "x"}).encode())
    fake.push({"header": {"event_id": "1", "event_type": "im.message.message_read_v1"}})
    fake.push({"header": {"event_id": "2", "event_type": "im.message.receive_v1"}})
    await fake.say("cli_other_bot", "beep")
    await fake.direct(fake.sender, "")
    assert (await bot.asked("长" * 5000)).text == "长" * 5000
    await fake.until(lambda: not fake.unacknowledged)
    assert (len(bot.core.messages), bot.core.errors) == (1, [])


async def test_a_silent_socket_is_left_and_its_events_come_again(fake, new_bot, monkeypatch):
    monkeypatch.setattr(connection, "PONG_SECONDS", 0.2)
    fake.ping_seconds = 0
    bot = await new_bot().start()
    await fake.until(lambda: fake.sockets)
    fake.go_quiet()
    assert (await bot.asked("awake?")).text == "awake?"
    assert "went quiet" in str(bot.core.errors[0])


async def test_a_message_that_is_sent_during_a_restart_arrives(fake, bot, new_bot):
    await bot.stop()
    await fake.mention(fake.sender, "meanwhile")
    assert (await (await new_bot().start()).hears("meanwhile")).addressed


async def test_only_a_changed_secret_is_blamed_on_the_secret(fake, bot):
    for code in (1, 1000040343, 1000040350):
        fake.endpoint_error = code
        await fake.cut()
        await fake.until(lambda code=code: str(code) in str(bot.core.errors[-1:]))
    assert not any(isinstance(error, BadCredentials) for error in bot.core.errors)
    fake.secret = "another"
    await fake.until(lambda: isinstance(bot.core.errors[-1], BadCredentials))


async def test_an_update_that_a_late_click_undoes_is_repeated(fake, bot):
    [ref] = await bot.send(Place(fake.room), CARD)
    [card] = fake.posted
    send_bytes, on_its_way = fake.send_bytes, []
    fake.send_bytes = on_its_way.append
    await fake.click(fake.stranger, card, "Yes")
    await bot.chat.revise(ref, bot.chat.render(DECIDED)[0])
    assert not card.buttons
    send_bytes(*on_its_way)
    await fake.until(lambda: card.edits == 2)
    assert (card.buttons, fake.unacknowledged) == ({}, {})


async def test_a_click_does_not_wait_behind_a_message_that_needs_a_look_up(fake, bot):
    await bot.send(Place(fake.room), CARD)
    fake.held_methods.add(f"GET {ONE}")
    await fake.mention(fake.sender, "this one", follows=fake.posted[0])
    await fake.click(fake.approver, fake.posted[0], "Yes", tenant="theirs")
    [click] = await fake.until(lambda: bot.core.clicks)
    assert (bool(click.sender.doubt), bot.core.messages) == (True, [])
    await fake.until(lambda: len(fake.unacknowledged) == 1)  # only the message

    fake.click_seconds = 0  # to show that the fake notices a late answer
    await fake.click(fake.approver, fake.posted[0], "No")
    await fake.until(lambda: fake.violations)
    assert "too late" in fake.violations.pop()
