"""The limits on what is taken on: requests a minute, the queue, and budgets."""

import pytest

from tests.conversation import reply_to
from tests.team import eventually, say


async def test_requests_a_minute_are_limited_for_each_sender(team):
    team.config["limits"]["requests_per_minute"] = 2
    await team.start()
    for name in ("one", "two", "three"):
        await team.sender.mentions(f"!touch {name}")
    await team.hears("more than 2 requests in a minute")
    await team.approver.mentions("!touch four")
    await eventually(lambda: len(team.audit("turn")) == 3)
    assert {path.name for path in team.project.iterdir()} >= {"one", "two", "four"}
    assert not (team.project / "three").exists()


async def test_the_queue_is_bounded(team):
    team.config["limits"]["queued_requests"] = 1
    await team.start()
    await team.sender.mentions("!rm README.md")
    card = await team.next_card()
    await team.sender.mentions("!touch queued")
    await team.sender.mentions("!touch refused")
    await team.hears("The queue is full")
    await team.approver.clicks(card, "Deny")
    await team.hears("exit 0")
    assert (team.project / "queued").exists()
    assert not (team.project / "refused").exists()


@pytest.mark.parametrize(
    ("table", "budget", "others_may"),
    [("limits", {"daily_tokens": 50}, True), ("project", {"daily_cost_usd": 0.0001}, False)],
)
async def test_a_daily_budget_holds_across_a_restart(team, table, budget, others_may):
    (team.settings if table == "project" else team.config["limits"]).update(budget)
    await team.start()
    await team.sender.mentions(say("First."))
    await team.hears("First.")
    await team.stop()
    await team.start()
    await team.sender.mentions(say("Second."))
    await team.hears("used up today's budget")
    await team.approver.mentions(say("Third."))
    await team.hears("Third." if others_may else "used up today's budget")
    await team.sender.mentions("!cat README.md")
    await team.hears("A shop.")
    assert "Second." not in team.prompts()


async def test_a_sender_who_was_too_fast_is_served_again_a_minute_later(team):
    team.config["limits"]["requests_per_minute"] = 1
    await team.start()
    await reply_to(team, team.sender, say("First."), "First.")
    await reply_to(team, team.sender, say("Second."), "more than 1 requests in a minute")
    await team.clock.advance(61)
    await reply_to(team, team.sender, say("Third."), "Third.")
    assert "Second." not in team.prompts()


async def test_a_daily_budget_starts_afresh_the_next_day(team):
    team.config["limits"]["daily_tokens"] = 50
    await team.start()
    await reply_to(team, team.sender, say("First."), "First.")
    await reply_to(team, team.sender, say("Second."), "used up today's budget")
    team.clock.jump(25 * 3600)
    await reply_to(team, team.sender, say("Third."), "Third.")
