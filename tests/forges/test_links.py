"""A request that links a pull request starts from its branch."""

import pytest

from tests.conversation import reply_to
from tests.fakes.forge import KINDS
from tests.team import run, say, task_of


async def colleagues(shop, branch="feature", **options):
    await shop.host.push_as_colleague(branch, {f"{branch}.py": "half done\n"})
    return await shop.host.open_as_colleague(branch, "Add a feature", "Still to do", **options)


async def start_from(shop, text, branch="feature"):
    """Returns the task's id, and whether its copy has the branch's file."""
    team = shop.team
    team.agent.received.clear()
    answer = await reply_to(team, team.sender, f"{text} {run('ls')} {say('Looked')}", "Looked")
    return task_of(answer), any(f"{branch}.py" in each for each in team.agent.received[1:])


@pytest.mark.parametrize("shop", KINDS, indirect=True)
async def test_the_task_gets_the_branch_the_description_and_what_was_said_so_far(shop):
    team = shop.team
    team.config["limits"]["spare_agents"] = 1
    pull, fork = await colleagues(shop), await colleagues(shop, "outside", fork=True)
    await shop.host.comment(1, "Said earlier")
    await team.start()

    task, has_branch = await start_from(shop, f"finish <{pull.url}/files>, please")
    assert has_branch
    await team.hears("adds to its branch feature")
    quoted = team.agent.prompts[-1].rpartition("</quoted>")[0]
    assert all(text in quoted for text in ("Add a feature", "Still to do", "Said earlier"))
    stored = shop.pull_requests.of(task)
    assert (stored.adopted, stored.head_branch, stored.base_branch) == (True, "feature", "main")
    await shop.host.comment(1, "Said later")
    await team.hears("Said later")
    assert not shop.told("Said earlier")

    task, has_branch = await start_from(shop, f"new: review {fork.url}", "outside")
    assert has_branch
    await team.hears("is in a fork")
    assert shop.pull_requests.of(task).from_fork


async def test_other_links_leave_the_base_as_it_is(shop):
    team, host = shop.team, shop.host
    pull, old = await colleagues(shop), await colleagues(shop, "old")
    await host.close(old.number)
    await team.start()
    for text, why in (
        (f"new: like {pull.url.replace('shop', 'other')}", None),
        (f"and in a later message {pull.url}", None),
        (f"new: {pull.url.replace(host.url, host.elsewhere)}", None),
        (f"new: compare {pull.url} and {old.url}", "several pull requests"),
        (f"new: redo {old.url}", "no longer open"),
    ):
        task, has_branch = await start_from(shop, text)
        assert not has_branch
        assert shop.pull_requests.of(task) is None
        if why:
            await team.hears(why)
    assert host.tokens_elsewhere == []


async def test_nothing_starts_if_the_link_cannot_be_read_and_it_can_be_sent_again(shop):
    pull = await colleagues(shop)
    await shop.team.start()
    shop.host.down = True
    await reply_to(shop.team, shop.team.sender, f"finish {pull.url}", "nothing was started")
    assert not shop.team.agent.prompts
    shop.host.down = False
    assert (await start_from(shop, f"finish {pull.url}"))[1]


async def test_a_project_in_place_stays_on_the_owners_folder(shop):
    pull = await colleagues(shop)
    shop.team.settings["workspace"] = "in-place"
    await shop.team.start()
    assert not (await start_from(shop, f"finish {pull.url}"))[1]
    await shop.team.hears("works in the owner's folder")
