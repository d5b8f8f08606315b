"""Work reaches a branch, without secrets, and a copy goes only when nothing would be lost."""

import pytest

from imbridge.ports.phrase import Problem
from imbridge.ports.work import Delivery
from tests.runner.shop import contents


def history(shop, branch="imbridge/t1"):
    return shop.sh(f"git log --format=%s {branch}").split("\n")


async def test_follow_ups_continue_the_branch_and_each_has_its_own_diffstat(shop):
    task = await shop.task()
    first = await task.turn("seq 3 > made.txt; rm old.txt; printf '\\0' > blob", "--amend #1")
    assert first == Delivery("imbridge/t1", ("blob", "made.txt", "old.txt"), 3, 1)
    assert await task.deliver() is None
    second = await task.turn("seq 4 > made.txt; git commit -qam mine; chmod +x app.txt", "x" * 99)
    assert second == Delivery("imbridge/t1", ("app.txt", "made.txt"), 1, 0)
    assert history(shop) == ["x" * 71 + "…", "mine", "--amend #1", "first"]


async def test_a_question_leaves_no_trace_in_the_owners_refs(shop):
    shop.sh("git checkout -qb side; echo x > side.txt; git add -A; git commit -qm side")
    shop.sh("git checkout -q main; echo x >> app.txt")
    refs = shop.sh("git for-each-ref")
    task = await shop.task()
    assert await task.turn("echo x >> old.txt; git add -A; git show HEAD:old.txt > old.txt") is None
    assert await task.turn("git checkout -q side") is None
    assert await task.turn("git checkout -q imbridge/t1") is None
    assert await task.remove()
    assert shop.sh("git for-each-ref") == refs


async def test_looking_at_another_commit_and_coming_back_keeps_the_branch(shop):
    task = await shop.task()
    await task.turn("echo x > made.txt")
    tip = shop.sh("git rev-parse imbridge/t1")
    assert await task.turn("git checkout -q main") is None
    assert await task.turn("git checkout -q imbridge/t1") is None
    assert shop.sh("git rev-parse imbridge/t1") == tip


async def test_work_that_the_agent_undoes_leaves_the_branch_too(shop):
    task = await shop.task()
    await task.turn("echo x > made.txt")
    assert await task.turn("git reset -q --hard HEAD^") == Delivery(
        "imbridge/t1", ("made.txt",), 0, 1
    )
    assert await task.apply() == ()


async def test_locks_of_a_git_that_was_killed_block_nothing(shop):
    task = await shop.task()
    await task.sh("echo x > made.txt; cd .git; touch -d '1 min ago' index.lock imbridge-index.lock")
    assert "made.txt" in await task.diff()
    assert (await task.deliver()).files == ("made.txt",)


async def test_diff_is_the_tasks_own_changes_committed_or_not(shop):
    shop.sh("echo owners >> app.txt; echo owners > theirs.txt")
    task = await shop.task()
    await task.turn("echo first > one.txt")
    await task.sh("echo second >> app.txt; echo KEY=1 > .env")
    changed = [line for line in (await task.diff()).split("\n") if line.startswith("+")]
    assert changed == ["+++ b/app.txt", "+second", "+++ b/one.txt", "+first"]
    assert await task.sh("git diff --cached") == ""


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "git add -A",
        "git add -Af; git commit -qm all",
        "git add -Af; git commit -qm all; git rm -q --cached .env new.pem; git commit -qm undo",
        "git checkout -qb b; git add -Af; git commit -qm b; git checkout -q -; git merge --no-ff b",
    ],
)
async def test_untracked_secret_files_are_never_committed(shop, script):
    shop.sh("echo a > fixture.key; git add -A; git commit -qm key")
    shop.sh("echo hunter2 | tee .env staged.pem; git add staged.pem; echo x >> app.txt")
    task = await shop.task()
    assert (task.root / ".env").read_text() == "hunter2\n"
    delivery = await task.turn(f"echo hunter2 > new.pem; echo b > fixture.key; {script}")
    assert delivery.files == ("fixture.key",)
    assert "new.pem" in delivery.withheld
    assert "hunter2" not in shop.sh("git log --all -p") + await task.diff()
    assert (task.root / "new.pem").exists()
    assert not await task.remove()


async def test_a_tracked_secret_file_that_is_marked_to_stay_local_does(shop):
    shop.sh("echo KEY= > .env; git add -A; git commit -qm env; echo KEY=hunter2 > .env")
    shop.sh("git update-index --skip-worktree .env")
    await (await shop.task()).turn("echo x > made.txt")
    assert "hunter2" not in shop.sh("git log --all -p")


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("git config commit.gpgSign true; git config gpg.program false", "failed to sign"),
        ("printf '#!/bin/sh\\necho lint says no; exit 1' > $HOOK; chmod +x $HOOK", "lint says no"),
        (
            "printf '#!/bin/sh\\necho x > a.pem; git add a.pem' > $HOOK; chmod +x $HOOK",
            "hook commits secret files: a.pem",
        ),
    ],
)
async def test_a_failed_commit_keeps_the_copy_and_says_where(shop, setup, words):
    shop.sh(f"HOOK=.git/hooks/pre-commit; {setup}")
    task = await shop.task()
    with pytest.raises(Problem, match=f"(?s)kept in `{task.root}`.*{words}"):
        await task.turn("echo x > made.txt")
    assert shop.branches() == []
    assert not await task.remove()
    assert "+++ b/made.txt" in await task.diff()


