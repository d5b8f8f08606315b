"""A task's copy starts from what the owner sees, and leaves the owner's things alone."""

import asyncio
import shutil

import pytest

from imbridge.ports.phrase import Problem
from imbridge.ports.process import Program
from imbridge.ports.work import Delivery
from imbridge.runner.workspace.opening import delete_task_folder
from tests.runner.shop import contents

DIRTY = """
    echo stashed >> app.txt; git stash -q
    echo edited >> app.txt; rm old.txt; chmod +x docs/guide.md; ln -s app.txt link
    echo staged > staged.txt; git add staged.txt; echo again >> staged.txt
    mkdir 'new folder'; echo new > 'new folder/ü "*.txt'; echo odd > "$(printf 'a\\377\\nb')"
"""


async def test_two_tasks_and_an_editing_owner_at_once(shop):
    shop.sh(DIRTY + "touch .gitignore")  # a plain `git status` would now rewrite the index
    state, files = shop.git_state(), contents(shop.project)
    first, second = await asyncio.gather(shop.task("t1"), shop.task("t2"))
    assert contents(first.root) == contents(second.root) == files

    deliveries = await asyncio.gather(
        first.turn("git stash clear; git branch -D main; git gc -q; echo one > one.txt"),
        second.turn("sed -i 's/^line 2$/two/' app.txt; git stash -q; git stash pop -q"),
        asyncio.to_thread(shop.sh, "echo mine > mine.txt"),
    )

    assert deliveries[:2] == [
        Delivery("imbridge/t1", ("one.txt",), 1, 0),
        Delivery("imbridge/t2", ("app.txt",), 1, 1),
    ]
    assert shop.git_state() == state
    assert contents(shop.project) == files | {"mine.txt": (b"mine\n", False)}
    assert await first.apply() + await second.apply() == ("one.txt", "app.txt")
    assert shop.git_state() == state
    assert shop.sh("sed -n '2p;$p' app.txt") == "two\nedited"
    shop.sh("git fsck --strict")


@pytest.mark.parametrize(
    "setup",
    [
        "echo x > forced.log; git add -f forced.log",
        "echo x > later.txt; git add -N later.txt",
        "git update-index --assume-unchanged app.txt old.txt; echo x >> app.txt; rm old.txt",
        "git update-index --skip-worktree app.txt; echo x >> app.txt",
        "git rm -q --cached old.txt",
        "git mv old.txt renamed.txt",
        "rm old.txt; mkdir old.txt; echo x > old.txt/inner; rm -r docs; echo x > docs",
        "mv docs manual; ln -s manual docs",
        "git config core.splitIndex true; git update-index --split-index; echo x >> app.txt",
        "git checkout -q --detach",
        "git sparse-checkout set --sparse-index other; echo x >> app.txt",
        "git config core.autocrlf true; rm app.txt old.txt docs/* .gitignore; git checkout -q .",
        "git config status.showUntrackedFiles no; echo x > new.txt",
        "git init -q inner; echo x > inner/file",
        "git init -q inner; cd inner; echo x > a; git add a; git commit -qm a; echo y > b",
        "rm -rf .git; git init -q --object-format=sha256; git add app.txt; git commit -qm a",
        "git commit -qm b --allow-empty; git clone -q --depth 1 file://$PWD ../c; rm -rf .git;"
        "mv ../c/.git .",
    ],
)
async def test_the_copy_is_the_owners_directory_as_it_stands(shop, setup):
    shop.sh(setup)
    state = shop.git_state()
    task = await shop.task()
    assert contents(task.root) == contents(shop.project)
    assert await task.sh("git status --porcelain; git log > /dev/null") == ""
    assert await task.deliver() is None
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)
    assert shop.git_state() == state
    assert await task.remove()


async def test_a_project_may_be_a_linked_worktree(shop):
    shop.sh("git worktree add -q ../side; echo x >> ../side/app.txt")
    task = await shop.task(path=shop.account / "side")
    assert contents(task.root) == contents(shop.account / "side")
    await task.turn("echo x > made.txt")
    assert shop.branches() == ["imbridge/t1"]


