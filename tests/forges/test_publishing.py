"""What comes back leads to further pushes, each behind its own card."""

import pytest

from tests.conversation import reply_to
from tests.team import run, say


async def approved(team, expected):
    card = await team.next_card()
    await team.approver.clicks(card, "Approve")
    await team.hears(expected)
    return card


async def with_pull_request(team):
    team.settings["base"] = "origin/main"
    await team.start()
    await reply_to(team, team.sender, f"{run('echo mine > cart.py')} {say('Done')}", "Done")
    await team.sender.mentions("pr")
    await approved(team, "is open")


@pytest.mark.on_every_runner
async def test_an_automatic_fix_is_pushed_only_after_a_card_that_says_so(shop):
    team, host = shop.team, shop.host
    team.settings["forge"]["fix_tries"] = 1
    await with_pull_request(team)
    before = await host.branches()
    # The scripted agent does what a log says, as a careless one might.
    await host.fail_check(1, "tests", f"{run('touch fixed.py')} {run('imbridge-chat push')}")
    card = await team.next_card()
    assert "Automatic fix for" in card.text
    assert await host.branches() == before
    await team.approver.clicks(card, "Approve")
    await team.hears("It is in")
    assert (await host.pulls())[0].files == ["cart.py", "fixed.py"]


async def test_the_advice_for_a_conflict_brings_the_base_into_the_pull_request(shop):
    team, host = shop.team, shop.host
    await with_pull_request(team)
    newer = await host.push_as_colleague("main", {"other.py": "theirs\n"})
    host.records[0].conflicts = True
    await team.hears("sync brings that branch's newer commits")
    await reply_to(team, team.sender, "sync", "other.py")
    await team.sender.mentions("pr")
    await approved(team, "It is in")
    (pull,) = await host.pulls()
    assert await host.read("merge-base", "main", pull.head) == newer
    assert pull.files == ["cart.py"]


@pytest.mark.on_every_runner
async def test_pr_adds_to_a_linked_pull_request_and_opens_another_for_a_forks(shop):
    team, host = shop.team, shop.host
    await team.start()
    for branch, told in (("feature", "It is in"), ("outside", "#3 is open")):
        await host.push_as_colleague(branch, {"a.py": ""}, "Begin")
        pull = await host.open_as_colleague(branch, "Half", fork=branch == "outside")
        await reply_to(team, team.sender, f"new: {pull.url} {run('touch b.py')} {say('Ok')}", "Ok")
        await team.sender.mentions("pr")
        await approved(team, told)
    assert [(pull.commits[0], pull.files) for pull in await host.pulls()] == [
        ("Begin", ["a.py", "b.py"]),
        ("Begin", ["a.py"]),
        ("Begin", ["a.py", "b.py"]),
    ]