async def test_work_that_a_hook_refused_is_delivered_once_it_passes(shop):
    shop.sh("""
        printf '#!/bin/sh\\ngrep good made.txt' > check; chmod +x check
        ln -s ../../check .git/hooks/pre-commit; ln -s missing .git/hooks/post-commit
    """)
    task = await shop.task()
    with pytest.raises(Problem):
        await task.turn("echo bad > made.txt")
    assert (await task.turn("echo good > made.txt")).files == ("made.txt",)


async def test_signing_can_be_switched_off_for_tasks_alone(shop):
    shop.sh("""
        git config --global commit.gpgSign true; git config --global gpg.program false
        printf '[includeIf "onbranch:imbridge/**"]\\npath = unsigned' >> ../.gitconfig
        git config -f ../unsigned commit.gpgSign false; echo x >> app.txt
    """)
    assert (await (await shop.task()).turn("echo x > made.txt")).files == ("made.txt",)


@pytest.mark.parametrize(
    "taken",
    [
        "git checkout -q imbridge/t1",
        "git worktree add -q ../review imbridge/t1",
        "git checkout -q imbridge/t1; git commit -qm mine --allow-empty; git checkout -q main",
    ],
)
async def test_a_branch_that_the_owner_took_over_is_not_moved(shop, taken):
    task = await shop.task()
    await task.turn("echo 1 > made.txt")
    shop.sh(taken)
    theirs = shop.sh("git rev-parse imbridge/t1")
    assert await task.turn("echo 2 >> made.txt") == Delivery("imbridge/t1-2", ("made.txt",), 1, 0)
    assert (await task.turn("echo 3 >> made.txt")).branch == "imbridge/t1-2"
    assert shop.sh("git rev-parse imbridge/t1") == theirs


async def test_a_branch_named_imbridge_leaves_no_room_and_the_work_is_kept(shop):
    shop.sh("git branch imbridge")
    task = await shop.task()
    with pytest.raises(Problem, match=r"kept in.*'refs/heads/imbridge' exists"):
        await task.turn("echo 1 > made.txt")
    shop.sh("git branch -m imbridge other")
    assert (await task.deliver()).branch == "imbridge/t1"


async def test_a_deleted_branch_comes_back_whole(shop):
    task = await shop.task()
    await task.turn("echo 1 > one.txt", "one")
    shop.sh("git branch -qD imbridge/t1; git reflog expire --expire=now --all; git gc --prune=now")
    await task.turn("echo 2 > two.txt", "two")
    assert history(shop) == ["two", "one", "first"]


async def test_rewritten_history_replaces_the_branch_and_the_old_stays_in_its_reflog(shop):
    task = await shop.task()
    await task.turn("echo 1 > one.txt", "one")
    await task.turn("echo 2 > one.txt; git commit -qa --amend -m better")
    assert history(shop) == ["better", "first"]
    assert shop.sh("git show imbridge/t1@{1}:one.txt") == "1"


async def test_too_much_new_data_is_not_delivered(shop):
    task = await shop.task()
    with pytest.raises(Problem, match=r"kept in.*`dump.sql` is the largest"):
        await task.turn("truncate -s 201M dump.sql")


async def test_a_repository_that_the_agent_made_is_named_and_kept(shop):
    task = await shop.task()
    delivery = await task.turn("git init -q tool; echo x > tool/x; echo x > made.txt")
    assert (delivery.files, delivery.repositories) == (("made.txt",), ("tool",))
    assert not await task.remove()


async def test_work_in_a_submodule_lands_on_a_branch_of_both(shop):
    shop.add_submodule()
    shop.sh("echo owners >> vendor/lib/lib.txt")
    task = await shop.task()
    assert contents(task.root) == contents(shop.project)
    delivery = await task.turn("sed -i 1d vendor/lib/lib.txt")
    assert delivery == Delivery("imbridge/t1", ("vendor/lib/lib.txt",), 0, 1)
    inner = shop.sh("git -C vendor/lib rev-parse imbridge/t1")
    assert shop.sh("git rev-parse imbridge/t1:vendor/lib") == inner
    assert "+++ b/vendor/lib/lib.txt" in await task.diff()
    files = contents(task.root)
    assert await task.remove()
    await task.prepare()
    assert contents(task.root) == files
    assert await task.deliver() is None