async def test_the_owners_other_worktrees_stay_out_of_the_copy(shop):
    files = contents(shop.project)
    shop.sh("git worktree add -q trees/side")
    assert contents((await shop.task()).root) == files


async def test_ignored_files_come_only_if_listed_and_are_never_committed(shop):
    shop.sh("""
        mkdir build; echo a > build/cache; echo b > keep.log; echo c > other.log
        printf '\\357\\273\\277build/\\r\\n# a comment\\r\\nkeep.log\\r\\n' > .worktreeinclude
    """)
    task = await shop.task()
    assert contents(shop.project).keys() - contents(task.root).keys() == {"other.log"}
    await task.turn("echo x > made.txt")
    assert not {"keep.log", "build"} & {*shop.sh("git ls-tree --name-only imbridge/t1").split()}


async def test_absolute_links_into_the_project_lead_into_the_copy(shop):
    shop.sh("""
        ln -s $PWD/app.txt docs/tracked; git add -A; git commit -qm link
        ln -s $PWD/docs untracked; ln -s $PWD/old.txt a.log; echo a.log > .worktreeinclude
    """)
    files = contents(shop.project)
    task = await shop.task(sandbox="off")
    delivery = await task.turn("echo x | tee docs/tracked untracked/guide.md a.log")
    assert delivery.files == ("app.txt", "docs/guide.md", "old.txt")
    assert contents(shop.project) == files
    assert await task.remove()


async def test_the_copy_outlives_the_owners_rewriting_and_gc(shop):
    shop.sh("echo staged > staged.txt; git add staged.txt")
    task = await shop.task()
    shop.sh("""
        git checkout -q --orphan fresh; git rm -qrf .; git commit -qm fresh --allow-empty
        git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now
    """)
    assert await task.sh("git show HEAD:staged.txt HEAD^:old.txt") == "staged\nold"
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)
    assert await task.remove()


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("rm -rf .git; git init -q", "has no commit yet"),
        ("rm -rf .git", "not in a git repository"),
        ("mkdir data; cd data; seq 10001 | xargs touch", "10001 untracked files.*`data`"),
        ("truncate -s 201M dump.sql", "201 MB.*`dump.sql`"),
        ("truncate -s 3G a.log; echo a.log > .worktreeinclude", "2048 MB.*`a.log`"),
    ],
)
async def test_what_cannot_be_copied_gets_a_clear_message(shop, setup, words):
    shop.sh(setup)
    task = shop.open(workspace="worktree")
    with pytest.raises(Problem, match=words):
        await task.prepare()
    assert await task.remove()


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick", "merge --squash"])
async def test_in_the_middle_of_the_owners_merge_a_task_starts_from_before_it(shop, operation):
    shop.sh("""git checkout -qb side; echo a > old.txt; git commit -qam a
        git checkout -q main; echo b > old.txt; git commit -qam b""")
    before = contents(shop.project)
    shop.sh(f"git {operation} side || :")
    task, words = await shop.task(), f"`git {operation.split()[0]}` is in progress"
    assert contents(task.root) == before
    assert words in task.told[0]
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)
    with pytest.raises(Problem, match=words):
        await task.sync()


async def test_a_task_keeps_its_copy_and_its_work_across_restarts_and_settings(shop):
    task = await shop.task()
    await task.sh("echo x > made.txt")
    again = await shop.task(workspace="in-place")
    assert again.root == task.root
    assert (await again.deliver()).files == ("made.txt",)
    assert shop.open("t2", workspace="in-place").root == shop.project


