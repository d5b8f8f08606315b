"""What works in the owner's terminal works in the copy, or the chat says why not."""

import asyncio
import errno
import os
import subprocess
import tracemalloc

import pytest

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace.consent import NO_CONSENT
from tests.runner.shop import contents
from tests.tools import need_programs, package_manager


def hook(shop, name, script):
    (shop.project / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    (shop.project / ".git/hooks" / name).chmod(0o755)


def notes(result):
    return "\n".join(map(str, result.notes))


@pytest.fixture
def on_another_disk(monkeypatch):
    link = os.link

    def across_devices(source, target, **options):
        if "/.git/" in str(source):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        link(source, target, **options)

    monkeypatch.setattr(os, "link", across_devices)


async def test_upstreams_remotes_and_renamed_branches_last(shop):
    shop.add_remote()
    task = await shop.task()
    await task.turn("echo 1 > made.txt; git branch -m fix; git remote add fork ../hub.git")
    assert await task.turn("git push -qu origin HEAD") is None
    shop.sh(
        "cd ../mate; git pull -q; git switch -q fix; git commit -qm b --allow-empty; git push -q"
    )
    delivery = await task.turn("git pull -q --rebase; git fetch -q fork; echo 2 > made.txt")
    assert (delivery.files, delivery.notes) == (("made.txt",), ())
    assert await task.sh("git rev-parse --abbrev-ref @{u}") == "origin/fix"


async def test_settings_that_name_programs_are_put_back_before_the_bridge_runs_git(shop):
    task = await shop.task()
    ran = task.sandbox.folders.state / "ran"
    delivery = await task.turn(f"""
        git config filter.f.clean 'touch {ran}; cat'; echo '* filter=f' > .gitattributes
        git config gpg.program 'touch {ran}'; git config commit.gpgSign true; echo new > old.txt
    """)
    assert "commit.gpgsign, filter.f.clean, gpg.program" in notes(delivery)
    assert not ran.exists()


@pytest.mark.parametrize("disk", ["the same", "another"])
async def test_the_owner_may_delete_and_prune_anything(shop, disk, request):
    if disk == "another":
        request.getfixturevalue("on_another_disk")
    shop.add_remote()
    shop.sh(
        "git checkout -qb idea; echo x > idea; git add -A; git commit -qm idea; git checkout -q -"
    )
    task = await shop.task()
    shop.sh("git branch -qD idea; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert await task.sh("git fetch -q; git fsck; git show idea:idea") == "x"
    shop.sh("echo later > later.txt")
    assert (await task.sync()).files == ("later.txt",)
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)
    shop.sh("git fsck --strict")


@pytest.mark.usefixtures("on_another_disk")
async def test_a_packed_copy_holds_only_what_its_refs_reach(shop):
    await (await shop.task("t0")).turn("echo another task > secret.txt")
    shop.sh("echo stashed > old.txt; git stash -q; echo uncommitted > notes.txt")
    everything = await (await shop.task()).sh("git cat-file --batch --batch-all-objects")
    assert "uncommitted" in everything
    assert "stashed" not in everything
    assert "another task" not in everything


@pytest.mark.parametrize("disk", ["the same", "another"])
async def test_a_partial_clone_fetches_what_it_lacks(shop, disk, request):
    if disk == "another":
        request.getfixturevalue("on_another_disk")
    shop.sh("""
        echo new > old.txt; git commit -qam new; git clone -q --bare . ../hub.git
        git -C ../hub.git config uploadpack.allowFilter true
        git clone -q --filter=blob:none file://$HOME/hub.git ../part
    """)
    task = await shop.task(path=shop.account / "part")
    assert await task.sh("git show HEAD^:old.txt") == "old"
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)


async def test_a_copy_that_delivers_nothing_writes_nothing_into_the_owners_repository(shop):
    shop.add_submodule()
    shop.sh("echo edited | tee -a app.txt vendor/lib/lib.txt > untracked.txt")
    before = contents(shop.project / ".git")
    task = await shop.task()
    shop.sh("echo again >> untracked.txt")
    await task.refresh()
    assert await task.deliver() is None
    assert contents(shop.project / ".git") == before


async def test_an_untracked_file_that_is_rewritten_all_the_time_stops_no_task(shop):
    script = "while :; do head -c 3000000 /dev/urandom > data.bin; done"
    with subprocess.Popen(["sh", "-c", script], cwd=shop.project) as writer:
        try:
            for number in range(5):
                assert ((await shop.task(f"t{number}")).root / "app.txt").exists()
        finally:
            writer.kill()


async def test_thousands_of_branches_stop_no_delivery(shop):
    shop.sh("""
        for n in $(seq 9000); do
            printf 'commit refs/heads/b%s\\ncommitter a <a> %s +0000\\ndata 0\\n' $n $n
        done | git fast-import --quiet; git pack-refs --all
    """)
    task = await shop.task()
    assert (await task.turn("echo x > made.txt; git add -A; git commit -qm a")).files == (
        "made.txt",
    )
    assert await task.remove()


