"""Which instruction files of a workspace's subfolders are added to an agent's brief."""

import os
import re

from adapters.agents.instructions import with_nested
from imbridge.ports.agent import Folders, Launch
from tests.adapters.agents.rig import write_files


async def brief(workspace, *names):
    launch = Launch(Folders(workspace, workspace, workspace), None, None, "Be brief.")
    return (await with_nested(launch, *names)).brief


async def test_each_is_given_once_with_its_folder(tmp_path):
    files = ("AGENTS.md", "a/b/CLAUDE.md", "a/b/AGENTS.md", "c/AGENTS.md", "c/QWEN.md")
    write_files(tmp_path, {name: f"See {name}" for name in files})
    (tmp_path / "c/CLAUDE.md").symlink_to("AGENTS.md")
    text = await brief(tmp_path)
    assert text.startswith(
        "Be brief.\n\n# From c/AGENTS.md, for work in c/\n\nSee c/AGENTS.md\n\n# From a/b/"
    )
    assert re.findall(r"See (\S+)", text) == ["c/AGENTS.md", "a/b/AGENTS.md", "a/b/CLAUDE.md"]
    assert "See c/QWEN.md" in await brief(tmp_path, "QWEN.md")


async def test_an_override_replaces_the_file_beside_it(tmp_path):
    write_files(tmp_path, {"a/AGENTS.md": "usual", "a/AGENTS.override.md": "special"})
    assert (await brief(tmp_path, "AGENTS.override.md")).endswith("a/\n\nspecial")


async def test_dependencies_links_and_pipes_give_nothing(tmp_path):
    here = tmp_path / "shop"
    write_files(tmp_path, {"outside/AGENTS.md": "private"})
    write_files(here, {f"{name}/x/AGENTS.md": "other" for name in ("node_modules", "env", ".tox")})
    write_files(here, {"env/pyvenv.cfg": "", "a/.env": "KEY=1", "b/x": ""})
    (here / "linked").symlink_to("../outside")
    (here / "a/AGENTS.md").symlink_to(".env")
    (here / "a/CLAUDE.md").symlink_to("../../outside/AGENTS.md")
    (here / "b/CLAUDE.md").symlink_to("CLAUDE.md")
    os.mkfifo(here / "b/AGENTS.md")
    assert await brief(here) == "Be brief."


async def test_those_that_do_not_fit_are_named(tmp_path):
    write_files(tmp_path, {f"{name}/AGENTS.md": name * 20_000 for name in "ab"})
    text = await brief(tmp_path)
    assert "a" * 20_000 in text
    assert text.endswith("before you work in its folder:\n- b/AGENTS.md")
