"""A post takes effect, and its receipt is lost."""

import time

import pytest

from adapters.chats.shared import web
from imbridge.ports.chat import File, ReceiptLost
from tests.delivery.sending import answer, card, request, spoil, texts

COPIES = {"slack": 1, "matrix": 1, "discord": 1, "feishu": 1, "telegram": 3, "dingtalk": 3}


async def test_lost_receipts_cause_no_copy_where_it_can_be_known_and_few_elsewhere(outbox, fake):
    fake.fail("drop", 3)
    answer(outbox, fake, "The figures.")
    answer(outbox, fake, "The next.")
    await fake.message("The next.")
    await outbox.flush(60)
    assert texts(fake).count("The figures.") == COPIES[fake.name]
    if COPIES[fake.name] > 1:
        await fake.message("did not confirm a message of task k7m2")


@pytest.mark.parametrize("platform", ["telegram"])
async def test_receipts_that_are_too_slow_count_as_lost(new_outbox, fake, monkeypatch):
    outbox = await new_outbox()
    monkeypatch.setattr(web, "CALL_SECONDS", 0.3)
    with fake.holding_cards("receipt"):
        assert await card(outbox, fake, "Asked by Sam").arrival is None
    assert texts(fake).count("Asked by Sam") <= 3


@pytest.mark.parametrize("platform", ["telegram"])
@pytest.mark.parametrize("outage", ["a server error", "silence"])
async def test_an_outage_never_counts_as_lost_receipts(outbox, fake, outage):
    if outage == "silence":
        outbox.sender.connected, tries = False, iter([True] * 5)
        spoil(outbox, "post", ReceiptLost("no answer"), lambda *_: next(tries, False))
    else:
        fake.fail("error", 5)
    answer(outbox, fake, "The figures.")
    await outbox.flush(60)
    assert texts(fake) == ["The figures."]


@pytest.mark.parametrize("platform", ["slack"])
class TestOnSlack:
    async def test_a_card_and_a_file_in_a_thread_are_found(self, outbox, fake):
        thread = (await fake.mention(fake.sender, "Hello")).thread
        fake.fail("drop", 2)
        ref = await card(outbox, fake, "May I?", thread=thread).arrival
        await outbox.send_file(request(fake, thread=thread), File("a.txt", b"a"))
        await outbox.flush(60)
        assert (texts(fake), ref.id) == (["May I?", "a.txt"], fake.posted[0].id)

    async def test_a_post_is_found_after_a_restart(self, outbox, new_outbox, fake):
        with fake.holding_cards("receipt"):
            answer(outbox, fake, "Asked and answered.")
            await fake.message("Asked and answered.")
            await outbox.close()
        await (await new_outbox()).flush(60)
        assert texts(fake) == ["Asked and answered."]

    @pytest.mark.parametrize("in_thread", [False, True])
    async def test_a_post_is_found_though_the_clock_is_ahead(
        self, outbox, fake, monkeypatch, in_thread
    ):
        thread = (await fake.mention(fake.sender, "Hello")).thread if in_thread else None
        monkeypatch.setattr(outbox.clock, "now", lambda: time.time() + 3600)
        fake.fail("drop")
        answer(outbox, fake, "The figures.", thread=thread)
        await outbox.flush(60)
        assert texts(fake) == ["The figures."]

    async def test_an_app_that_may_not_read_the_room_has_the_cap(self, outbox, fake):
        fake.scopes.remove("channels:history")
        fake.fail("drop", 9)
        answer(outbox, fake, "The figures.")
        await outbox.flush(60)
        assert texts(fake).count("The figures.") == 3