async def test_preparing_starts_over_after_a_failure_halfway(shop):
    shop.sh("""
        echo 'old.txt filter=f' > .gitattributes; git config filter.f.clean cat
        git config filter.f.smudge false; git config filter.f.required true
    """)
    task = shop.open()
    with pytest.raises(Problem, match="smudge filter f failed"):
        await task.prepare()
    shop.sh("git config filter.f.smudge cat; rm app.txt")
    await task.prepare()
    assert contents(task.root) == contents(shop.project)


async def test_preparing_can_be_stopped_while_a_filter_of_the_owners_hangs(shop):
    shop.sh("""
        echo 'new.txt filter=f' > .gitattributes; echo x > new.txt; mkfifo ../started
        git config filter.f.clean 'echo > ../started; sleep 1000'
    """)
    task = shop.open()
    preparing = asyncio.create_task(task.prepare())
    await asyncio.to_thread((shop.account / "started").read_text)
    preparing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await preparing
    shop.sh("git config filter.f.clean cat")
    await task.prepare()
    assert contents(task.root) == contents(shop.project)


async def test_refresh_brings_a_spare_copy_up_to_date_under_a_running_agent(shop):
    shop.sh("echo A=1 > .env; echo gone > gone.txt; git init -q inner; echo x > inner/x")
    task = await shop.task()
    script = "read _; cat .env; git log -1 --format=%s side; git config a.b; git status -s"
    agent = await task.launcher.spawn(Program(("sh", "-c", script)))
    shop.add_submodule()
    shop.sh("git checkout -qb side; git config a.b c; echo A=22 > .env; rm -rf gone.txt inner")
    shop.sh(DIRTY)

    await task.refresh()

    assert contents(task.root) == contents(shop.project)
    agent.stdin.close()
    assert await agent.stdout.read() == b"A=22\nsub\nc\n"
    shop.sh("echo twice >> app.txt")
    await task.refresh()
    assert contents(task.root) == contents(shop.project)
    assert await task.deliver() is None
    assert await task.diff() == ""


async def test_a_discarded_spare_leaves_nothing_behind(shop):
    shop.add_submodule()
    listing = "git for-each-ref; git -C vendor/lib for-each-ref"
    refs = shop.sh(listing)
    await shop.task()
    await delete_task_folder(shop.home.tasks / "t1")
    assert (shop.sh(listing), list(shop.home.tasks.iterdir())) == (refs, [])


async def test_an_unchanged_copy_costs_refresh_no_launch_and_deliver_one(shop, monkeypatch):
    shop.sh(DIRTY)
    task = await shop.task()
    launches, spawn = [], task.launcher.spawn
    monkeypatch.setattr(task.launcher, "spawn", lambda p: launches.append(p) or spawn(p))
    await task.refresh()
    assert launches == []
    assert await task.deliver() is None
    assert len(launches) == 1


async def test_push_goes_to_the_projects_real_remote(shop):
    shop.sh("git init -q --bare ../hub.git; git remote add origin ../hub.git; git push origin main")
    task = await shop.task()
    await task.turn("echo x > made.txt")
    await task.sh("git push -q; git rev-parse origin/main")
    assert shop.sh("git -C ../hub.git show imbridge/t1:made.txt") == "x"


async def test_commits_bear_the_identity_that_the_owner_uses_in_this_project(shop):
    shop.sh("""
        git config -f ../work.inc user.email 'work "\\ @example.org'
        git config --global "includeIf.gitdir:$PWD/.path" work.inc
    """)
    await (await shop.task()).turn("echo x > made.txt")
    assert shop.sh("git log -1 --format=%ae imbridge/t1") == 'work "\\ @example.org'
    (shop.account / ".gitconfig").unlink()
    await (await shop.task("t2")).turn("echo x > made.txt")
    assert shop.sh("git log -1 --format=%an imbridge/t2") == "imbridge"


async def test_a_copy_is_kept_when_its_project_is_gone(shop):
    task = await shop.task()
    await task.sh("echo x > made.txt")
    shutil.rmtree(shop.project)
    with pytest.raises(Problem, match=f"kept in `{task.root}`"):
        await task.deliver()
    assert not await task.remove()
