"""Overlays need a user namespace for anyone but root, which is another path through the code."""

import os
import subprocess
import sys

from tests.owner import UNUSED_UID, unprivileged
from tests.tools import ROOT, has_overlays, need_bubblewrap

SCRIPT = """
import asyncio, os, pathlib, sys
from tests.runner.shop import Shop

async def main():
    shop = Shop(pathlib.Path(sys.argv[1]))
    shop.sh("mkdir -p node_modules/a ../.cache/pip; echo owners > node_modules/a/v")
    task = await shop.task()
    print(await task.sh(
        "mkdir -p ~/.cache/pip;"  # without overlays, a task's cache starts empty
        "id -u; test $PWD = ~/shop; stat -fc %T node_modules ~/.cache/pip; cat node_modules/a/v;"
        "echo tasks | tee node_modules/a/v ~/.cache/pip/entry > made.txt"
    ))
    print(*(await task.deliver()).files)
    await task.sandbox.close()
    print(await (task := await shop.task()).sh("cat node_modules/a/v"))
    print(shop.sh("cat node_modules/a/v; ls ../.cache/pip"))
    print(await task.remove(), (task.folder / "overlays").exists())

asyncio.run(main())
"""


def test_a_copy_with_its_environment_works_for_an_ordinary_user(tmp_path):
    need_bubblewrap()
    command = [*unprivileged(tmp_path), sys.executable, "-Bc", SCRIPT, tmp_path]
    environ = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "account")}
    done = subprocess.run(command, cwd=ROOT, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    user, *systems, seen, delivered, kept, owners, removed = done.stdout.splitlines()
    assert int(user) == (os.geteuid() or UNUSED_UID)
    assert (seen, delivered, kept, owners) == ("owners", "made.txt", "tasks", "owners")
    assert removed == "True False"
    assert (systems == ["overlayfs"] * 2) == has_overlays()
