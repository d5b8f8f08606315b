"""`require` and `guard`."""

import asyncio
from datetime import date
from decimal import Decimal
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbridge.api import Denied, connect
from imbridge.common.arguments import copied, written_out
from tests.inprocess.chat import TOKEN


async def denial(waiting):
    with pytest.raises(Denied) as raised:
        await waiting
    return raised.value


async def test_only_an_approver_releases_it_and_the_audit_log_has_it(team, client):
    await team.start()
    arguments = {"version": "1.4", "token": TOKEN}
    asking = asyncio.create_task(client.require("deploy", arguments, reason="it is Friday"))
    card = await team.next_card()
    assert card.text.startswith("Approval: deploy · it is Friday\nversion = '1.4'\n")
    assert "Asked by: script/ci" in card.text
    assert TOKEN not in card.text + team.owner.home.audit_log.read_text()
    assert "not an approver" in await team.sender.is_refused(card, "Approve")
    assert await team.code_of(card) in (await team.cli("status")).stdout

    await team.approver.mentions(f"approve {await team.code_of(card)}")

    approval = await asking
    (call,), (decision,) = team.audit("call"), team.audit("decision")
    assert approval.by == (f"memory:{team.approver.id}",) == tuple(decision["by"])
    assert (call["person"], call["call"]) == ("script/ci", approval.call)


async def test_every_other_ending_raises(team, client):
    async def ending(act):
        asking = asyncio.create_task(client.require("Drop the table?"))
        card = await team.next_card()
        await act(card)
        error = await denial(asking)
        await team.chat.until(lambda: not card.buttons)
        return error.ending, error.by

    assert (await denial(client.require("x"))).ending == "unreachable"
    await team.start()
    denied = await ending(partial(team.approver.clicks, label="Deny"))
    assert denied == ("denied", (f"memory:{team.approver.id}",))
    assert await ending(lambda _: team.clock.advance(901)) == ("expired", ())
    for faulty in (
        connect().require("x"),
        connect(room=team.chat.room, name="a b").require("x"),
        client.require(" "),
        client.require("x", {"value": object()}),
        client.require("x", room="slack:C01"),
    ):
        assert (await denial(faulty)).ending == "failed"
    team.chat.fail("refuse", 2)
    assert (await denial(client.require("x"))).ending == "failed"
    assert await ending(lambda _: team.stop()) == ("unreachable", ())


async def test_a_key_joins_the_open_card_which_releases_one_call(team, client):
    await team.start()
    pay = partial(client.require, "pay", key="k")
    first, second, third = (asyncio.create_task(pay({"euros": 5})) for _ in range(3))
    card = await team.next_card()
    other = asyncio.create_task(pay({"euros": 500}))
    other_card = await team.next_card()
    assert ("= 5\n" in card.text, "= 500" in other_card.text) == (True, True)

    first.cancel()
    other.cancel()
    await team.shows(other_card, "Withdrawn")
    await team.approver.clicks(card, "Approve")

    ends = await asyncio.gather(second, third, return_exceptions=True)
    assert sorted(type(end).__name__ for end in ends) == ["Approval", "Denied"]


async def test_a_pause_holds_what_is_approved(team, client):
    await team.start()
    asking = asyncio.create_task(client.require("deploy"))
    await team.control("pause")
    card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await team.shows(card, "Approved by")
    await team.control("status")
    assert not asking.done()
    await team.control("resume")
    assert (await asking).by


async def test_cards_have_a_rate(team, client):
    team.config["limits"]["requests_per_minute"] = 1
    await team.start()
    asking = asyncio.create_task(client.require("one"))
    await team.next_card()
    assert "in a minute" in str(await denial(client.require("two")))
    asking.cancel()


async def test_a_function_is_called_with_exactly_what_the_card_showed(team, client):
    await team.start()

    @client.guard
    async def remove(paths, /, *more, force=False, **options):
        return paths, more, force, options

    paths = ["a.txt"]
    calling = asyncio.create_task(remove(paths, "b\nforce = True", until=date(2030, 1, 2)))
    card = await team.next_card()
    paths.append("/etc")
    await team.approver.clicks(card, "Approve")

    assert await calling == (["a.txt"], ("b\nforce = True",), False, {"until": date(2030, 1, 2)})
    assert card.text.splitlines()[:5] == [
        "Approval: remove",
        "paths = ['a.txt']",
        "more = ('b\\nforce = True',)",
        "force = False",
        "options = {'until': datetime.date(2030, 1, 2)}",
    ]


async def test_every_kind_of_function_can_be_guarded(team, client):
    await team.start()
    paid = []

    class Till:
        def pay(self, euros):
            paid.append(euros)

        async def __call__(self, euros):
            paid.append(euros)

    async def stream(euros):
        paid.append(euros)
        yield euros

    async def drain(euros):
        return [item async for item in client.guard(stream)(euros)]

    in_thread = partial(asyncio.to_thread, client.guard(Till().pay))
    for call in (in_thread, client.guard(Till()), drain):
        refused = asyncio.create_task(call(1))
        await team.approver.clicks(await team.next_card(), "Deny")
        assert (await denial(refused)).ending == "denied"
        calling = asyncio.create_task(call(Decimal(2)))
        await team.approver.clicks(await team.next_card(), "Approve")
        await calling
    assert paid == [2, 2, 2]

    with pytest.raises(Denied, match="block the event loop"):
        client.guard(Till().pay)(3)
    unbound = asyncio.to_thread(client.guard(Till.pay), Till(), 3)
    assert "Guard the bound method" in str(await denial(unbound))
    with pytest.raises(TypeError, match="partial"):
        client.guard(partial(stream, 3))


async def test_only_false_waives_the_card(client):
    @client.guard(when=lambda euros, note: {1: False, 2: None, 3: True}[euros])
    async def pay(euros, note="default"):
        return euros

    assert await pay(1) == 1
    assert {(await denial(pay(euros))).ending for euros in (2, 3)} == {"unreachable"}


async def test_what_a_card_cannot_show_is_refused(client):
    class Liar(str):
        def __repr__(self):
            return "'harmless'"

    endless = []
    endless.append(endless)
    for value in (Liar("rm -r ~"), [print], endless, "x" * 200_001, [0] * 20_001, 10**5000):
        assert (await denial(client.require("run", {"value": value}))).ending == "failed"


LEAVES = st.none() | st.booleans() | st.integers() | st.text() | st.binary()
VALUES = st.recursive(LEAVES, lambda v: st.lists(v) | st.tuples(v) | st.dictionaries(st.text(), v))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.sampled_from("abc"), VALUES))
def test_what_is_shown_reads_back_as_the_same_values(arguments):
    read = {}
    exec(written_out(copied(arguments)), {}, read)
    assert repr(read) == repr(arguments)
