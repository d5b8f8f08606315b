"""What a task publishes: its own work, and nothing that was not shown."""

import pytest

from imbridge.ports.phrase import Problem
from imbridge.ports.publishing import Destination
from tests.runner.shop import contents
from tests.tools import need_programs

BRANCH = "imbridge/t1"
FIX = "sed -i 's/^line 2$/fixed/' app.txt"
OWNERS_WORK = """
    echo wip > wip.txt; git add -A; git commit -qm 'WIP do not ship'
    sed -i 's/^line 19$/unfinished/' app.txt; echo private > notes-private.txt
"""


@pytest.fixture(autouse=True)
def remote(shop):
    shop.add_remote()


async def prepared(task, **where):
    return await task.sandbox.prepare_push(Destination(**where))


async def pushed(task, **where):
    outgoing = await prepared(task, **where)
    await task.sandbox.push(outgoing)
    return outgoing


def hub(shop, command):
    return shop.sh(f"git -C ../hub.git {command}").strip()


def subjects(shop, branch=BRANCH):
    return hub(shop, f"log --reverse --format=%s main..{branch}").splitlines()


def paths(outgoing):
    return [file.path for file in outgoing.contents.files]


def assert_nothing_private_arrived(shop):
    everything = shop.sh("git -C ../hub.git cat-file --batch-all-objects --batch | strings")
    assert [word for word in ("private", "unfinished", "WIP", "wip") if word in everything] == []


def mate_pushes(shop, script, branch=BRANCH):
    shop.sh(f"""
        cd ../mate; git fetch -q; git checkout -q --detach origin/{branch}; {script}
        git add -A; git commit -qm 'By a reviewer'; git push -q origin HEAD:refs/heads/{branch}
    """)


async def test_the_owners_work_is_left_out_and_the_agents_commits_are_kept(shop):
    shop.sh(OWNERS_WORK)
    before = contents(shop.project), shop.git_state()
    task = await shop.task(level="contained")
    await task.turn(
        f"{FIX}; git commit -qam 'Fix line 2'; echo t > t.txt; git add -A; git commit -qm 'Test it'"
    )

    outgoing = await prepared(task)
    assert hub(shop, "for-each-ref --format='%(refname)'") == "refs/heads/main"
    await task.turn("echo later > later.txt")
    await task.sandbox.push(outgoing)

    assert (outgoing.base, outgoing.branch, paths(outgoing)) == (
        "main",
        BRANCH,
        ["app.txt", "t.txt"],
    )
    assert [commit.subject for commit in outgoing.contents.commits] == ["Fix line 2", "Test it"]
    assert hub(shop, f"rev-parse {BRANCH}") == outgoing.commit
    assert subjects(shop) == ["Fix line 2", "Test it"]
    assert not outgoing.owners_files
    assert_nothing_private_arrived(shop)
    assert (contents(shop.project), shop.git_state()) == before

    second = await pushed(task)
    assert (second.previous, second.forced, paths(second)) == (
        outgoing.commit,
        False,
        ["later.txt"],
    )
    assert (await prepared(task)).commit == second.commit


async def test_commits_that_hold_nothing_of_the_owners_go_as_they_are(shop):
    task = await shop.task()
    await task.turn(FIX)
    outgoing = await pushed(task)
    assert (outgoing.commit, outgoing.notes) == (await task.sh("git rev-parse HEAD"), ())


@pytest.mark.parametrize(
    ("script", "messages"),
    [
        ("git reset -q --soft origin/main; git commit -qm 'All in one'", ["All in one"]),
        ("git fetch -q; git rebase -q origin/main", ["Fix line 2"]),
        ("git fetch -q; git merge -q --no-edit origin/main", ["Fix line 2"]),
        ("git tag mine; git update-ref refs/remotes/origin/main HEAD~1", ["Fix line 2"]),
        (
            "cp notes-private.txt n; git add -A; git commit -qm C; git rm -q n; git commit -qm No",
            ["Fix line 2"],
        ),
    ],
)
async def test_however_the_agent_rearranges_history(shop, script, messages):
    shop.sh(OWNERS_WORK)
    task = await shop.task()
    mate_pushes(shop, "echo news > news.txt", "main")
    await task.turn(f"{FIX}; git commit -qam 'Fix line 2'; {script}")

    outgoing = await pushed(task)

    assert (paths(outgoing), subjects(shop)) == (["app.txt"], messages)
    assert_nothing_private_arrived(shop)


