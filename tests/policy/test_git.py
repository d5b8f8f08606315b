"""What git shows or runs because of what its repository holds. Real git is the judge."""

import subprocess
from dataclasses import replace

import pytest

from imbridge.ports.calls import Change, Read, Write


def output(world, command):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(world.root / "home")}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=world.workspace,
        env=environment,
        capture_output=True,
        check=False,
    )
    return done.stdout.decode(errors="replace")


def check(world, printing, harmless, secret="hunter2"):
    printing, harmless = (text.strip().split("\n") for text in (printing, harmless))
    assert [c for c in printing if world.action(c, "trusted") != "ask"] == []
    assert {c: v.reasons for c in harmless if (v := world.verdict(c)).action != "allow"} == {}
    assert [c for c in harmless if secret in output(world, c)] == []
    assert [c for c in printing if secret not in output(world, c)] == []


def edit(world, path):
    return world.action(Write((Change(path, content="new\n"),)), "trusted")


@pytest.fixture
def history(world):
    """`app.env` comes with the second of three commits, and `old.pem` is gone after it."""
    world.put("old.pem", "hunter2\n")
    world.commit("old.pem")
    world.git("rm", "-q", "old.pem")
    world.put("app.env", "KEY=hunter2\n")
    world.put("secrets/db", "hunter2\n")
    world.commit("app.env", "secrets")
    world.put("src/app.py", "newer\n")
    world.commit("src")
    return world


def test_a_secret_in_the_history_asks_only_where_it_would_be_printed(history):
    blob, tree = history.git("rev-parse", "HEAD:app.env", "HEAD:secrets").split()
    history.git("tag", "-am", "A file", "file", blob)
    printing = f"""
        git show HEAD~1
        git show -2
        git show HEAD~2..HEAD
        git show {blob[:8]}
        git show --stat file
        git show {tree}:db
        git cat-file -p {blob}
        git cat-file blob file
        git log -p
        git log -p -2
        git log -p -1 --skip=1
        git log -p -1 -G KEY
        git log -U1 --oneline -- .
        git log --cc --all
        git log -p --full-diff -1 --reverse HEAD~2 -- src
        git log -p -- 'old.*'
        git -C src log -p
        git --literal-pathspecs log -p -- . ':!*.env' ':!*.pem' ':!secrets'
        git whatchanged -p
        git reflog -p
        git diff HEAD~2
        git diff HEAD~2 HEAD
        git diff HEAD~2...HEAD
        git diff --cached HEAD~2
        git diff HEAD~1^!
        git diff HEAD:README.md..{blob}
        git diff HEAD:src HEAD:secrets
        git diff-tree -p HEAD~1
        git diff-tree -p HEAD~2 HEAD
        git diff-index -p HEAD~2
        git grep hunter
        git grep hunter HEAD~2 -- '*.p?m'
        git grep hunter HEAD:secrets
        git blame app.env
        git archive HEAD
        git format-patch --stdout -2
    """
    harmless = """
        git status -v
        git diff
        git diff HEAD~1
        git diff HEAD~2 -- src
        git diff --stat HEAD~2
        git show
        git show HEAD:src/app.py
        git show --stat HEAD~1
        git show HEAD~1 -- . ':!*.env' ':!*.pem' ':!secrets'
        git log --oneline --name-status --all
        git log -p -1
        git log -p src
        git cat-file -p HEAD
        git cat-file -t file
        git grep newer HEAD -- src
        git blame src/app.py
    """
    check(history, printing, harmless)
    allowed = [{"action": "allow", "command": "git"}]
    assert history.action("git archive HEAD", rules=allowed) == "ask"


def test_a_change_to_a_tracked_secret_asks_wherever_it_is(history):
    history.put("app.env", "KEY=swordfish\n")
    staging = "git add -u && git diff --cached\ngit commit -qam x; git show"
    assert [history.action(line, "trusted") for line in staging.split("\n")] == ["ask", "ask"]
    printing = "git diff\ngit diff HEAD\ngit status -vv\ngit diff-files -p\ngit -C src diff"
    check(history, printing, "git diff --cached\ngit diff src\ngit status", "swordfish")
    history.git("add", "app.env")
    printing = "git diff --staged\ngit status -v\ngit commit -v --dry-run"
    check(history, printing, "git diff\ngit diff --cached --stat", "swordfish")
    history.git("stash", "-q")
    printing = "git stash show -p\ngit stash show -p 0\ngit stash list -p\ngit show -m stash"
    check(history, printing, "git stash list\ngit stash show --stat\ngit diff", "swordfish")


def test_a_diff_of_folders_counts_as_reading_them(world):
    world.put(".env", "KEY=hunter2\n")
    world.put("../state/tasks/1/inbox/a.txt")
    harmless = "git diff src tests\ngit diff ../state/tasks/1/inbox src"
    check(world, "git diff -GKEY= ../state/tasks/1/inbox .", harmless)


