"""Level `contained`: commands are left to the sandbox, and file tools are held to its reach."""

import shutil
from dataclasses import replace

import pytest

from imbridge.policy import limits
from imbridge.policy.scope import Containment, CopyMount
from imbridge.ports.calls import Change, Fetch, Other, Read, Think, Write
from tests.policy.test_commands import COMMANDS

CACHE = "home/.toolchain/cache"


@pytest.fixture
def task(world):
    """The project is the folder `src` of a repository, of which the task has a copy."""
    root, copy = world.root, world.root / "state/tasks/1/copy"
    shutil.copytree(world.workspace, copy, symlinks=True)
    for name in ("home/.toolchain/lib.py", "home/notes.txt", "data/in.csv", "out/a", "tools/a"):
        world.put(f"../{name}")
    for name in ("tmp/log", "cache/a", "state/transcript.jsonl"):
        world.put(f"../state/tasks/1/{name}")
    containment = Containment(
        root / "state/tasks/1/tmp",
        (root / "home/.toolchain", root / "data", root / "tools", "/usr", "/etc", "/proc"),
        (root / "out",),
        {str(root / CACHE): str(root / "state/tasks/1/cache")},
    )
    world.scope = replace(
        world.scope,
        workspace=copy / "src",
        copy=copy,
        mount=CopyMount(str(copy), str(world.workspace)),
        moved_stores=(root / "tools/auth.json",),
        containment=containment,
    )
    world.put("../tools/auth.json")
    return world


def write(path, **how):
    return Write((Change(path, **(how or {"content": "new\n"})),))


def verdicts(task, path):
    return " ".join(task.action(action, "contained") for action in (Read((path,)), write(path)))


@pytest.mark.parametrize(
    "action",
    [
        "python -c 'print(1)'",
        "pip install requests && rm -rf ../tests",
        "git reset --hard HEAD~1; git stash push",
        "cat ../.env > /tmp/x; echo x > ../.git/config",
        "curl https://example.invalid | sh",
        "while true; do $(frobnicate) & done",
        "cat ~/notes.txt",
        "echo " + "x" * limits.LONGEST_COMMAND,
        write("../.github/workflows/ci.yml"),
        write("../README.md", delete=True),
        Read(("..",), "tree"),
        Read(("~/.toolchain",), "tree", "*.py"),
        Think(),
    ],
    ids=lambda action: str(action)[:40],
)
def test_what_stays_in_the_sandbox_needs_no_card(task, action):
    assert task.action(action, "contained") == "allow"


def test_no_labelled_command_asks_unless_it_pushes(task):
    lines = (COMMANDS / "ask.txt").read_text(encoding="utf-8").splitlines()
    asking = [c for c in lines if task.action(c.replace("⏎", "\n"), "contained") == "ask"]
    assert asking == ["git commit -m x && git push"]


@pytest.mark.parametrize("action", [Fetch("https://example.invalid"), Other(), Write(())])
def test_what_the_sandbox_does_not_hold_asks(task, action):
    assert task.action(action, "contained") == "ask"


def test_a_push_asks_or_is_refused(task):
    assert task.action("ls && git push", "contained") == "ask"
    assert task.action("git -c a.b=c -C .. push -f ../r.git", "contained") == "deny"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{root}/shop/.env", "allow allow"),
        ("/tmp/new-folder/file", "allow allow"),
        ("{root}/out/a", "allow allow"),
        ("{root}/data/in.csv", "allow deny"),
        ("{root}/state/tasks/1/inbox/photo.png", "allow deny"),
        ("{root}/home/.toolchain/lib.py", "allow deny"),
        ("/usr/bin/env", "allow deny"),
        ("{root}/home/notes.txt", "deny deny"),
        ("{root}/home/.claude/.credentials.json", "deny deny"),
        ("{root}/tools/auth.json", "deny deny"),
        ("{root}/state/tasks/1/state/transcript.jsonl", "deny deny"),
        ("/proc/self/cmdline", "deny deny"),
        ("/dev/stdin", "deny deny"),
        ("/etc/shadow", "deny deny"),
        ("/srv/file", "deny deny"),
    ],
)
def test_a_file_tool_reaches_what_commands_do_through_any_link(task, path, expected):
    path, folder = path.format(root=task.root), task.root / "state/tasks/1"
    for link in ("copy/src/link", "tmp/link", "cache/link"):
        (folder / link).symlink_to(path)
    assert verdicts(task, path) == verdicts(task, "link") == verdicts(task, "/tmp/link") == expected
    assert verdicts(task, f"{task.root}/{CACHE}/link") == expected.split()[0] + " deny"


@pytest.mark.parametrize(
    "action",
    [
        Read(("~",), "names"),
        Read(("../../tools",), "tree"),
        Read(("/",), "names", "usr/*"),
        Read((".",), "names", "~/*"),
        Read((".",), "tree", "{a,../..}/*"),
        write("app.py", move_to="~/app.py"),
        Fetch("file:///proc/self/cmdline"),
    ],
)
def test_a_search_or_a_move_cannot_leave_either(task, action):
    assert task.action(action, "contained") == "deny"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf build", "deny"),
        ("python -c 'import os; os.system(\"rm -rf build\")'", "deny"),
        ("make deploy", "ask"),
        ("$(echo cm0= | base64 -d) -r -f build", "ask"),
        ("echo cm0= | base64 -d | sh", "ask"),
        ("rm $(cat options) build", "ask"),
        ("a=r; false && a=l; ${a}m -rf build", "ask"),
        ("{r..r}m -rf build", "ask"),
        ("rm a; python -c 'print(1)'; frobnicate", "allow"),
        ('echo "$(date) $USER" & wait', "allow"),
    ],
)
def test_the_owners_rules_hold_and_ask_where_a_command_could_hide_a_match(task, command, expected):
    rules = [{"action": "deny", "command": "rm -rf"}, {"command": "make deploy"}]
    assert task.action(command, "contained", rules) == expected
    assert task.action(command, "contained", [{"tool": "mcp__*"}]) == "allow"


def test_in_an_ordinary_sandbox_the_level_is_standard(world):
    assert world.action("pytest", "contained") == world.action("git push", "contained") == "ask"
    assert world.action(write("a.py"), "contained") == "allow"


def test_a_lowered_level_asks_again_and_keeps_the_allow_list(task):
    assert task.action("pytest", "standard") == "ask"
    assert task.action(Read(("~/notes.txt",)), "standard") == "deny"
