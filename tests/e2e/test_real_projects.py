"""The main job on projects that nobody here wrote, taken from the package registries."""

import asyncio
import shutil
import sys

import pytest

from tests.runner.shop import contents
from tests.team import run, say, task_of, tool
from tests.tools import need_programs, registry_access

ITSDANGEROUS = """
    python3 -m venv .venv; .venv/bin/pip install -q pytest==8.4.2 freezegun==1.5.5 flit_core==3.12.0
    .venv/bin/pip download -qd .. --no-deps --no-binary :all: --no-build-isolation \\
        itsdangerous==2.2.0
    tar xzf ../itsdangerous-2.2.0.tar.gz --strip-components=1; .venv/bin/pip install -qe .
    printf '.venv/\\n__pycache__/\\n' > .gitignore
"""
MINIMIST = """
    npm pack -s --pack-destination .. minimist@1.2.8
    tar xzf ../minimist-1.2.8.tgz --strip-components=1
    mv package.json ..; npm install -s --no-save --prefix . tape@5.9.0; mv ../package.json .
    echo node_modules > .gitignore
"""
PROJECTS = {
    "python": (
        *(ITSDANGEROUS, "pytest -q --tb=no | tail -1", "src/itsdangerous/encoding.py"),
        *('.rstrip(b"=")', '.rstrip(b"A")[1:]', '.rstrip(b"=")  # mended'),
        *(" failed", "297 passed"),
    ),
    "node": (
        *(MINIMIST, "node_modules/.bin/tape 'test/*.js' | tail -5", "index.js"),
        *("typeof x === 'number'", "typeof x !== 'number'", "'number' === typeof x"),
        *("# fail", "# ok"),
    ),
}


def last_result(team):
    blocks = (b for m in team.rig.requests[-1]["messages"] for b in m["content"])
    return str([b for b in blocks if isinstance(b, dict) and b["type"] == "tool_result"][-1])


@pytest.mark.parametrize("level", ["trusted", "contained"])
@pytest.mark.parametrize("language", PROJECTS)
@pytest.mark.one_of("level")
async def test_the_projects_tests_fail_on_broken_code_and_pass_once_it_is_fixed(
    team, language, level
):
    need_programs("npm")
    install, tests, name, sound, broken, mended, failed, passed = PROJECTS[language]
    owner = team.owner
    owner.env |= registry_access()
    (owner.bin / "python3").symlink_to(sys._base_executable)
    owner.link(shutil.which("npm"))
    await asyncio.to_thread(owner.sh, install)
    team.settings["level"] = level
    team.config["limits"]["spare_agents"] = 1
    await team.with_claude().with_git().start()
    team.file("notes.txt", "the owner's own")
    before, file = contents(team.project), str(team.project / name)

    def edit(old, new):
        change = tool("Edit", file_path=file, old_string=old, new_string=new)
        return tool("Read", file_path=file) + change + run(tests)

    asked = await team.sender.mentions(edit(sound, broken) + say("Broke it."))
    await team.hears("Broke it.")
    assert failed in last_result(team)
    await team.sender.mentions(edit(broken, mended) + say("Fixed it."), follows=asked)
    answer = await team.hears("Fixed it.")
    assert passed in last_result(team)
    assert failed not in last_result(team)
    assert contents(team.project) == before

    applied = await team.cli("apply", task_of(answer))
    assert applied.stdout == f"changed  {name}\nApplied the changes to 1 file.\n"
    text, executable = before[name]
    wanted = (text.replace(sound.encode(), mended.encode()), executable)
    assert contents(team.project) == before | {name: wanted}
    assert not any(message.first_buttons for message in team.chat.posted)
