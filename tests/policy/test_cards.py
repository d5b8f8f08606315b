"""What a card and its audit record show of a call."""

import random

import pytest

from imbridge.policy.assess import assess
from imbridge.policy.diffing import hunks
from imbridge.ports.calls import Change, Fetch, Other, Read, Replacement, ToolCall, Write

OLD = "TOKEN=hunter2\nDEBUG=true\nDATABASE=postgres://shop:swordfish@db/shop\n"
NEW = OLD.replace("true", "false")
UNIFIED = "@@ -1,3 +1,3 @@ TOKEN=hunter2\n TOKEN=hunter2\n-DEBUG=true\n+DEBUG=false\n DATABASE=…\n"


def shown(world, path, **how):
    return world.assess(Write((Change(path, **how),))).shown


@pytest.mark.parametrize("path", [".env", "prod.tfvars", "link", "outside/notes.txt"])
@pytest.mark.parametrize(
    "how",
    [
        {"content": NEW},
        {"content": NEW.replace("\n", "\r\n")},
        {"diff": UNIFIED},
        {"replacements": (Replacement(OLD, NEW),)},
        {"replacements": (Replacement("DEBUG=true", "DEBUG=false"),)},
    ],
    ids=["whole file", "other line ends", "patch", "whole texts", "part"],
)
def test_an_edit_of_a_private_file_shows_the_change_and_nothing_around_it(world, path, how):
    (world.workspace / "link").symlink_to(".env")
    world.put(path, OLD)
    unknown_tool = world.assess(Other(changes=(Change(path, **how),))).shown
    for text in (shown(world, path, **how), unknown_tool):
        assert "\n+DEBUG=false\n" in text
        assert [
            word for word in ("TOKEN", "hunter2", "DATABASE", "swordfish") if word in text
        ] == []


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("DEBUG=true", "DEBUG=true\nPORT=8000", ["+PORT=8000"]),
        ("TOKEN=hunter2\n", "", ["-[hidden]"]),
        ("TOKEN=", "TOKEN=x", ["-TOKEN=[hidden]", "+TOKEN=[hidden]"]),
        ("TOKEN=", "TOKEN=\n", ["-[hidden]", "+TOKEN=", "+[hidden]"]),
        ("TOKEN=h", "KEY=", ["-[hidden]", "+KEY=[hidden]"]),
        ("@db", "@backup", ["-DATABASE=[hidden]", "+DATABASE=[hidden]@backup/[hidden]"]),
    ],
)
def test_what_a_changed_line_keeps_of_a_secret_is_hidden(world, old, new, lines):
    world.put(".env", OLD)
    text = shown(world, ".env", content=OLD.replace(old, new))
    assert text.splitlines()[4:] == lines


@pytest.mark.parametrize("now", [OLD.replace("hunter2", "replaced"), None])
def test_a_secret_that_has_left_the_file_since_the_agent_read_it_is_hidden(world, now):
    world.put(".env", now) if now else (world.workspace / ".env").unlink()
    text = shown(world, ".env", content=NEW, based_on=OLD)
    assert "+TOKEN=[hidden]\n+DEBUG=false\n" in text
    assert "swordfish" not in text


def test_a_secret_file_that_is_too_large_to_compare_is_not_shown(world):
    world.put("prod.tfstate", OLD + "\n" * 2_000_000)
    assert shown(world, "prod.tfstate", content=NEW).splitlines()[2:] == [
        "@@ the whole file, which cannot be compared and so is not shown @@"
    ]


@pytest.mark.parametrize(
    "action", [Read(("src",), "tree"), Fetch("https://a.invalid"), Write((Change("a.ipynb"),))]
)
def test_arguments_that_the_action_lacks_are_shown(world, action):
    call = ToolCall("1", "Tool", action, str(world.workspace), '{"pattern": "KEY="}')
    assert '{"pattern": "KEY="}' in assess(call, world.scope).shown


@pytest.mark.parametrize("line", ["line {}\n", "same\n"])
def test_two_changes_in_a_long_file_make_a_short_diff(world, line):
    middle = "".join(line.format(n) for n in range(5000))
    world.put("long.txt", f"first\n{middle}last\n")
    text = shown(world, "long.txt", content=f"FIRST\n{middle}LAST\n")
    assert [each for each in text.splitlines()[2:] if each[0] != " "] == [
        *("@@ -1,4 +1,4 @@", "-first", "+FIRST"),
        *("@@ -4999,4 +4999,4 @@", "-last", "+LAST"),
    ]


@pytest.mark.parametrize("edits", [0, 3, 200, 6000])
def test_the_diff_of_a_long_file_is_complete(edits):
    rng = random.Random(edits)
    old = rng.choices("abcdef", k=4000)
    new = list(old)
    for _ in range(edits):
        at = rng.randrange(len(new))
        new[at : at + rng.randint(0, 2)] = rng.choices("abcdeg", k=rng.randint(0, 2))
    patched, at = [], 0
    for hunk in hunks(old, new, 3):
        start = int(hunk.header.split(",")[0].removeprefix("@@ -")) - 1
        before = [line[1:] for line in hunk.lines if line[0] != "+"]
        assert old[start : start + len(before)] == before
        patched += old[at:start] + [line[1:] for line in hunk.lines if line[0] != "-"]
        at = start + len(before)
    assert patched + old[at:] == new
