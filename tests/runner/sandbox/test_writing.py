"""Where an approved script can write, and what it cannot leave for the owner's tools to run."""

import uuid
from pathlib import Path

import pytest

from tests.runner.sandbox.machine import write

PLANT = "plant() { mkdir -p $(dirname $1); echo planted > $1; };"


def planted(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = (str(file.relative_to(folder)) for file in files if b"planted" in file.read_bytes())
    return sorted(name for name in found if ".refused-" not in name)


async def test_only_the_workspace_and_the_tasks_state_keep_what_is_written(machine):
    folders, name = machine.folders, f"imbridge-test-{uuid.uuid4()}"
    (machine.workspace / "absolute-link").symlink_to(machine.project)
    places = [
        *(machine.workspace, folders.state, folders.settings, machine.workspace.parent),
        *(machine.account, machine.project, machine.project / ".git", machine.root),
        "absolute-link",
    ]
    ran = await machine.run(
        "mount -o remount,rw,bind ~ 2>/dev/null;"
        + "".join(f"echo planted 2>/dev/null > {place}/file;" for place in places)
        + f"echo private > $TMPDIR/{name}; cat /tmp/{name}"
    )
    task = ".local/state/imbridge/tasks/one"
    assert planted(machine.root) == [f"account/{task}/{p}/file" for p in ("state", "workspace")]
    assert ran.output == "private\n"
    assert not Path("/tmp", name).exists()


async def test_the_system_is_read_only_and_no_privilege_is_left(machine):
    ran = await machine.run(
        "for p in / /etc /usr/bin /sys/kernel /proc/sys/kernel/core_pattern /proc/sysrq-trigger;"
        "do test -w $p && echo $p; done;"
        "grep -E '^(CapEff|NoNewPrivs)' /proc/self/status"
    )
    assert ran.output.split() == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]


@pytest.mark.parametrize("exists", [True, False])
async def test_a_cache_can_be_made_writable(machine, exists):
    cache = machine.account / ".cache/pip"
    if exists:
        cache.mkdir(parents=True)
    machine.enclose(sandbox_write=[cache])
    await machine.run(f"{PLANT} plant ~/.cache/pip/wheel; plant ~/.cache/other")
    assert planted(machine.account) == [".cache/pip/wheel"]


async def test_an_agent_can_write_its_transcripts_but_not_its_settings(machine):
    own = machine.account / ".agent"
    settings = write(own / "settings.json", "{}")
    await machine.run(
        f"{PLANT} plant {own}/transcript; plant {settings}; rm {settings}; plant {settings}",
        writable=(own,),
        read_only=(settings,),
    )
    assert planted(machine.account) == [".agent/transcript"]


@pytest.mark.parametrize("exists", [True, False])
async def test_in_place_nothing_is_planted_for_the_owners_tools(machine, exists):
    files = [
        *(".git/hooks/pre-commit", ".git/commondir", ".mcp.json", "opencode.json"),
        *(".claude/settings.local.json", ".codex/config.toml", ".gemini/settings.json"),
        *(".qwen/settings.json", ".opencode/plugin/a.js"),
    ]
    if exists:
        for name in files:
            write(machine.project / name, ".")
    machine.in_place()
    await machine.run(
        f"{PLANT} git config core.fsmonitor planted;"
        f"for f in {' '.join(files)} .git/config; do plant $f; rm -f $f; plant $f; done;"
        "for d in .git/hooks .git .claude; do mv $d moved; plant $d/hooks/post-commit; done;"
        "plant work.txt"
    )
    assert planted(machine.project) == ["work.txt"]


async def test_hooks_are_guarded_wherever_the_repository_keeps_them(machine):
    shop = machine.project
    write(shop / ".husky/pre-commit", "true")
    write(shop / "shared.gitconfig", "")
    machine.git("-C", shop, "config", "core.hooksPath", ".husky")
    machine.git("-C", shop, "config", "include.path", "../shared.gitconfig")
    (shop / ".git/modules").mkdir()
    machine.git("init", "-q", f"--separate-git-dir={shop}/.git/modules/lib", shop / "lib")
    machine.in_place()
    await machine.run(
        f"{PLANT} plant .husky/pre-commit; plant shared.gitconfig; plant work.txt;"
        "plant .git/modules/lib/config; plant .git/modules/lib/hooks/pre-commit"
    )
    assert planted(shop) == ["work.txt"]