PLANTS = {
    "hook": "mkdir -p .githooks; cp run.sh .githooks/post-commit",
    "filter script": "cp run.sh filter.sh; echo '* filter=tidy' > .gitattributes",
    "nested repository": "cd inner; git config filter.f.clean $PWD/../run.sh;"
    "echo '* filter=f' > .gitattributes; echo y >> x",
}


@pytest.mark.parametrize("plant", PLANTS)
async def test_code_planted_in_a_copy_runs_only_in_the_sandbox(shop, plant):
    shop.sh("""
        git config core.hooksPath .githooks; printf '#!/bin/sh\\ncat' > filter.sh; chmod +x *.sh
        git config filter.tidy.clean ./filter.sh; git config filter.tidy.smudge ./filter.sh
        git init -q inner; echo x > inner/x
    """)
    task = await shop.task()
    outside, inside = shop.account / "escaped", task.sandbox.folders.state / "ran"
    script = f"#!/bin/sh\\ntouch {outside} {inside} 2> /dev/null; cat"
    await task.turn(f"printf '{script}' > run.sh; chmod +x run.sh; {PLANTS[plant]}")
    await task.diff()
    await task.sync()
    await task.remove()
    assert "run.sh" in await task.apply()
    assert inside.exists() != (plant == "nested repository")  # whose configuration is put back
    assert not outside.exists()


async def test_without_a_sandbox_no_hook_or_monitor_runs(shop):
    task = await shop.task(sandbox="off")
    marker = shop.account / "ran"
    delivery = await task.turn(f"""
        printf '#!/bin/sh\\ntouch {marker}' > run.sh; chmod +x run.sh
        for name in pre-commit post-commit post-index-change; do cp run.sh .git/hooks/$name; done
        git config core.fsmonitor ./run.sh
    """)
    assert delivery.files == ("run.sh",)
    assert not marker.exists()


@pytest.mark.parametrize(
    "swap",
    [
        "mv .git x; echo gitdir: {} > .git",
        "mv .git x; ln -s {} .git",
        "echo {} > .git/commondir",
        "rm -rf .git",
    ],
)
async def test_a_redirected_git_folder_is_not_followed(shop, swap):
    task = await shop.task(sandbox="off")
    state = shop.git_state()
    with pytest.raises(Problem, match="was removed or replaced"):
        await task.turn("echo x > made.txt;" + swap.format(shop.project / ".git"))
    assert shop.git_state() == state
    assert not await task.remove()


async def test_a_tree_that_would_write_into_dot_git_is_refused(shop):
    task = await shop.task()
    with pytest.raises(Problem, match="hasDotgit"):
        await task.turn("""
            inner=$(printf '100644 blob %s\\tconfig\\n' $(git rev-parse HEAD:old.txt) | git mktree)
            tree=$(printf '40000 tree %s\\t.git\\n' $inner | git mktree)
            bad=$(git commit-tree -p HEAD -m bad $tree)
            git reset -q --soft $(git commit-tree -p $bad -m good HEAD^{tree})
        """)
    assert shop.branches() == []


@pytest.mark.parametrize(
    "loose",
    [
        "echo x >> app.txt",
        "git commit -qm late --allow-empty",
        "mkdir build; echo x > build/report.pdf",
        "echo B=2 >> .env",
        "echo x >> app.txt; git stash -q",
        "git checkout -qb idea; git commit -qm idea --allow-empty; git checkout -q -",
        "git checkout -q --detach; git commit -qm idea --allow-empty; git checkout -q imbridge/t1",
        "mkdir -p .git/lfs/objects/aa/bb; echo x > .git/lfs/objects/aa/bb/aabb",
    ],
)
async def test_a_copy_with_work_that_is_nowhere_else_is_kept(shop, loose):
    shop.sh("echo A=1 > .env")
    task = await shop.task()
    await task.turn("echo x > made.txt")
    await task.sh(loose)
    files = contents(task.root)
    assert not await task.remove()
    assert contents(task.root) == files


async def test_a_delivered_copy_is_removed_and_comes_back_with_its_work(shop):
    shop.sh("echo A=1 > .env; echo owners >> app.txt")
    task = await shop.task()
    await task.turn("echo 1 > one.txt")
    files, diff = contents(task.root), await task.diff()
    await task.sh("mkdir -p node_modules/a; echo x > node_modules/a/x; chmod 500 node_modules/a")
    assert await task.remove()
    assert await task.remove()
    assert list(task.root.iterdir()) == []
    assert shop.sh("git for-each-ref refs/imbridge") == ""

    shop.sh("echo later >> old.txt; git gc -q --prune=now")
    task = await shop.task()
    assert (contents(task.root), await task.diff()) == (files, diff)
    assert await task.turn("echo 2 > two.txt") == Delivery("imbridge/t1", ("two.txt",), 1, 0)
