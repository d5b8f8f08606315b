"""The owner at their terminal: a throwaway account in which to run `imbridge`."""

import asyncio
import io
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil

from imbridge.common.paths import Home
from tests.fakes.chat import DEADLINE
from tests.tools import ROOT, clean_environment, need_bubblewrap

# `make fresh` points some tests at another installation.
IMBRIDGE = os.environ.get("IMBRIDGE_TEST_COMMAND", str(Path(sys.executable).with_name("imbridge")))
NO_KEYRING = "keyring.backends.fail.Keyring"
UNUSED_UID = 54321

_PROMPT = r"\[exit (\d+)\]\$ "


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

    def link(self, *programs):
        """Put real programs on PATH."""
        for program in map(Path, programs):
            (self.bin / program.name).symlink_to(program.resolve())

    def sh(self, script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=self.project, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return os.fsdecode(done.stdout).strip()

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
    """A prefix that runs a command as an ordinary user who owns these throwaway folders."""
    if os.geteuid() != 0:
        return []
    need_bubblewrap()
    bwrap, uid = ["bwrap", "--dev-bind", "/", "/"], str(UNUSED_UID)
    drop = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--bounding-set=-all"]
    another_user = [*bwrap, *_opened_up(folders), *drop]
    if subprocess.run([*another_user, IMBRIDGE, "--version"], capture_output=True).returncode:
        # Python or the checkout is for root's eyes only. In a user namespace, the command keeps
        # the ownership of those files, and loses root's id and every capability.
        return [*bwrap, "--unshare-user", "--uid", uid, "--gid", uid, "--cap-drop", "ALL"]
    for folder in folders:
        for path in (folder, *folder.rglob("*")):
            os.lchown(path, UNUSED_UID, UNUSED_UID)
    return another_user


def _opened_up(folders):
    """Replace each closed folder above Python, the checkout or `folders` by one with only those."""
    node = [Path(node).resolve().parent] if (node := shutil.which("node")) else []
    needed = [Path(sys.base_prefix), Path(sys.prefix), ROOT, *node, *folders]
    closed, shown = set(), []
    for path in sorted(path.resolve() for path in needed):
        if barriers := [up for up in path.parents if not up.stat().st_mode & stat.S_IXOTH]:
            closed.add(barriers[-1])
            shown += [word for up in reversed(path.parents) for word in ("--dir", up)]
            shown += ["--bind" if path in folders else "--ro-bind", path, path]
    return [str(word) for folder in closed for word in ("--tmpfs", folder)] + list(map(str, shown))


class Terminal:
    """The owner's shell in a real terminal. Use as `with`."""

    def __init__(self, owner, prefix=()):
        if not (owner.bin / "imbridge").exists():
            (owner.bin / "imbridge").symlink_to(IMBRIDGE)
        program, *arguments = *prefix, "bash", "--norc", "--noprofile", "--noediting"
        env = owner.env | {"PS1": "[exit $?]$ ", "TERM": "xterm", "HISTFILE": ""}
        self._child = pexpect.spawn(
            program,
            arguments,
            cwd=owner.project,
            env=env,
            encoding="utf-8",
            timeout=2 * DEADLINE,
            # Tests that were started in the background would hand down an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._child.logfile_read = self._screen = io.StringIO()
        self._child.expect(_PROMPT)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(psutil.Error):
            for process in psutil.Process(self._child.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
        self._child.close(force=True)
        print(self.screen)  # pytest shows it if the test failed
        assert "Traceback" not in self.screen

    @property
    def screen(self):
        """All that has been shown so far."""
        return self._screen.getvalue()

    def type(self, keys):
        self._child.send(keys)

    async def shows(self, pattern):
        """The next match. Fails at once if the command ends first."""
        ended = await asyncio.to_thread(self._child.expect, [pattern, _PROMPT])
        assert not ended, f"the command ended without showing {pattern!r}"
        return self._child.match[0]

    async def answers(self, question, answer=""):
        await self.shows(f"{re.escape(question)}[^\n]*: $")
        self.type(f"{answer}\n")

    async def ends(self, code=0):
        """Wait for the shell's prompt, and return what came before it."""
        await asyncio.to_thread(self._child.expect, _PROMPT)
        assert int(self._child.match[1]) == code
        return self._child.before

    async def run(self, line, code=0):
        self.type(f"{line}\n")
        return await self.ends(code)