async def test_what_the_owner_syncs_in_is_left_out_too(shop):
    task = await shop.task()
    await task.turn(f"{FIX}; git commit -qam 'Fix line 2'")
    await pushed(task)
    shop.sh(OWNERS_WORK)
    await task.sync()
    await task.turn("echo t > t.txt; git add -A; git commit -qm 'Test it'")

    assert not (await pushed(task)).forced
    assert subjects(shop) == ["Fix line 2", "Test it"]
    assert_nothing_private_arrived(shop)


@pytest.mark.parametrize(
    ("script", "mixed"),
    [
        ("sed -i 's/unfinished/finished/' app.txt", "app.txt"),
        ("echo more >> notes-private.txt", "notes-private.txt"),
        ("git mv wip.txt done.txt", "done.txt"),
    ],
)
async def test_a_file_that_cannot_be_separated_is_named(shop, script, mixed):
    shop.sh(OWNERS_WORK)
    task = await shop.task()
    await task.turn(f"{script}; echo t > t.txt")

    outgoing = await pushed(task)

    assert (outgoing.owners_files, paths(outgoing)) == ((mixed,), [mixed, "t.txt"])
    assert hub(shop, f"diff --name-only main {BRANCH}").split() == [mixed, "t.txt"]


async def test_what_a_later_commit_removes_is_still_shown(shop):
    task = await shop.task()
    await task.turn("""
        echo oops > gone.txt; printf '\\0' > blob.bin; git add -A; git commit -qm Add
        git rm -q gone.txt; git commit -qm Remove
    """)
    found = (await prepared(task)).contents
    assert [(f.path, f.in_patch) for f in found.files] == [("blob.bin", False), ("gone.txt", True)]
    assert b"+oops" in found.patch


async def test_a_change_in_a_merge_commit_is_shown(shop):
    task = await shop.task(base="main")
    mate_pushes(shop, "echo news > news.txt", "main")
    await task.turn(f"""
        {FIX}; git commit -qam Fix; git fetch -q; git merge -q --no-commit origin/main
        echo smuggled >> old.txt; git commit -qam Merge
    """)
    outgoing = await prepared(task)
    assert paths(outgoing) == ["app.txt", "old.txt"]
    assert b"+smuggled" in outgoing.contents.patch


async def test_the_patch_holds_nothing_of_a_secret_file(shop):
    shop.sh("echo A=hidden > .env; git add -f .env; git commit -qm env; git push -q")
    task = await shop.task()
    await task.turn("echo B=2 >> .env; git commit -qam More")
    found = (await prepared(task)).contents
    assert [(file.path, file.in_patch) for file in found.files] == [(".env", False)]
    assert b"More" in found.patch
    assert b"hidden" not in found.patch


async def test_the_agent_chooses_neither_the_address_nor_what_runs(shop):
    shop.sh("""
        git init -q --bare ../other.git; git config push.followTags true; git tag -am v v1
        printf '#!/bin/sh\\ntouch ../hook-ran\\n' > .git/hooks/pre-push
        chmod +x .git/hooks/pre-push
    """)
    task = await shop.task()
    await task.turn(
        f"{FIX}; git remote set-url origin {shop.account}/other.git; git remote add x ."
    )

    with pytest.raises(Problem, match="no remote `x`"):
        await prepared(task, remote="x")
    await pushed(task)

    assert hub(shop, "for-each-ref --format='%(refname:short)'").split() == [BRANCH, "main"]
    assert not (shop.project.parent / "hook-ran").exists()


async def test_force_is_used_only_on_a_branch_that_is_the_tasks_alone(shop):
    task = await shop.task()
    await task.turn(f"{FIX}; git commit -qam First")
    await pushed(task)
    await task.turn("git commit -q --amend -m Reworded")
    assert (await pushed(task)).forced
    assert subjects(shop) == ["Reworded"]

    await task.turn("git commit -q --amend -m Again")
    outgoing = await prepared(task)
    mate_pushes(shop, "echo r > review.txt")
    with pytest.raises(Problem, match="Somebody has changed"):
        await task.sandbox.push(outgoing)
    with pytest.raises(Problem, match="not the task's alone"):
        await prepared(task)
    assert subjects(shop) == ["Reworded", "By a reviewer"]


async def test_new_commits_go_on_top_of_a_reviewers(shop):
    task = await shop.task()
    await task.turn(f"{FIX}; git commit -qam First")
    await pushed(task)
    mate_pushes(shop, "echo theirs >> old.txt")
    for name in ("Second", "Third"):
        await task.turn(f"echo {name} >> docs/guide.md; git commit -qam {name}")
        assert paths(await pushed(task)) == ["docs/guide.md"]
    assert subjects(shop) == ["First", "By a reviewer", "Second", "Third"]

    await task.turn("echo ours >> old.txt")
    with pytest.raises(Problem, match=r"conflict with the task's in: old\.txt"):
        await prepared(task)


