"""`diff` and `apply` hold what the task did, whatever it has done to the history."""

import re

import pytest

from tests.runner.shop import contents

OWN = "sed -i 10s/.*/task/ app.txt; echo task > made.txt"


@pytest.fixture
def shop(shop):
    """The owner has unpushed and uncommitted work, and a teammate has pushed some."""
    shop.add_remote()
    shop.sh("""
        echo local > local.txt; echo x > test.key; git add -A; git commit -qm local
        sed -i 2s/.*/owner/ app.txt; echo private > notes.txt; rm old.txt
        cd ../mate; sed -i 18s/.*/mate/ app.txt; echo mate > mate.txt; git add -A
        git commit -qm mate; git push -q
    """)
    return shop


def changed_lines(patch):
    return re.findall(r"(?m)^[+-](?![+-]).*", patch)


@pytest.mark.parametrize("delivered_between", [False, True])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        (OWN, "git rebase -q origin/main"),
        (OWN, "git merge -q --no-edit origin/main"),
        (OWN, "git merge -q --no-commit origin/main"),
        (OWN, "git pull -q --rebase ../hub.git main"),
        (OWN, "git rebase -q origin/main; git reset -q --soft origin/main; git commit -qm squash"),
        (OWN, "git reset -q --soft HEAD^; git commit -q --amend --no-edit"),
        (OWN, "git push -q; git rebase -q origin/main; git push -qf"),
        (OWN, "git rebase -q --onto origin/main HEAD^"),
        ("git rebase -q origin/main", OWN),
        ("git checkout -qb fix origin/main", OWN),
        ("git reset -q --hard origin/main", OWN),
    ],
)
@pytest.mark.one_of("delivered_between")
async def test_other_peoples_changes_are_not_the_tasks(shop, first, then, delivered_between):
    task = await shop.task()
    await task.sh(f"git fetch -q; {first}; git add -A; git commit -qm own || :")
    if delivered_between:
        await task.deliver()
    await task.sh(then)
    assert changed_lines(await task.diff()) == ["-line 10", "+task", "+task"]
    delivery = await task.deliver()
    assert delivery is None or {*delivery.files} <= {"app.txt", "made.txt"}

    before = contents(shop.project)
    shop.sh("git gc -q --prune=now")
    assert await task.apply() == ("app.txt", "made.txt")
    assert shop.sh("sed -n '2p;10p;18p' app.txt") == "owner\ntask\nline 18"
    assert contents(shop.project).keys() == {*before, "made.txt"}
    await task.sandbox.remove(force=True)
    await task.prepare()
    assert changed_lines(await task.diff()) == ["-line 10", "+task", "+task"]


async def test_a_rebase_alone_is_no_work(shop):
    task = await shop.task()
    assert await task.turn("git pull -q --rebase origin main") is None
    assert (await task.diff(), shop.branches()) == ("", [])


async def test_the_tasks_edit_to_the_owners_untracked_file_survives_a_rebase(shop):
    task = await shop.task()
    await task.turn("echo more >> notes.txt")
    await task.turn("git pull -q --rebase origin main")
    assert changed_lines(await task.diff()) == ["+more"]
    assert await task.apply() == ("notes.txt",)


async def test_work_that_was_pushed_and_built_on_is_still_the_tasks(shop):
    task = await shop.task()
    await task.turn(f"git fetch -q; git reset -q --hard origin/main; {OWN}")
    await task.sh("git push -q origin HEAD:main")
    shop.sh("cd ../mate; git pull -q; echo later > mate.txt; git commit -qam later; git push -q")
    await task.turn("git pull -q origin main")
    assert await task.apply() == ("app.txt", "made.txt")


@pytest.mark.parametrize("then", ["", "git add app.env"])
async def test_the_owners_uncommitted_value_in_a_tracked_secret_file_stays_behind(shop, then):
    shop.sh("echo KEY= > app.env; git add -A; git commit -qm env")
    shop.sh(f"echo KEY=made-up > app.env; {then}")
    task = await shop.task()
    assert "without the owner's changes: app.env" in task.told[0]
    await task.turn("echo 1 > made.txt")
    shop.sh("echo MORE=made-up >> app.env")
    await task.sync()
    assert "made-up" not in shop.sh("git log -p -m imbridge/t1")
    assert await task.apply() == ("made.txt",)
    assert shop.sh("cat app.env") == "KEY=made-up\nMORE=made-up"
