"""`sync` brings the owner's edits to a task, and `apply` the task's to the owner."""

import shutil

import pytest

from imbridge.ports.phrase import Problem
from imbridge.ports.work import Delivery, Synced
from tests.runner.shop import contents


def edit(line, text, file="app.txt"):
    return f"sed -i '{line}s/.*/{text}/' {file};"


async def test_the_owners_later_changes_arrive_only_when_asked(shop):
    shop.sh("echo draft > draft.txt")
    task = await shop.task()
    await task.turn(edit(2, "task"))
    shop.sh(edit(9, "committed") + "git commit -qam later; rm draft.txt; echo new > new.txt")
    state = shop.git_state()
    await task.prepare()
    await task.refresh()
    assert not (task.root / "new.txt").exists()

    await task.sh("echo pending > pending.txt")
    assert await task.sync() == Synced(("app.txt", "draft.txt", "new.txt"))

    assert await task.sh("sed -n '2p;9p' app.txt; cat *ing.txt") == "task\ncommitted\npending"
    assert not (task.root / "draft.txt").exists()
    assert await task.sync() == Synced(())
    assert "pending.txt" in (await task.deliver()).files
    changed = [line for line in (await task.diff()).split("\n") if line.startswith("+")]
    assert changed == ["+++ b/app.txt", "+task", "+++ b/pending.txt", "+pending"]
    assert shop.git_state() == state
    shop.sh("git merge-base --is-ancestor main imbridge/t1")


async def test_a_sync_is_no_work_of_the_tasks(shop):
    task = await shop.task()
    shop.sh(edit(2, "owner"))
    assert await task.sync() == Synced(("app.txt",))
    assert (await task.deliver(), await task.diff(), shop.branches()) == (None, "", [])
    await task.turn("echo x > made.txt")
    shop.sh(edit(2, "again"))
    await task.sync()
    assert await task.remove()
    await task.prepare()
    assert await task.sh("sed -n 2p app.txt; cat made.txt") == "again\nx"


async def test_a_conflict_is_left_for_the_agent_with_both_sides(shop):
    task = await shop.task()
    await task.turn(edit(2, "task") + "echo task >> old.txt")
    shop.sh(edit(2, "owner") + "echo new > new.txt; rm old.txt")

    synced = await task.sync()

    assert synced == Synced(("app.txt", "new.txt", "old.txt"), ("app.txt", "old.txt"))
    assert {"task", "owner"} <= {*(task.root / "app.txt").read_text().split("\n")}
    assert (task.root / "old.txt").read_text() == "old\ntask\n"
    assert "new.txt" not in await task.diff()
    assert (await task.sync()).conflicts == ("app.txt",)
    with pytest.raises(Problem, match=r"Conflicts are unresolved in app\.txt"):
        await task.turn("git add -A")
    assert not await task.remove()

    delivery = await task.turn("sed -i '/^[<=>]/d' app.txt")
    assert "app.txt" in delivery.files
    assert await task.apply() == ("app.txt", "old.txt")
    assert contents(shop.project) == contents(task.root)


async def test_a_conflict_may_be_resolved_all_in_the_tasks_favour_or_abandoned(shop):
    task = await shop.task()
    await task.turn(edit(2, "task"))
    shop.sh(edit(2, "owner"))
    await task.sync()
    assert await task.turn("git merge --abort") is None
    assert "-line 2\n+task" in await task.diff()
    assert (await task.sync()).conflicts == ("app.txt",)
    await task.turn("git checkout --ours app.txt")
    assert "-owner\n+task" in await task.diff()
    assert await task.apply() == ("app.txt",)


async def test_sync_overwrites_no_ignored_file_of_the_tasks(shop):
    task = await shop.task()
    await task.turn("echo x > made.txt; echo task > run.log")
    shop.sh("echo owner > run.log; git add -f run.log")
    with pytest.raises(Problem, match=r"run\.log"):
        await task.sync()
    assert (task.root / "run.log").read_text() == "task\n"


async def test_sync_updates_uncommitted_files_unless_the_agent_changed_them(shop):
    shop.sh("echo 1 | tee .env a.log b.log c.log; printf '*.log\\nbuild' > .worktreeinclude")
    task = await shop.task()
    outside = shop.account / "outside"
    outside.mkdir()
    await task.turn(f"echo task > b.log; ln -s {outside} build")
    shop.sh("mkdir build; echo 22 | tee .env b.log new.pem build/x; rm a.log; git add -f c.log")

    assert await task.sync() == Synced((".env", "a.log", "c.log", "new.pem"))

    assert await task.sh("cat .env *.log new.pem") == "22\ntask\n1\n22"
    assert list(outside.iterdir()) == []
    assert await task.deliver() is None
    assert not await task.remove()
    await task.sh("rm b.log")
    assert await task.remove()


async def test_a_submodule_is_synced_and_applied_with_its_parent(shop):
    shop.add_submodule()
    lib = "vendor/lib/lib.txt"
    task = await shop.task()
    await task.turn(edit(2, "task", lib) + edit(2, "task"))
    shop.sh(edit(9, "owner", lib))
    assert await task.sync() == Synced((lib,))
    assert await task.deliver() is None
    shop.sh(edit(2, "owner", lib))
    assert (await task.sync()).conflicts == (lib,)
    await task.turn(f"sed -i '/^[<=>]/d' {lib}")
    assert await task.apply() == ("app.txt", lib)
    assert contents(shop.project) == contents(task.root)
    assert await task.remove()


