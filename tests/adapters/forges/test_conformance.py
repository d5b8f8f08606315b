"""What every forge's adapter promises, against the real Gitea and the two stand-ins."""

from pathlib import Path

import pytest

from imbridge.config.forges import git_settings
from imbridge.config.model import ForgeSettings, Project
from imbridge.plugins import forge_plugin
from imbridge.ports.forge import (
    BadToken,
    Forbidden,
    ForgeError,
    NoAnswer,
    NotFound,
    RateLimited,
    Repository,
)
from tests.adapters.forges.clients import client, open_one, with_branch
from tests.fakes.forge import KINDS, REVIEWER, git

on_stand_ins = pytest.mark.parametrize("host", ["github", "gitlab"], indirect=True)


@pytest.fixture(params=KINDS)
async def host(request, tmp_path):
    async with with_branch(request.param, tmp_path) as host:
        yield host


@pytest.fixture
async def forge(host):
    async with client(host) as forge:
        yield forge


async def test_a_pull_request_from_its_opening_to_its_merge(host, forge):
    assert await forge.repository() == Repository("main", can_push=True)
    assert await forge.find("fix/cart") is None
    pull = await open_one(forge, "Why\n\n/merge\r\n/usr/bin")
    (there,) = await host.pulls()
    assert (there.state, there.title, there.draft) == ("open", "修复 cart", False)
    assert (there.commits, there.files, there.url) == (["Fix the cart"], ["cart.py"], pull.url)
    assert there.body.endswith("\n/usr/bin")
    assert pull.url == f"{host.url}/{host.repository}/{forge_plugin(host.kind).pull_path}/1"
    assert pull.head_commit == (await host.branches())["fix/cart"]
    assert (pull.head_branch, pull.base_branch, pull.fork_ref) == ("fix/cart", "main", None)
    assert (await forge.find("fix/cart")).number == 1
    with pytest.raises(ForgeError, match="already exists"):
        await open_one(forge)

    assert await forge.comments(1) == await forge.failed_checks(pull) == []
    await host.comment(1, "Why two?")
    await host.review(1, "Not yet.", lines=[("cart.py", 2, "Off by one")])
    await host.review(1, approve=True)
    comments = await forge.comments(1)
    assert len({comment.id for comment in comments}) == len(comments)
    assert {comment.author for comment in comments} == {REVIEWER}
    assert {(c.text, c.place) for c in comments if c.text} == {
        ("Why two?", ""),
        ("Not yet.", ""),
        ("Off by one", "cart.py:2"),
    }
    assert [c.verdict for c in comments if c.verdict] == ["changes requested", "approved"]

    await host.fail_check(1, "tests", "collected 3\nFAILED test_total")
    (check,) = await forge.failed_checks(pull)
    log = await forge.log(check.job) if check.job else check.summary
    assert check.name == "tests"
    assert "collected 3\nFAILED test_total" in log
    assert not any(noise in log for noise in ("\x1b", "2026-", "section_", "Clean", "cleanup"))
    await host.fail_check(1, "tests", "again")
    assert [each.id != check.id for each in await forge.failed_checks(pull)] == [True]

    await host.merge(1)
    assert (await forge.get(1)).state == (await forge.find("fix/cart")).state == "merged"


async def test_a_branch_is_found_by_its_open_pull_request_and_never_by_a_forks(host, forge):
    await open_one(forge)
    await host.close(1)
    assert (await forge.find("fix/cart")).state == "closed"
    await open_one(forge, draft=True)
    assert (await forge.find("fix/cart")).number == 2
    assert (await host.pulls())[1].draft

    commit = await host.push_as_colleague("patch-1", {"a": "b"})
    await host.open_as_colleague("patch-1", "From outside", fork=True)
    assert await forge.find("patch-1") is None
    assert await host.read("rev-parse", (await forge.get(3)).fork_ref) == commit


async def test_git_can_push_with_the_token_and_each_refusal_has_its_reason(host, forge, tmp_path):
    async with client(host, token="0" * 40) as stranger:
        with pytest.raises(BadToken):
            await stranger.repository()
    async with client(host, repository="acme/other") as elsewhere:
        with pytest.raises(NotFound):
            await elsewhere.repository()
    with pytest.raises(NotFound):
        await forge.get(7)
    with pytest.raises(ForgeError, match=r"head is invalid|does not exist|not found|couldn't"):
        await open_one(forge, branch="never-pushed")
    await git_with_token(host, tmp_path / "shop", "push", "origin", "main:copy")
    assert "copy" in await host.branches()
    await host.protect("fix/*")
    with pytest.raises(AssertionError, match=r"(?i)protected"):
        await host.push_as_colleague("fix/cart", {"a": "b"})


async def git_with_token(host, folder, *arguments):
    project = Project(path=Path(), forge=ForgeSettings(**host.settings()))
    settings = git_settings(project, host.remote_url).items()
    return await git(
        folder, *(word for k, v in settings for word in ("-c", f"{k}={v}")), *arguments
    )


@on_stand_ins
async def test_the_token_follows_no_redirect_to_another_host(host, forge, tmp_path):
    host.moved_to = host.elsewhere
    for request in (forge.repository(), open_one(forge)):
        with pytest.raises(ForgeError, match=f"redirects to {host.elsewhere}"):
            await request
    with pytest.raises(AssertionError, match="307"):
        await git_with_token(host, tmp_path / "shop", "fetch", "origin")
    assert host.tokens_elsewhere == []


@on_stand_ins
async def test_reading_again_is_conditional_and_misses_no_page(host, forge):
    await open_one(forge)
    for count in (99, 100, 101, 230):
        for number in range(len(await forge.comments(1)), count):
            await host.comment(1, str(number))
        assert [c.text for c in await forge.comments(1)] == [*map(str, range(count))]
    host.note(1, "a draft, or an internal note", "draft")
    await forge.comments(1)
    host.requests.clear()
    assert len(await forge.comments(1)) == 230
    assert {status for _, _, status in host.requests} == {304}


@on_stand_ins
async def test_limits_missing_rights_and_outages_are_told_apart(host, forge):
    host.read_only = True
    assert not (await forge.repository()).can_push
    with pytest.raises(Forbidden, match="access token"):
        await open_one(forge)
    host.limited_for = 600
    with pytest.raises(RateLimited) as limit:
        await forge.repository()
    assert 595 < limit.value.seconds < 605
    host.down = True
    with pytest.raises(NoAnswer, match=r"^HTTP 502$"):
        await forge.repository()


@pytest.mark.parametrize("host", ["github"], indirect=True)
async def test_a_fine_grained_token_gets_the_end_of_a_long_log_from_another_host(host, forge):
    host.fine_grained = True
    pull = await open_one(forge)
    await host.fail_check(1, "tests", "passed\n" * 100_000 + "FAILED test_total")
    (check,) = await forge.failed_checks(pull)
    log = await forge.log(check.job)
    assert log.endswith("FAILED test_total\nProcess completed with exit code 1.")
    assert len(log) < 300_000
    assert host.tokens_elsewhere == [None]