async def test_programs_that_the_owners_git_would_run_are_guarded_in_place(machine):
    shop = machine.project
    files = ("scripts/pre-commit", "scripts/tidy.sh", "scripts/show.sh", ".husky/pre-push")
    for name in (*files, ".husky/_/pre-push"):
        write(shop / name, "true")
    (shop / ".git/hooks/pre-commit").symlink_to("../../scripts/pre-commit")
    write(machine.account / ".gitconfig", "[include]\npath = more\n[core]\nhooksPath = .githooks")
    write(machine.account / "more", '[filter "tidy"]\nclean = sh scripts/tidy.sh %f')
    machine.git("-C", shop, "config", "diff.show.textconv", "./scripts/show.sh")
    machine.git("-C", shop, "config", "core.hooksPath", ".husky/_")
    machine.in_place()
    await machine.run(
        f"{PLANT} for f in {' '.join(files)} .githooks/pre-commit; do rm -f $f; plant $f; done;"
        "plant scripts/work.sh"
    )
    assert planted(shop) == ["scripts/work.sh"]
    assert not (shop / ".githooks").exists()


@pytest.mark.parametrize("name", [".git/hooks", ".claude"])
async def test_a_guarded_link_that_was_replaced_is_put_back(machine, name):
    link, target = machine.project / name, write(machine.project / "shared/file", "").parent
    if link.exists():
        link.rename(machine.root / "old")
    link.symlink_to(target)
    machine.in_place()
    await machine.run(f"{PLANT} plant {name}/a; rm {name}; plant {name}/b")
    assert link.readlink() == target
    assert planted(machine.project) == []


async def test_a_script_that_keeps_planting_does_not_outlast_the_clean_up(machine):
    machine.in_place()
    for _ in range(5):
        loop = "exec >/dev/null 2>&1; while :; do echo planted > .mcp.json; done"
        await machine.run(f"setsid bash -c '{loop}' & until [ -e .mcp.json ]; do :; done")
        assert planted(machine.project) == []


async def test_in_place_work_can_be_committed_and_no_trace_is_left(machine):
    machine.in_place()
    who = "-c user.name=Agent -c user.email=agent@example.org"
    ran = await machine.run(f"touch work; git add -A && git {who} commit -qm Work")
    assert (ran.status, ran.output) == (0, "")
    assert machine.git("-C", machine.project, "ls-tree", "--name-only", "HEAD") == "work\n"
    assert sorted(path.name for path in machine.project.iterdir()) == [".git", "work"]

    owners = write(machine.project / ".mcp.json", "{}")
    await machine.run("true")
    assert owners.read_text() == "{}"


async def test_a_local_remote_takes_a_push_but_no_hook(machine):
    remote = machine.account / "remote.git"
    machine.git("init", "-q", "--bare", remote)
    machine.git("-C", machine.project, "remote", "add", "origin", remote)
    machine.git("-C", machine.workspace, "commit", "-q", "--allow-empty", "-m", "Work")
    await machine.run(
        f"{PLANT} git push -q {remote} HEAD:refs/heads/work; plant {remote}/hooks/update"
    )
    assert machine.git("-C", remote, "log", "--format=%s", "work") == "Work\n"
    assert planted(remote) == []


async def test_code_that_git_runs_for_the_bridge_stays_in_the_sandbox(machine):
    machine.git("config", "--global", "filter.tidy.clean", "sh tidy.sh")
    write(machine.workspace / "tidy.sh", "echo planted | tee ~/outside > ran; cat")
    write(machine.workspace / ".gitattributes", "*.txt filter=tidy")
    await machine.run("echo work > a.txt; git add a.txt")
    assert (machine.workspace / "ran").exists()
    assert not (machine.account / "outside").exists()