async def test_a_turn_that_only_reads_costs_one_launch_however_many_repositories(shop, monkeypatch):
    shop.sh("for n in $(seq 30); do git init -q r$n; echo x > r$n/x; done")
    task = await shop.task()
    launches, spawn = [], task.launcher.spawn
    monkeypatch.setattr(task.launcher, "spawn", lambda p: launches.append(p) or spawn(p))
    assert await task.deliver() is None
    assert len(launches) == 1
    assert (await task.turn("echo y > r2/x")).files == ("r2/x",)


async def test_every_lock_of_a_killed_git_is_cleared(shop):
    await (task := await shop.task()).turn("echo 1 > made.txt")
    await task.sh(
        "echo 2 > made.txt; cd .git; touch HEAD.lock refs/heads/imbridge/t1.lock index.lock"
    )
    shop.sh("touch -d '1 min ago' .git/refs/heads/imbridge/t1.lock")
    await task.sandbox.close()
    assert (await (await shop.task()).deliver()).files == ("made.txt",)


async def test_huskys_hooks_run_for_the_agent_and_for_the_bridge(shop):
    shop.add_remote()
    shop.sh(f"""
        {package_manager("husky")}; echo 'test ! -e bad.txt' > .husky/pre-commit
        echo 'echo no pushing; exit 1' > .husky/pre-push; git add -A; git commit -qm husky
    """)
    task = await shop.task()
    assert "no pushing" in (await task.fails("git push"))[0]
    with pytest.raises(Problem, match="pre-commit script failed"):
        await task.turn("touch bad.txt")
    task.consent = NO_CONSENT
    assert "skipped these hooks: pre-commit." in notes(await task.deliver())


async def test_a_hook_that_reformats_and_refuses_gets_a_second_try(shop):
    hook(shop, "pre-commit", "grep -q ugly made.txt || exit 0; echo neat > made.txt; exit 1")
    assert (await (await shop.task()).turn("echo ugly > made.txt")).files == ("made.txt",)
    assert shop.sh("git show imbridge/t1:made.txt") == "neat"


@pytest.mark.parametrize(
    ("wanted", "subject", "told"),
    [("^fix: ", "fix: tidy up", ""), ("^PROJ-", "Tidy up", "`commit-msg` hook refuses")],
)
async def test_a_hook_that_wants_another_message_holds_no_work_back(shop, wanted, subject, told):
    hook(shop, "commit-msg", f'grep -q "{wanted}" "$1"')
    delivery = await (await shop.task()).turn("echo x > made.txt", "Tidy up")
    assert shop.sh("git log -1 --format=%s imbridge/t1") == subject
    assert told in notes(delivery)
    assert bool(told) == bool(delivery.notes)


async def test_a_filter_runs_only_once_it_is_permitted_and_is_never_skipped(shop):
    shop.sh("""
        printf '#!/bin/sh\\ntr a-z A-Z' > up.sh; chmod +x up.sh
        echo 'old.txt filter=up' > .gitattributes
        git config filter.up.clean ./up.sh; git config filter.up.smudge 'tr A-Z a-z'
        git config filter.unused.clean ./other.sh
        git add --renormalize .; git add -A; git commit -qm up
    """)
    task = await shop.task()
    ran = task.sandbox.folders.state / "ran"
    assert (await task.deliver(), task.asked) == (None, [])
    await task.sh(f"printf '\\ntouch {ran}' >> up.sh; echo new > old.txt")
    assert "Not shown until they are committed: old.txt" in await task.diff()
    assert not await task.remove()
    with pytest.raises(Problem, match=r"must run `\./up\.sh`"):
        await task.sandbox.deliver("With nobody to ask")
    assert not ran.exists()

    await task.deliver()
    assert task.asked == ["./up.sh", "tr A-Z a-z"]
    assert shop.sh("git show imbridge/t1:old.txt") == "NEW"


@pytest.mark.parametrize("disk", ["the same", "another"])
async def test_large_files_reach_the_owner_and_their_remote(shop, disk, request):
    need_programs("git-lfs")
    if disk == "another":
        request.getfixturevalue("on_another_disk")
    shop.sh(
        "git lfs install; git lfs track '*.bin'; echo one > a.bin; git add -A; git commit -qm lfs"
    )
    shop.add_remote()
    shop.sh("echo owners > b.bin")
    large, task = contents(shop.project / ".git/lfs/objects"), await shop.task()
    assert contents(task.root) == contents(shop.project)
    assert contents(shop.project / ".git/lfs/objects") == large
    assert (await task.turn("echo two > a.bin")).files == ("a.bin",)
    assert await task.remove()
    assert await task.apply() == ("a.bin",)
    assert shop.sh("git push -q origin imbridge/t1 2> /dev/null; cat a.bin").endswith("two")
    assert task.asked == []


