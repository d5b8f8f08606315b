import os

import pytest

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.calls import Change, Fetch, Other, Read, Replacement, Think, Write


def write(path, **how):
    return Write((Change(path, **(how or {"content": "new\n"})),))


@pytest.mark.parametrize(
    ("action", "verdicts"),
    [
        (Think(), "allow allow allow"),
        (Read(("README.md",)), "allow allow allow"),
        (Read(("../state/tasks/1/inbox/photo.png",)), "allow allow allow"),
        (Read((".",), "names", "**/*"), "allow allow allow"),
        (Read(("src",), "tree"), "allow allow allow"),
        (Read((".",), "tree", "*.{py,md}"), "allow allow allow"),
        (write("src/new/file.py"), "ask allow allow"),
        (write("README.md", move_to="INTRO.md"), "ask allow allow"),
        (write("README.md", move_to="pyproject.toml"), "ask ask ask"),
        (write("README.md", move_to="../INTRO.md"), "ask ask ask"),
        (write(".env", move_to="plain.txt"), "ask ask ask"),
        (write("README.md", delete=True), "ask ask ask"),
        (write("../state/tasks/1/inbox/photo.png"), "ask ask ask"),
        (Write((Change("a.py", content=""), Change("../b.py", content=""))), "ask ask ask"),
        (Write(()), "ask ask ask"),
        (Read((".",), "tree"), "ask ask ask"),
        (Read((".",), "tree", "*.py .env"), "ask ask ask"),
        (Read((".",), "names", "../*"), "ask ask ask"),
        (Read((".",), "names", "{src,..}/*"), "ask ask ask"),
        (Read(("../shop-old/notes.txt",)), "ask ask ask"),
        (Fetch("https://example.invalid"), "ask ask ask"),
        (Other(), "ask ask ask"),
        (Read(("~/.ssh/id_rsa",)), "deny deny deny"),
        (Read(("~",), "tree"), "deny deny deny"),
        (Read((".",), "names", "~/.ssh/*"), "deny deny deny"),
        (Fetch("file:///etc/%73hadow"), "deny deny deny"),
        (write("~/.config/imbridge/config.toml"), "deny deny deny"),
        (write("../state/audit.jsonl", delete=True), "deny deny deny"),
    ],
)
def test_each_level_gives_its_verdict(world, action, verdicts):
    levels = ("read-only", "standard", "trusted")
    assert [world.action(action, level) for level in levels] == verdicts.split()


@pytest.mark.parametrize(
    ("target", "reading", "writing"),
    [
        ("README.md", "allow", "allow"),
        (".git/config", "allow", "ask"),
        (".env", "ask", "ask"),
        ("../elsewhere/notes.txt", "ask", "ask"),
        ("../elsewhere/not-there-yet", "ask", "ask"),
        ("outside/../shop-old/notes.txt", "ask", "ask"),
        ("../home/.ssh/id_rsa", "deny", "deny"),
        ("../state/audit.jsonl", "deny", "deny"),
    ],
)
def test_a_link_is_judged_by_where_it_leads_for_tools_and_shell_alike(
    world, target, reading, writing
):
    (world.workspace / "first").symlink_to(target)
    (world.workspace / "link").symlink_to("first")
    assert {world.action(Read(("link",))), world.action("cat link")} == {reading}
    assert {world.action(write("link")), world.action("echo x > link")} == {writing}


def test_a_link_that_lies_outside_is_not_edited_unasked(world):
    (world.root / "elsewhere/link").symlink_to(world.workspace / "README.md")
    assert world.action("sed -i s/a/b/ ../elsewhere/link") == "ask"


def test_a_hard_link_is_not_edited_unasked(world):
    os.link(world.root / "elsewhere/notes.txt", world.workspace / "notes.txt")
    assert world.action(write("notes.txt")) == "ask"


def test_a_loop_of_links_and_a_named_pipe_do_not_hang(world):
    (world.workspace / "loop").symlink_to("loop")
    os.mkfifo(world.workspace / "pipe")
    assert world.action(write("loop", delete=True)) == "ask"
    assert world.action(write("pipe", delete=True)) == "ask"


