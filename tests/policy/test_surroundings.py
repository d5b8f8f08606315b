"""Verdicts that depend on PATH, on the sandbox's /tmp, and on whose file it is."""

import json
import shutil
import tempfile
from dataclasses import replace

import pytest

from imbridge.gate.verdict import judge
from imbridge.policy.scope import CopyMount
from imbridge.policy.search_path import program_folders
from imbridge.ports.calls import Change, Read, Write


def with_path(world, path):
    folders = program_folders({"PATH": path.format(project=world.workspace)})
    world.scope = replace(world.scope, program_folders=folders)


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("{project}/bin:/usr/bin:/bin", "bin/ls"),
        ("bin:/usr/bin:/bin", "bin/ls"),
        ("../shop/./bin:/usr/bin:/bin", "bin/ls"),
        (":/usr/bin:/bin", "ls"),
        ("/usr/bin:/bin:", "ls"),
        (".:/usr/bin:/bin", "ls"),
    ],
)
def test_a_file_on_path_is_project_code_and_no_plain_edit(world, path, file):
    with_path(world, path)
    assert world.action("ls; echo x > notes.txt") == "allow"
    assert world.action(f"echo x > {file}", "trusted") == "ask"
    world.put(file)
    for command in ("ls", "env ls", "bash -c ls"):
        assert list(map(str, world.verdict(command).reasons)) == [f"runs project code: `{file}`"]


def test_an_environment_on_path_changes_nothing_for_its_tools(world):
    with_path(world, "{project}/.venv/bin:/usr/bin")
    for name in ("python", "pytest", "cat"):
        world.put(f".venv/bin/{name}")
    assert world.action("python --version") == "allow"
    assert world.verdict("pytest").grants == ("pytest",)
    assert world.action("cat README.md") == "ask"


def test_a_package_script_needs_no_run(world):
    commands = ["pnpm test:unit", "yarn serve", "pnpm db:deploy", "pnpm prune"]
    assert {world.action(command, "trusted") for command in commands} == {"ask"}
    scripts = {command.split()[1]: "true" for command in commands}
    world.put("package.json", json.dumps({"scripts": scripts}))
    assert [world.action(c, "trusted") for c in commands] == ["allow", "allow", "ask", "ask"]


@pytest.mark.parametrize(
    "action",
    [
        "pytest > /tmp/no-such.log 2>&1; tail /tmp/no-such.log; rm /tmp/no-such.log",
        "cd /tmp && mkdir no-such && cp -r {project}/src no-such && rm -r no-such",
        "python /tmp/no-such.py",
        "sed s/a/b/ README.md > /tmp/no-such && mv /tmp/no-such README.md",
        Read(("/tmp/no-such.txt",)),
        Write((Change("/tmp/no-such.py", content=""),)),
    ],
)
def test_a_private_tmp_is_free_at_trusted(world, action):
    action = action.format(project=world.workspace) if isinstance(action, str) else action
    assert world.action(action, "trusted") == "ask"
    world.scope = replace(world.scope, private_tmp=True)
    assert [world.action(action, level) for level in ("standard", "trusted")] == ["ask", "allow"]


def test_a_private_tmp_is_no_way_to_anything_else(world):
    world.scope = replace(world.scope, private_tmp=True)
    with tempfile.TemporaryDirectory(dir="/tmp") as maybe_mounted:
        commands = [
            f"touch {maybe_mounted}/a",
            "touch /tmp/../opt/a",
            "touch /tmpfile",
            "cp .env /tmp/no-such",
            "cp -r /tmp/no-such/. .",
            "grep -r x /tmp",
            "rm -rf /tmp",
        ]
        assert [c for c in commands if world.action(c, "trusted") == "allow"] == []
    rule = {"action": "deny", "path": "/tmp/**"}
    assert world.action("touch /tmp/no-such", "trusted", [rule]) == "deny"


def test_deleting_what_earlier_calls_made_is_free_at_trusted(world):
    made = world.assess("mkdir -p out/a && touch out/a/b note.txt README.md").makes
    assert set(made) == {"out", "out/a", "out/a/b", "note.txt"}
    for name in ("out/a/b", "note.txt"):
        world.put(name)

    def action(call, level="trusted"):
        return judge(world.assess(call), level, [], made=made.__contains__).action

    assert action("rm -r out note.txt") == "allow"
    assert action(Write((Change("note.txt", delete=True),))) == "allow"
    assert action("rm note.txt", "standard") == action("rm note.txt README.md") == "ask"
    assert action("mv README.md out/a && rm -r out") == action("shred note.txt") == "ask"
    world.put("out/a/owners.txt")
    assert action("rm -r out") == "ask"


def test_in_a_copy_whatever_the_owner_lacks_is_the_tasks(world):
    copy = world.root / "state/tasks/1/copy"
    shutil.copytree(world.workspace, copy, symlinks=True)
    mount = CopyMount(str(copy), str(world.workspace))
    world.scope = replace(world.scope, workspace=copy, copy=copy, mount=mount)
    for name in ("build/a.o", "src/scratch.py", "new.pem"):
        world.put(copy / name)
    assert world.action("rm -r build src/scratch.py", "trusted") == "allow"
    commands = ["rm -r src", "rm README.md", "rm new.pem", "rm -r .", "rm missing"]
    assert {world.action(command, "trusted") for command in commands} == {"ask"}
    assert world.action("rm -r build") == "ask"