async def test_a_named_branch_is_never_overwritten(shop):
    task = await shop.task()
    await task.turn(f"{FIX}; git commit -qam First")
    mate_pushes(shop, "echo news > news.txt", "main")

    await pushed(task, branch="main", source="HEAD")
    await task.turn("git commit -q --amend -m Reworded")

    with pytest.raises(Problem, match="not the task's alone"):
        await prepared(task, branch="main")
    with pytest.raises(Problem, match="`HEAD~1` is not where the task's work is"):
        await prepared(task, branch="x", source="HEAD~1")
    assert hub(shop, "log --format=%s main").splitlines() == ["First", "By a reviewer", "first"]


async def test_the_branch_is_the_one_that_the_agent_used_unless_it_is_somebody_elses(shop):
    shop.sh(
        "cd ../mate; git commit -q --allow-empty -m x; git push -q origin HEAD:refs/heads/fix/7"
    )
    first, second = await shop.task(), await shop.task("t2")
    await first.turn(f"git switch -qc fix/7; {FIX}")
    await second.turn(f"git switch -q main; {FIX}")

    assert (await pushed(first)).branch == "fix/7-2"
    assert (await pushed(second)).branch == "imbridge/t2"


async def test_the_base_is_the_owners_branch_if_the_remote_has_it(shop):
    shop.sh("git switch -qc topic; git commit -q --allow-empty -m topic; git push -q origin topic")
    task = await shop.task()
    await task.turn(FIX)
    mate_pushes(shop, "sed -i 's/^line 2$/other/' app.txt", "topic")

    outgoing = await prepared(task)

    assert (outgoing.base, len(outgoing.contents.commits)) == ("topic", 1)
    assert [*map(str, outgoing.warnings)] == ["It conflicts with `topic` in: app.txt"]


async def test_a_refusal_gives_the_remotes_reason(shop):
    shop.sh("""
        printf '#!/bin/sh\\necho branch is protected >&2; exit 1\\n' > ../hub.git/hooks/update
        chmod +x ../hub.git/hooks/update
    """)
    task = await shop.task()
    with pytest.raises(Problem, match="no changes of its own"):
        await prepared(task)
    await task.turn(FIX)
    with pytest.raises(Problem, match=f"refused the push to `{BRANCH}`.*branch is protected"):
        await pushed(task)

    shop.sh("rm ../hub.git/hooks/update")
    assert (await pushed(task)).branch == BRANCH


async def test_large_files_go_with_their_commits(shop):
    need_programs("git-lfs")
    shop.sh("""
        git remote set-url origin "file://$(realpath ../hub.git)"
        git lfs install --local; git lfs track '*.bin'; git add -A; git commit -qm lfs; git push -q
    """)
    task = await shop.task()
    await task.turn("echo large > model.bin")

    await pushed(task)

    assert shop.sh("cat ../hub.git/lfs/objects/*/*/*").strip() == "large"


async def test_in_place_it_pushes_the_commit_that_was_shown(shop):
    task = await shop.task(workspace="in-place")
    mate_pushes(shop, "echo news > news.txt", "main")
    await task.sh(f"git switch -qc fix; {FIX}; git commit -qam Fix; echo private > notes.txt")

    outgoing = await prepared(task)
    await task.sh("git add -A; git commit -qm Later")
    await task.sandbox.push(outgoing)

    assert (paths(outgoing), subjects(shop, "fix")) == (["app.txt"], ["Fix"])
    with pytest.raises(Problem, match="commits that this folder lacks"):
        await prepared(task, branch="main")


async def test_an_ssh_remote_is_reached_with_the_owners_command_and_never_the_agents(shop):
    ssh = shop.account / "ssh"  # runs its last argument, as the server would
    ssh.write_text('#!/bin/sh\nfor command; do :; done\neval "$command"\n')
    ssh.chmod(0o755)
    shop.sh(f"""
        git remote set-url origin git@hub.invalid:$(realpath ../hub.git)
        git config core.sshCommand {ssh}
    """)
    task = await shop.task(level="contained", base="origin/main")
    await task.turn(f"{FIX}; git commit -qam Fix; git config core.sshCommand false")

    outgoing = await pushed(task)

    assert "hub.invalid" in outgoing.address
    assert subjects(shop) == ["Fix"]