async def test_apply_puts_just_the_tasks_changes_into_a_dirty_tree(shop):
    shop.sh("echo draft > draft.txt; chmod 600 app.txt")
    task = await shop.task()
    await task.turn(
        edit(2, "task") + "chmod +x app.txt; rm -r docs old.txt; printf '\\0\\377' > docs;"
        "mkdir old.txt; ln -s ../app.txt old.txt/link; echo x > \"$(printf 'a\\377')\""
    )
    shop.sh(edit(9, "owner") + "git add app.txt; rm draft.txt; truncate -s 300M huge")
    state = shop.git_state()

    files = await task.apply()

    assert files == ("app.txt", "a\ufffd", "docs", "docs/guide.md", "old.txt", "old.txt/link")
    assert shop.sh("rm huge; sed -n '2p;9p' old.txt/link; stat -c %a app.txt") == "task\nowner\n700"
    assert contents(shop.project).keys() == contents(task.root).keys() - {"draft.txt"}
    assert (shop.project / "docs").read_bytes() == b"\0\xff"
    assert shop.git_state() == state
    assert await task.apply() == ()


@pytest.mark.parametrize(
    ("owners", "clash"),
    [
        (edit(2, "owner"), "app.txt"),
        ("rm app.txt", "app.txt"),
        ("echo more >> old.txt", "old.txt"),
        ("echo mine > made.txt", "made.txt"),
        ("echo mine > made.txt; echo made.txt >> .gitignore", "made.txt"),
        ("mkdir made.txt; echo mine > made.txt/inner", "made.txt"),
        ("echo mine > src", "src/new.txt"),
        ("mkdir ../elsewhere; ln -s ../elsewhere src", "src/new.txt"),
    ],
)
async def test_apply_is_all_or_none(shop, owners, clash):
    task = await shop.task()
    await task.turn(edit(2, "task") + "rm old.txt; mkdir src; echo x | tee made.txt src/new.txt")
    shop.sh(owners)
    files = contents(shop.project)
    with pytest.raises(Problem, match=f"Nothing was applied.*too: {clash}\\."):
        await task.apply()
    assert contents(shop.project) == files


async def test_apply_puts_everything_back_if_a_write_fails(shop, monkeypatch):
    task = await shop.task()
    await task.turn(edit(2, "task") + "rm old.txt; mkdir new; echo x | tee new/a new/z")
    files, move = contents(shop.project), shutil.move

    def until_the_disk_is_full(source, target):
        if target == shop.project / "new/z":
            raise OSError(28, "No space left on device")
        move(source, target)

    monkeypatch.setattr(shutil, "move", until_the_disk_is_full)
    with pytest.raises(Problem, match=r"Nothing was applied.*No space"):
        await task.apply()
    assert contents(shop.project) == files
    assert not (shop.project / "new").exists()


async def test_apply_keeps_a_file_that_the_owner_saves_meanwhile(shop):
    shop.sh("echo 'made.txt filter=slow' > .gitattributes")
    task = await shop.task()
    await task.turn(edit(2, "task") + "echo x > made.txt")
    shop.sh("git config filter.slow.smudge 'echo saved >> app.txt; cat'")
    with pytest.raises(Problem, match=r"too: app\.txt"):
        await task.apply()
    assert shop.sh("sed -n '2p;$p' app.txt") == "line 2\nsaved"


@pytest.mark.parametrize("between", ["true", "git commit -qam a", "git checkout .; git clean -f"])
async def test_apply_after_a_follow_up(shop, between):
    task = await shop.task()
    await task.turn(edit(2, "once") + "echo x | tee kept.txt dropped.txt")
    await task.apply()
    shop.sh(between)
    await task.turn(edit(2, "twice") + "rm dropped.txt")
    await task.apply()
    assert contents(shop.project) == contents(task.root)


async def test_apply_keeps_line_ends_as_the_owners_git_writes_them(shop):
    shop.sh("git config core.autocrlf true; rm app.txt; git checkout -q app.txt")
    task = await shop.task()
    assert await task.turn("sed -i 's/line 2\\b/task/' app.txt") == Delivery(
        "imbridge/t1", ("app.txt",), 1, 1
    )
    shop.sh("sed -i 's/line 9/owner/' app.txt")
    await task.apply()
    written = (shop.project / "app.txt").read_bytes()
    assert (written.count(b"\r\n"), written.split(b"\r\n")[1:9:7]) == (20, [b"task", b"owner"])


async def test_the_command_needs_neither_the_bridge_nor_the_copy(shop):
    task = await shop.task("k3f9")
    refused = shop.run("apply", "k3f9")
    assert (refused.returncode, "has not delivered any" in refused.stderr) == (1, True)
    await task.turn("echo x > \"$(printf 'made\\033[2J')\"")
    assert await task.remove()

    done = shop.run("apply", " K3F9 ")

    assert done.stdout.endswith("Applied the changes to 1 file.\n")
    assert "\x1b" not in done.stdout
    assert (shop.project / "made\x1b[2J").read_text() == "x\n"
    assert "already" in shop.run("apply", "imbridge/k3f9").stdout
    for unknown in ("other", "../tasks/k3f9", ""):
        refused = shop.run("apply", unknown)
        assert (refused.returncode, "No task" in refused.stderr) == (1, True)


async def test_apply_says_so_when_the_owner_has_thrown_the_work_away(shop):
    task = await shop.task()
    await task.turn("echo x > made.txt")
    assert await task.remove()
    shop.sh("git branch -qD imbridge/t1; git gc -q --prune=now")
    with pytest.raises(Problem, match="`imbridge/t1` was deleted"):
        await task.apply()
    await task.prepare()
    assert contents(task.root) == contents(shop.project)