@pytest.mark.parametrize(
    ("content", "verdict"),
    [
        ("# Keep versions exact.\nsave-exact=true\npublic-hoist-pattern[]=*types*\n", "allow"),
        ("@a:registry=https://npm.example.invalid/\n//a.invalid/:_authToken=${TOKEN}\n", "allow"),
        ("//npm.example.invalid/:_authToken=hunter2\n", "ask"),
        ("# _password=hunter2\n", "ask"),
        ("registry=https://me:hunter2@npm.example.invalid/\n", "ask"),
        ("registry=https://npm.example.invalid/9f8e7d6c5b4a/me\n", "ask"),
        ("some-new-key=hunter2\n", "ask"),
    ],
)
def test_an_npmrc_is_judged_by_its_content(world, content, verdict):
    (world.workspace / ".env").unlink()
    world.put(".npmrc", content)
    world.commit(".npmrc")
    reads = ["grep -r x .", "git grep x", "git show", "cat .npmrc", Read((".",), "tree")]
    assert [world.action(read) for read in reads] == [verdict] * len(reads)
    assert edit(world, ".npmrc") == "ask"
    world.put(".npmrc", "fund=false\n")
    assert world.action("git diff") == world.action("git grep --cached x") == verdict
    assert world.action("git show HEAD:.npmrc") == "ask"


def test_another_tasks_work_is_not_shown_unasked(world):
    world.commit("README.md")
    assert world.action("git log --all -p; git branch -v") == "allow"
    start = world.git("branch", "--show-current").strip()
    blob = world.git("hash-object", "-w", str(world.put("../elsewhere/plan", "hunter2\n"))).strip()
    world.git("update-index", "--add", "--cacheinfo", f"100644,{blob},plan.txt")
    work = world.git("commit-tree", "-p", "HEAD", "-m", "hunter2", world.git("write-tree").strip())
    world.git("reset", "-q")
    world.git("branch", "imbridge/k3f", work.strip())
    world.git("update-ref", "refs/imbridge/since/k3f", work.strip())
    printing = f"""
        git log --all -p
        git log --branches --oneline
        git log HEAD..imbridge/k3f
        git diff imbridge/k3f..HEAD
        git show imbridge/k3f:plan.txt
        git show imbridge/since/k3f
        git show {work[:7]}
        git grep hunter imbridge/k3f
        git blame imbridge/k3f -- plan.txt
        git branch -v
        git show-branch
        git for-each-ref --format='%(subject)'
        git branch mine imbridge/k3f && git show mine
        git merge imbridge/k3f && cat plan.txt
    """
    harmless = f"""
        git log -p
        git diff {start} HEAD@{{0}}
        git branch -a
        git for-each-ref --format='%(refname:short)'
    """
    indirect = ["git ls-tree imbridge/k3f^{tree}", "git show imbridge/k3f:", "git stash list --all"]
    assert {world.action(command) for command in indirect} == {"ask"}
    check(world, printing, harmless)
    assert world.action("git log --all -p") == "allow"  # now that it is merged


def test_a_copy_shows_its_own_branch_but_no_commit_that_only_its_objects_have(world):
    world.scope = replace(world.scope, copy=world.workspace)
    world.commit("README.md")
    own, other = (world.git("commit-tree", "-m", m, "HEAD^{tree}").strip() for m in "ab")
    world.git("branch", "imbridge/k3f", own)
    assert world.action("git log --all -p; git show imbridge/k3f") == "allow"
    assert world.action(f"git show {other}") == "ask"


def test_in_place_what_git_would_run_is_not_edited_unasked(world):
    names = ["tools/hook", "tools/lint.sh", "tools/clean", "tools/settings", "tools/more/pre-push"]
    assert {edit(world, name) for name in names} == {"allow"}
    world.put("tools/hook", '#!/bin/sh\n# See README.md\n"$PWD"/tools/lint.sh src\n')
    (world.workspace / ".git/hooks/pre-commit").symlink_to("../../tools/hook")
    world.git("config", "filter.tidy.clean", "sh tools/clean")
    world.git("config", "include.path", "../tools/settings")
    assert [edit(world, name) for name in names] == ["ask"] * 4 + ["allow"]
    assert edit(world, "README.md") == edit(world, "src/app.py") == "allow"
    world.put("../home/.gitconfig", "[core]\nhooksPath = tools/more\n")
    assert edit(world, "tools/more/pre-push") == "ask"
    assert world.action("mkdir a && touch a/pre-push && mv a tools/more") == "ask"


def test_in_a_copy_only_the_hook_that_a_read_runs_is_guarded(world):
    world.scope = replace(world.scope, copy=world.workspace)
    world.git("config", "core.hooksPath", "tools")
    assert edit(world, "tools/pre-commit") == "allow"
    assert edit(world, "tools/post-index-change") == "ask"


@pytest.mark.parametrize(
    ("key", "command", "verdicts"),
    [
        ("filter.tidy.clean", "touch ../ran; python -m tidy", "ask ask allow allow"),
        ("filter.tidy.clean", "prettier", "ask ask allow allow"),
        ("diff.tidy.textconv", "touch ../ran; tools/text", "allow ask ask allow"),
        ("diff.external", "tools/compare", "allow ask ask allow"),
        ("filter.tidy.process", "git-lfs filter-process", "allow allow allow allow"),
        ("diff.tidy.textconv", "pdftotext -q", "allow allow allow allow"),
        ("filter.unused.clean", "tools/clean", "allow allow allow allow"),
    ],
)
def test_a_read_that_starts_a_driver_is_project_code(world, key, command, verdicts):
    world.put(".gitattributes", "*.py filter=tidy diff=tidy\n")
    world.commit(".gitattributes")
    world.git("config", key, command)
    world.put("src/app.py", "TEXT\n")
    reads = ["git status", "git diff", "git show", "git log"]
    assert [world.action(read) for read in reads] == verdicts.split()
    assert world.action("git diff", "trusted") == "allow"
    assert not (world.root / "ran").exists()
