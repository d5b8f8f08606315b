"""A task that starts from `base`, and not from the owner's folder."""

import pytest

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace.opening import delete_task_folder
from tests.runner.shop import contents

NEWS = "cd ../mate; echo {0} > {0}.txt; git add -A; git commit -qm {0}; git push -q origin HEAD"


@pytest.fixture(autouse=True)
def busy_owner(shop):
    shop.add_remote()
    shop.sh("""
        git switch -qc wip; echo wip > wip.txt; git add -A; git commit -qm 'WIP do not ship'
        echo unfinished >> app.txt; echo private > notes-private.txt; echo KEY=1 > .env
    """)
    shop.sh(NEWS.format("news"))


@pytest.mark.parametrize("base", ["origin/main", "main"])
async def test_it_has_the_remotes_newest_commit_and_none_of_the_owners_work(shop, base):
    before = contents(shop.project), shop.git_state(), shop.sh("git rev-parse origin/main")

    task = await shop.task(base=base)

    newest = shop.sh("git -C ../mate rev-parse HEAD").strip()
    assert (await task.sh("git rev-parse HEAD origin/main")).split() == [newest, newest]
    assert await task.sh("ls; git status --short") == "app.txt\ndocs\nnews.txt\nold.txt"
    assert await task.sh("cat .env; grep -c unfinished app.txt || true") == "KEY=1\n0"
    assert str(task.sandbox.prepared.started_from) == f"`origin/main` at {newest[:7]}"
    assert (
        contents(shop.project),
        shop.git_state(),
        shop.sh("git rev-parse origin/main"),
    ) == before


async def test_with_no_base_the_owners_branch_is_named(shop):
    task = await shop.task()
    assert str(task.sandbox.prepared.started_from) == "the owner's `wip`, with uncommitted work"


async def test_a_spare_copy_catches_up_and_can_take_another_base(shop):
    task = await shop.task(base="origin/main", level="contained")
    shop.sh(NEWS.format("later"))
    await task.refresh()
    assert await task.sh("cat later.txt") == "later"

    shop.sh("cd ../mate; git switch -qc release/1 HEAD~2; " + NEWS.format("patch"))
    assert task.sandbox.start_from("release/1")
    await task.refresh()

    assert await task.sh("ls *.txt") == "app.txt\nold.txt\npatch.txt"
    assert not task.sandbox.start_from("release/1")


@pytest.mark.parametrize("ref", ["refs/tags/v1", "refs/pull/7/head"])
async def test_a_tag_or_a_pull_request_can_be_the_base(shop, ref):
    shop.sh(f"cd ../mate; git commit -q --allow-empty -m there; git push -q origin HEAD:{ref}")
    task = await shop.task(base=ref.removeprefix("refs/tags/"))
    assert await task.sh("git log -1 --format=%s") == "there"


async def test_sync_merges_the_base_and_not_the_owners_folder(shop):
    task = await shop.task(base="origin/main")
    await task.turn("echo fix > fix.txt")
    shop.sh(NEWS.format("later"))

    synced = await task.sync()

    assert synced.files == ("later.txt",)
    assert await task.sh("git diff --name-only origin/main") == "fix.txt"
    assert "later" not in await task.diff()


async def test_a_removed_copy_comes_back_while_the_remote_is_away(shop):
    task = await shop.task(base="origin/main")
    await task.turn("echo fix > fix.txt")
    assert await task.remove()
    shop.sh("mv ../hub.git ../gone.git")

    await task.prepare()

    assert await task.sh("cat fix.txt news.txt") == "fix\nnews"
    await task.sandbox.close()
    await delete_task_folder(task.folder)
    assert not shop.sh("git for-each-ref refs/imbridge")


async def test_a_submodule_is_at_the_commit_that_the_base_names(shop):
    shop.sh("git stash -qu; git switch -q main; git pull -q")
    shop.add_submodule()
    shop.sh("git push -q; cd vendor/lib; echo mine >> lib.txt; git commit -qam mine")

    task = await shop.task(base="origin/main")

    assert await task.sh("git status --short; tail -1 vendor/lib/lib.txt") == "20"


async def test_a_base_that_cannot_be_fetched_says_why(shop):
    with pytest.raises(Problem, match=r"`origin` has no branch `master`.*default branch is `main`"):
        await shop.task(base="master")
    shop.sh("mv ../hub.git ../gone.git")
    with pytest.raises(Problem, match=r"Git could not use `origin`.*not appear to be a git repo"):
        await shop.task("t2", base="main")
