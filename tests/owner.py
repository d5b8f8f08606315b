"""The owner at their terminal: a throwaway account in which to run `imbridge`."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from imbridge.paths import Home
from tests.tools import ROOT, clean_environment, need_bubblewrap

IMBRIDGE = str(Path(sys.executable).with_name("imbridge"))
NO_KEYRING = "keyring.backends.fail.Keyring"
UNUSED_UID = 54321


class Owner:
    def __init__(self, folder):
        self.account = folder / "account"
        self.env = clean_environment(self.account) | {"PYTHON_KEYRING_BACKEND": NO_KEYRING}
        self.bin = Path(self.env["PATH"].split(os.pathsep)[0])
        self.env["IMBRIDGE_HOME"] = str(self.account / "imbridge")
        self.home = Home(self.account / "imbridge/config.toml", self.account / "imbridge")
        self.project = self.account / "shop"
        self.project.mkdir()

    def write(self, config):
        self.home.create()
        self.home.config_file.write_bytes(config if isinstance(config, bytes) else config.encode())
        self.home.config_file.chmod(0o600)

    def install(self, name, script):
        """Put a stand-in for a program first on PATH."""
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, *arguments, input=""):
        done = subprocess.run(
            [IMBRIDGE, *map(str, arguments)],
            env=self.env,
            cwd=self.project,
            input=input,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done


def unprivileged(*folders):
    """A prefix that runs a command as an ordinary user who owns these throwaway folders.

    Under root, the command gets a mount namespace in which each closed folder on the way to
    Python, the checkout or `folders` is replaced by an open one that holds only those.
    """
    if os.geteuid() != 0:
        return []
    need_bubblewrap()
    for folder in folders:
        for path in (folder, *folder.rglob("*")):
            os.lchown(path, UNUSED_UID, UNUSED_UID)
    node = [Path(node).resolve().parent] if (node := shutil.which("node")) else []
    needed = [Path(sys.base_prefix), Path(sys.prefix), ROOT, *node, *folders]
    closed, shown = set(), []
    for path in sorted(path.resolve() for path in needed):
        if barriers := [up for up in path.parents if not up.stat().st_mode & stat.S_IXOTH]:
            closed.add(barriers[-1])
            shown += [word for up in reversed(path.parents) for word in ("--dir", up)]
            shown += ["--bind" if path in folders else "--ro-bind", path, path]
    view = [word for folder in closed for word in ("--tmpfs", folder)] + shown
    drop = ["setpriv", f"--reuid={UNUSED_UID}", f"--regid={UNUSED_UID}", "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", *map(str, view), *drop, "--bounding-set=-all"]