@pytest.mark.parametrize(
    "name",
    [".ENV", "api/.env.local", "tls/site.key", "prod.tfvars", "secrets/db", "id_ed25519", ".npmrc"],
)
def test_a_secret_file_asks(world, name):
    assert is_secret_file(name)
    assert world.action(Read((name,)), "trusted") == world.action(write(name), "trusted") == "ask"


@pytest.mark.parametrize(
    "name", [".env.example", "id_rsa.pub", "src/secrets/vault.py", "src/keys.py", "environment.yml"]
)
def test_a_name_that_only_looks_secret_does_not(world, name):
    assert world.action(Read((name,))) == world.action(write(name)) == "allow"


@pytest.mark.parametrize(
    "name",
    [
        ".git/hooks/pre-commit",
        "vendor/lib/.git/config",
        ".GitHub/Workflows/ci.yml",
        ".claude/settings.json",
        ".mcp.json",
        ".vscode/tasks.json",
        ".pre-commit-config.yaml",
        "node_modules/.bin/tsc",
        "src/sitecustomize.py",
        "buildspec.yml",
        ".gitlab-ci/test.yml",
        "Jenkinsfile.release",
        "lint-staged.config.js",
        ".simple-git-hooks.json",
        ".worktreeinclude",
        # No list has these.
        ".tekton/build.yaml",
        "web/.newtoolrc",
        ".github/settings.yml",
        "codemagic.yaml",
        "ci/templates/build.yml",
        "commitlint.config.mjs",
    ],
)
def test_a_file_that_runs_by_itself_is_read_freely_but_asks_to_be_written(world, name):
    assert world.action(Read((name,))) == "allow"
    reasons = world.verdict(write(name), "trusted").reasons
    assert list(map(str, reasons)) == [f"can change `{name}`, which tools run or obey unasked"]


def test_a_search_that_skips_ignored_files_passes_an_ignored_secret(world):
    search = Read((".",), "tree", skips_ignored=True)
    assert world.action(search) == "ask"
    world.put(".gitignore", ".env\n")
    assert world.action(search) == "allow"
    world.put(".ignore", "!.env\n")
    assert world.action(search) == "ask"


@pytest.mark.parametrize("command", ["git grep KEY", "git ls-files | xargs cat"])
def test_reading_every_tracked_file_asks_once_a_secret_is_tracked(world, command):
    assert world.action(command) == "allow"
    world.git("add", ".env")
    assert world.action(command) == "ask"


def test_looking_at_a_repository_runs_nothing_from_its_configuration(world):
    world.put("monitor", f"#!/bin/sh\ntouch {world.root}/ran\n").chmod(0o755)
    world.git("config", "core.fsmonitor", str(world.workspace / "monitor"))
    assert world.action("rg x; git grep x") == "allow"
    assert not (world.root / "ran").exists()


@pytest.mark.parametrize(
    "how", [{"replacements": (Replacement("5\n", "five\n"),)}, {"content": "1\n2\n3\n4\nfive\n6\n"}]
)
def test_an_edit_is_shown_as_a_diff_of_the_file(world, how):
    world.put("n.txt", "1\n2\n3\n4\n5\n6\n")
    assessment = world.assess(write("n.txt", **how))
    assert assessment.syntax == "diff"
    assert assessment.shown == "--- n.txt\n+++ n.txt\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+five\n 6\n"


@pytest.mark.parametrize(
    ("action", "shown"),
    [
        (write("a.txt"), "--- /dev/null\n+++ a.txt\n@@ -0,0 +1,1 @@\n+new\n"),
        (write("README.md", delete=True), "--- README.md\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-text\n"),
        (
            write("README.md", replacements=(Replacement("absent", "x"),)),
            "--- README.md\n+++ README.md\n@@ once @@\n-absent\n+x\n",
        ),
    ],
)
def test_other_changes_are_shown_whole(world, action, shown):
    assert world.assess(action).shown == shown


@pytest.mark.parametrize("name", [".env", "outside/notes.txt", "../home/.ssh/id_rsa"])
def test_a_diff_quotes_nothing_that_the_agent_may_not_read(world, name):
    world.put(name, "hunter2\n")
    assert "+new" in world.assess(write(name)).shown
    assert "hunter2" not in world.assess(write(name)).shown
    assert "hunter2" not in world.assess(write(name, delete=True)).shown
