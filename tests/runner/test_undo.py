"""`undo` takes a copy back turn by turn, and loses nothing."""

import pytest

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace import undoing
from tests.runner.shop import contents


async def undo(task):
    undone = await task.sandbox.undo(task.consent)
    assert await task.deliver() is None
    return undone


@pytest.mark.parametrize("level", ["standard", "contained"])
async def test_each_undo_goes_back_one_turn_that_changed_something(shop, level):
    shop.sh("echo mine > notes.txt")
    task = await shop.task(level=level)
    start, owners = contents(task.root), contents(shop.project)
    await task.turn("echo 1 > one.txt; rm old.txt notes.txt; chmod +x app.txt")
    first = contents(task.root)
    await task.turn("echo 2 > one.txt; git commit -qam own; git switch -qc fix; touch two.txt")
    await task.turn("cat app.txt")

    undone = await undo(task)
    assert undone.files == ("one.txt", "two.txt")
    assert contents(task.root) == first
    assert await task.sh("git branch --show-current") == "imbridge/t1"
    assert shop.sh("git show imbridge/t1:one.txt") == "1"

    await undo(task)
    assert contents(task.root) == start
    assert (await task.diff(), shop.branches()) == ("", [])
    with pytest.raises(Problem, match="nothing to undo"):
        await undo(task)

    await task.turn("echo 3 > three.txt")
    await task.apply()
    assert contents(shop.project) == owners | {"three.txt": (b"3\n", False)}
    await task.sandbox.remove(force=True)
    shop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert shop.sh(f"git show {undone.commit}:one.txt") == "2"


@pytest.mark.parametrize(
    "mess",
    [
        "echo 2 > one.txt; touch refused",
        "git rebase -q --exec false HEAD^ || echo 2 > one.txt",
        "git switch -qc b main; echo 2 > one.txt; git add .; git commit -qm b; git merge - || :",
    ],
)
async def test_a_turn_that_could_not_be_committed_is_undone_alone(shop, mess):
    hook = ".git/hooks/pre-commit"
    shop.sh(f"printf '#!/bin/sh\\n[ ! -e refused ]' > {hook}; chmod +x {hook}")
    task = await shop.task()
    await task.turn("echo 1 > one.txt")
    first = contents(task.root)
    with pytest.raises(Problem, match="not on a branch yet"):
        await task.turn(mess)
    undone = await undo(task)
    assert contents(task.root) == first
    assert "2" in await task.sh(f"git show {undone.commit}:one.txt")
    assert (await task.turn("touch next.txt")).files == ("next.txt",)


async def test_what_the_undone_turn_had_git_ignore_stays_and_is_not_delivered(shop):
    shop.sh("echo A=1 > .env")
    task = await shop.task()
    await task.turn("echo results >> .gitignore; mkdir results; echo 1 > results/a; rm .env")
    assert (await undo(task)).files == (".gitignore",)
    assert await task.sh("cat results/a .env") == "1\nA=1"


async def test_an_undone_sync_can_be_made_again(shop):
    task = await shop.task()
    await task.turn("echo 1 > one.txt")
    shop.sh("echo later > later.txt")
    await task.sync()
    await task.deliver()
    assert (await undo(task)).files == ("later.txt",)
    assert (await task.sync()).files == ("later.txt",)
    assert "later" not in await task.diff()


async def test_work_in_a_submodule_is_undone_too(shop):
    shop.add_submodule()
    task = await shop.task()
    start = contents(task.root)
    await task.turn("echo new > vendor/lib/lib.txt")
    assert (await undo(task)).files == ("vendor/lib/lib.txt",)
    assert contents(task.root) == start


async def test_a_branch_that_the_owner_has_checked_out_stays(shop):
    task = await shop.task()
    await task.turn("echo 1 > one.txt")
    await task.turn("echo 2 > one.txt")
    shop.sh("git switch -q imbridge/t1")
    await undo(task)
    assert shop.sh("git show imbridge/t1:one.txt imbridge/t1-2:one.txt") == "2\n1"


async def test_an_undo_that_is_cut_short_changes_nothing_and_can_be_repeated(shop, monkeypatch):
    task = await shop.task()
    await task.turn("echo 1 > one.txt")
    first = contents(task.root)
    await task.turn("echo 2 > one.txt; rm old.txt")
    second = contents(task.root)

    async def fail(*_):
        raise OSError("cut short")

    with monkeypatch.context() as patch:
        patch.setattr(undoing, "_move_branch", fail)
        with pytest.raises(Problem, match="cut short"):
            await undo(task)
    await task.prepare()
    assert contents(task.root) == second
    await undo(task)
    assert contents(task.root) == first
