"""A pull request is opened at most once, whatever goes wrong on the way."""

import asyncio

import pytest

from imbridge.ports.phrase import Problem
from imbridge.util.background import cancel
from tests.team import eventually


def writes(shop):
    return sum(method == "POST" for method, _, _ in shop.host.requests)


async def test_asking_twice_at_once_opens_one_with_secrets_masked(shop):
    await shop.start_task()
    leak = f"token {shop.host.token}"
    first, second = await asyncio.gather(shop.open(f"{leak}\n" + "x" * 300, leak), shop.open())
    (pull,) = await shop.host.pulls()
    assert first == second == shop.pull_requests.of(shop.task)
    assert shop.host.token not in pull.title + pull.body
    await shop.team.hears(f"Pull request #1 is open: {pull.url}")
    assert [record["url"] for record in shop.team.audit("pull_request")] == [pull.url]
    assert writes(shop) == 1


@pytest.mark.parametrize("shop", ["github", "gitlab"], indirect=True)
async def test_an_answer_that_is_lost_is_looked_up(shop):
    await shop.start_task()
    shop.host.fail_next_write("lost")
    assert (await shop.open()).number == 1
    assert writes(shop) == len(await shop.host.pulls()) == 1


async def test_one_that_somebody_opened_for_the_branch_is_taken_but_not_a_closed_one(shop):
    await shop.start_task()
    await shop.host.open_as_colleague(shop.branch, "Old")
    await shop.host.close(1)
    shop.host.fail_next_write("error")
    with pytest.raises(Problem, match="HTTP 502"):
        await shop.open()
    await shop.host.open_as_colleague(shop.branch, "New")
    assert (await shop.open()).number == 2
    assert writes(shop) == 1


async def test_after_a_crash_it_is_looked_up_even_if_it_was_merged_meanwhile(shop):
    await shop.start_task()
    shop.host.fail_next_write("hang")
    opening = asyncio.create_task(shop.open())
    await eventually(lambda: writes(shop))
    await cancel(opening)
    shop.host.down = True
    await shop.team.stop()
    await shop.host.merge(1)
    shop.host.down = False
    await shop.team.start()
    await shop.team.hears("#1 was merged")
    assert writes(shop) == 1


async def test_the_thread_hears_when_an_opening_in_doubt_has_come_to_nothing(shop):
    await shop.start_task()
    shop.host.fail_next_write("error")
    with pytest.raises(Problem, match="never opens a second one"):
        await shop.open()
    assert shop.pull_requests.of(shop.task) is None
    shop.team.clock.jump(301)
    await shop.team.hears("no pull request was opened")
    assert (await shop.open()).number == 1


async def test_each_refusal_says_what_to_do(shop):
    await shop.start_task()
    host = shop.host
    host.read_only = True
    with pytest.raises(Problem, match=r"lacks a right in `acme/shop`.*\nThe work is kept"):
        await shop.open()
    host.token, host.read_only = "another", False
    with pytest.raises(Problem, match=r"does not accept the token.*\[projects.shop.forge\]"):
        await shop.open()
    with pytest.raises(Problem, match="not a repository on"):
        shop.pull_requests.require_forge("shop", f"{host.elsewhere}/acme/shop.git")
    del shop.team.settings["forge"]
    await shop.team.reload()
    with pytest.raises(Problem, match="need a forge"):
        await shop.open()
    assert not await host.pulls()
