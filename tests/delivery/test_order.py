"""A task's messages keep their order, and cards go first."""

import asyncio

import pytest

from imbridge.delivery import kept_quotas, sender
from imbridge.ports.chat import OutcomeUnknown, Place, Quota
from imbridge.util.clock import SYSTEM_CLOCK
from tests.delivery.sending import answer, card, spoil, texts


async def test_after_an_outage_a_tasks_answers_come_in_order(outbox, fake, monkeypatch):
    monkeypatch.setattr(sender, "_LONGEST_BACKOFF", 0.02)
    failures = iter([True] * 9)
    spoil(outbox, "post", OutcomeUnknown("502"), lambda *_: next(failures, False))
    for number in range(6):
        answer(outbox, fake, f"Answer {number}")
    await fake.until(lambda: len(fake.posted) == 6)
    assert texts(fake) == [f"Answer {number}" for number in range(6)]


async def test_a_card_takes_its_tasks_earlier_message_along_and_passes_others(outbox, fake):
    answer(outbox, fake, "Another task's", task="other")
    answer(outbox, fake, "Read this first")
    card(outbox, fake, "May I?")
    await fake.until(lambda: len(fake.posted) == 3)
    assert texts(fake)[0] == "Read this first"


async def test_a_card_goes_ahead_of_other_rooms_replies(new_outbox, fake):
    outbox = await new_outbox({"total_quotas": (Quota(1, 0.1),)})
    for number in range(8):
        answer(outbox, fake, f"Reply {number}", task=f"t{number}")
    await fake.message("Reply 0")
    before = len(fake.posted)
    card(outbox, fake, "May I?", room=fake.other_room)
    assert fake.posted.index(await fake.message("May I?")) <= before + 1


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_message_that_alone_keeps_failing_lets_all_pass_and_is_not_given_up(
    new_outbox, fake, monkeypatch
):
    outbox = await new_outbox({"group_quotas": ()})
    monkeypatch.setattr(sender, "_LONGEST_BACKOFF", 0.02)
    failed = asyncio.Queue()

    def is_odd(_, part):
        if fails := "odd" in part.payload and "later" not in texts(fake):
            failed.put_nowait(None)
        return fails

    spoil(outbox, "post", OutcomeUnknown("500"), is_odd)
    answer(outbox, fake, "odd")
    answer(outbox, fake, "later")
    for _ in range(12):
        await failed.get()
    assert texts(fake) == []  # it may be an outage
    for number in range(3):
        answer(outbox, fake, f"other {number}", task="other")
        await fake.message(f"other {number}")
        for _ in range(failed.qsize() + 1 if number < 2 else 0):
            await failed.get()
    await fake.message("odd")
    assert texts(fake)[-2:] == ["later", "odd"]


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_burst_counts_against_the_quotas_after_a_restart(new_outbox, fake, monkeypatch):
    async def restarted(outbox, uptime):
        await outbox.close()
        monkeypatch.setattr(kept_quotas, "monotonic", lambda: uptime)
        return await new_outbox(quotas)

    def delay(room):
        return outbox.sender.quotas.pacer(Place(room), edit=False).delay()

    quotas = {"group_quotas": (Quota(2, 3600),)}
    monkeypatch.setattr(kept_quotas, "monotonic", lambda: 5000)
    outbox = await new_outbox(quotas)
    for text in ("One", "Two"):
        answer(outbox, fake, text)
    await outbox.flush(60)
    outbox = await restarted(await restarted(outbox, 6000), 7000)
    assert (1000 < delay(fake.room) <= 1600, delay(fake.other_room)) == (True, 0)
    outbox = await restarted(outbox, 8600)
    assert delay(fake.room) == 0
    outbox = await restarted(outbox, 600)  # after a reboot, at least the uptime has passed
    assert 2400 < delay(fake.room) <= 3000


@pytest.mark.parametrize("platform", ["dingtalk"])
@pytest.mark.parametrize("jump", [-86_400, 86_400])
async def test_setting_the_clock_changes_no_quota(new_outbox, fake, monkeypatch, jump):
    quotas = {"group_quotas": (Quota(1, 3600),)}
    outbox = await new_outbox(quotas)
    answer(outbox, fake, "One")
    await outbox.flush(60)
    await outbox.close()
    then = SYSTEM_CLOCK.now() + jump
    monkeypatch.setattr(SYSTEM_CLOCK, "now", lambda: then)
    outbox = await new_outbox(quotas)
    assert 3000 < outbox.sender.quotas.pacer(Place(fake.room), edit=False).delay() <= 3600


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_burst_counts_against_the_quotas_after_a_crash(new_outbox, fake, monkeypatch):
    monkeypatch.setattr(kept_quotas, "_SAVE_SECONDS", 0)
    quotas = {"group_quotas": (Quota(2, 3600),)}
    crashed = await new_outbox(quotas)
    for text in ("One", "Two"):
        answer(crashed, fake, text)
        await crashed.flush(60)
    outbox = await new_outbox(quotas)
    assert outbox.sender.quotas.pacer(Place(fake.room), edit=False).delay() > 3000