@pytest.mark.parametrize("commit", ["true", "git commit -qam mine"])
async def test_files_under_git_crypt_stay_encrypted(shop, commit):
    need_programs("git-crypt")
    shop.sh("""
        git-crypt init; echo '*.vault filter=git-crypt diff=git-crypt' > .gitattributes
        echo hunter2 > a.vault; git add -A; git commit -qm vault; echo hunter3 > b.vault
    """)
    task = await shop.task()
    assert "stay encrypted" in task.told[0]
    assert all(b"GITCRYPT" in (task.root / name).read_bytes() for name in ("a.vault", "b.vault"))
    delivery = await task.turn(f"echo plain | tee a.vault > old.txt; {commit}")
    assert delivery.files == ("old.txt",)
    assert "has no key: a.vault" in notes(delivery)
    assert await task.apply() == ("old.txt",)


async def test_a_submodule_that_the_owner_has_not_checked_out(shop):
    shop.add_submodule()
    shop.sh("git submodule -q deinit vendor/lib")
    task = await shop.task()
    assert await task.turn("git submodule -q update --init; test -s vendor/lib/lib.txt") is None
    delivery = await task.turn("echo x >> vendor/lib/lib.txt")
    assert "has not checked them out: vendor/lib" in notes(delivery)
    assert not await task.remove()


@pytest.fixture
def signing_key(shop):
    """Signing is set up for this project alone, by a conditional include."""
    need_programs("ssh-keygen")
    shop.sh("""
        mkdir ../.ssh; ssh-keygen -qt ed25519 -N '' -f ../.ssh/key
        printf '[commit]\\ngpgSign\\n[gpg]\\nformat=ssh\\n' > ../signing
        git config -f ../signing user.signingKey '~/.ssh/key'
        git config --global "includeIf.gitdir:$PWD/.path" signing
    """)
    return shop.account / ".ssh/key"


async def test_a_signing_failure_names_the_key_and_the_setting(shop, signing_key):
    with pytest.raises(Problem, match=r"add `~/\.ssh/key` to the project's `sandbox_read`"):
        await (await shop.task()).turn("echo x > made.txt")


@pytest.mark.parametrize("sandbox", ["required", "off"])
async def test_a_commit_that_the_owner_would_sign_is_signed_or_named(shop, signing_key, sandbox):
    task = await shop.task(sandbox=sandbox, sandbox_read=[signing_key])
    assert (await task.turn("echo 1 > made.txt")).notes == ()
    assert "gpgsig" in shop.sh("git cat-file commit imbridge/t1")
    delivery = await task.turn("echo 2 > made.txt; git commit -qam mine --no-gpg-sign")
    assert f"not signed: {shop.sh('git rev-parse --short=10 imbridge/t1')}" in notes(delivery)


async def test_a_diff_past_the_limit_is_refused_and_its_work_delivered(shop):
    task = await shop.task()
    assert (await task.turn("seq 1000000 > old.txt; echo x > a")).insertions == 1_000_001
    with pytest.raises(Problem, match=r"larger than 5 MB.*`old\.txt`"):
        await task.diff()


async def test_a_large_change_is_never_in_the_bridges_memory(shop):
    task = await shop.task()
    tracemalloc.start()
    try:
        assert (await task.turn("head -c 24000000 /dev/urandom > old.txt")).files == ("old.txt",)
        with pytest.raises(Problem, match="larger than 5 MB"):
            await task.diff()
        assert await task.apply() == ("old.txt",)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 12_000_000


@pytest.mark.parametrize("step", ["refresh", "sync"])
async def test_a_step_that_is_stopped_halfway_is_repaired_and_not_delivered(shop, step):
    shop.sh("""
        mkdir a; touch a/1 a/2 m.txt; git add -A; git commit -qm files
        echo 'm.txt filter=slow' > .git/info/attributes
        git config filter.slow.smudge 'test ! -e ../hold || { touch halfway; sleep 1000; }; cat'
    """)
    task = await shop.task()
    shop.sh("git rm -qr a; mkdir b; echo x | tee b/1 m.txt z.txt; git add -A; git commit -qm b")
    shop.sh("touch ../hold")
    running = asyncio.create_task(getattr(task, step)())
    async with asyncio.timeout(30):
        while not (task.root / "halfway").exists():
            await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running])
    shop.sh("rm ../hold")

    assert await task.deliver() is None
    await task.prepare()
    assert (await task.turn("echo x > made.txt")).files == ("made.txt",)
    await task.sync()
    assert await task.apply() == ("made.txt",)
    assert contents(task.root) == contents(shop.project)


async def test_the_bridges_git_takes_no_program_from_the_copy_or_a_cache(shop):
    need_programs("git-lfs")
    shop.sh("""
        git lfs install; git lfs track '*.bin'; mkdir bin; touch bin/keep; git add -A
        git commit -qm lfs; mkdir -p .venv/bin; touch .venv/pyvenv.cfg
    """)
    shop.env["PATH"] = f"{shop.project}/bin::{shop.account}/.cache/bin:{shop.env['PATH']}"
    task = await shop.task()
    task.consent = NO_CONSENT
    await task.sh("""
        printf '#!/bin/sh\\ntouch ~/shop/ran.log' > git; chmod +x git; echo large > a.bin
        for folder in bin .venv/bin ~/.cache/bin; do
            mkdir -p $folder; cp git $folder/git; cp git $folder/git-lfs
        done
    """)
    assert "a.bin" in (await task.deliver()).files
    assert not (task.root / "ran.log").exists()
