"""A real Gitea on loopback: one for all the processes of a test run, which it never outlives."""

import fcntl
import functools
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from tests.tools import TOOLS, missing, need_bubblewrap

OWNER, REVIEWER = "acme", "reviewer"
# Read when the tests are collected: an in-process team hides the environment.
_RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID") or secrets.token_hex(8)
_FOLDER = Path(tempfile.gettempdir(), f"gitea-{_RUN}")
_PROGRAM = TOOLS / "gitea/bin/gitea"
# Standard input closes however the tests end, even if they are killed.
_LAUNCHER = '"$@" & read _; rm -rf "$0"; kill -KILL 0'

_CONFIG = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@functools.cache
def gitea():
    if not _PROGRAM.exists():
        missing("Gitea is not installed: install micromamba, then run `make test`")
    server = Gitea(_FOLDER)
    with _PROGRAM.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            server.join()
        except OSError:
            server.start()
    return server


class Gitea:
    def __init__(self, folder):
        self.folder = folder
        self._users = folder / "users"  # a pipe that each process of the run holds open
        self._command = [_PROGRAM, "--work-path", folder, "--config", folder / "app.ini"]
        if os.geteuid() == 0:  # which Gitea refuses
            need_bubblewrap()
            as_nobody = ["--unshare-user", "--uid", "65534", "--gid", "65534"]
            self._command[:0] = ["bwrap", "--dev-bind", "/", "/", *as_nobody]
        self._env = {"HOME": str(folder), "USER": "gitea", "PATH": "/usr/bin:/bin"}

    def join(self):
        """Raises `OSError` unless it is running."""
        os.open(self._users, os.O_WRONLY | os.O_NONBLOCK)
        self.url, self.tokens = json.loads((self.folder / "access.json").read_text())

    def start(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(0o700)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.folder / "app.ini").write_text(_CONFIG.format(port=port, folder=self.folder))
        self._run("migrate")
        tokens = {name: self._add_user(name) for name in (OWNER, REVIEWER)}
        (self.folder / "access.json").write_text(json.dumps([f"http://127.0.0.1:{port}", tokens]))
        os.mkfifo(self._users)
        log = self.folder / "output"
        users = os.open(self._users, os.O_RDONLY | os.O_NONBLOCK)
        self.join()
        os.set_blocking(users, True)
        with os.fdopen(users, "rb") as pipe, log.open("w") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", _LAUNCHER, self.folder, *self._command, "web"],
                env=self._env,
                stdin=pipe,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                return http.open(f"{self.url}/api/healthz", timeout=60).close()
            except OSError:
                time.sleep(0.1)
        raise AssertionError(f"Gitea did not start:\n{log.read_text()[-3000:]}")

    def _add_user(self, name):
        """The owner's token has only the scopes that the docs ask for."""
        scopes = "write:repository,read:issue" if name == OWNER else "all"
        output = self._run(
            *("admin", "user", "create", "--username", name, "--email", f"{name}@example.org"),
            *("--random-password", "--must-change-password=false", *["--admin"] * (name != OWNER)),
            *("--access-token", "--access-token-scopes", scopes),
        )
        return re.search("[0-9a-f]{40}", output)[0]

    def _run(self, *arguments):
        done = subprocess.run(
            [*self._command, *arguments], env=self._env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
