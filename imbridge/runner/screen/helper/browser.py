"""Chromium, driven by the DevTools protocol over pipes, so that it opens no port."""

import fcntl
import itertools
import json
import os
import select
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from . import Failed, Json, network
from .processes import Child

_ANSWER_SECONDS = 40
_OPTIONS = (
    *("--remote-debugging-pipe", "--no-startup-window", "--no-first-run", "--disable-gpu"),
    *("--no-default-browser-check", "--password-store=basic", "--mute-audio", "--test-type"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-extensions", "--disable-breakpad", "--disable-dev-shm-usage"),
    "--disable-features=AutofillServerCommunication,OptimizationHints,Translate,HttpsUpgrades,"
    "PreconnectToSearch,AimEnabled,AimServerEligibilityEnabled",
    # Whatever is switched off, Chromium calls its maker, and each call would raise a card. So its
    # own requests get a proxy that cannot be found, and pages get a profile with the real one.
    "--proxy-server=http://none.invalid",
    "--host-resolver-rules=MAP none.invalid ~NOTFOUND",
)
# Chromium wants its pipes as files 3 and 4.
_WITH_PIPES = 'exec "$@" 3<&{} 4>&{}'


class Browser:
    """One running Chromium, with a fresh profile."""

    def __init__(self, program: str, folder: Path, env: Mapping[str, str], *options: str) -> None:
        self.on_event: Callable[[Json], None] = lambda event: None
        self._numbers = itertools.count(1)
        home = tempfile.mkdtemp(prefix="browser-", dir=folder)
        env = {**env, "XDG_CONFIG_HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": home}
        argv = (program, *_OPTIONS, f"--user-data-dir={home}/profile", *options)
        log = Path(home, "log")
        # Its own sandbox is out of reach for root, and where bubblewrap's may hold no other.
        if os.geteuid() == 0 or not self._start(argv, env, log):  # noqa: SIM102
            if not self._start((*argv, "--no-sandbox"), env, log):
                raise Failed(f"The browser did not start: {self._child.output}")
        self.profile = self.call(
            "Target.createBrowserContext",
            proxyServer=network.proxy() or "direct://",
            proxyBypassList=env.get("no_proxy") or env.get("NO_PROXY", ""),
        )["browserContextId"]

    @property
    def has_ended(self) -> bool:
        return self._child.has_ended

    def send(self, method: str, session: str = "", /, **params: object) -> int:
        message = {"id": (number := next(self._numbers)), "method": method, "params": params}
        text = json.dumps(message | {"sessionId": session} if session else message)
        self._orders.write(f"{text}\0".encode())
        return number

    def call(self, method: str, session: str = "", /, **params: object) -> Json:
        number = self.send(method, session, **params)
        reply = self.wait(lambda message: message.get("id") == number, _ANSWER_SECONDS)
        if reply is None:
            raise Failed(f"The page did not answer within {_ANSWER_SECONDS} s.")
        if "error" in reply:
            raise Failed(f"The browser failed: {reply['error'].get('message')}")
        return dict(reply["result"])

    def wait(self, wanted: Callable[[Json], bool], seconds: float) -> Json | None:
        deadline = time.monotonic() + seconds
        while (message := self._next(deadline)) is not None:
            if "method" in message:
                self.on_event(message)
            if wanted(message):
                return message
        return None

    def close(self) -> None:
        self._child.close()
        self._answers.close()
        self._orders.close()

    def _start(self, argv: tuple[str, ...], env: Mapping[str, str], log: Path) -> bool:
        (its_input, orders), (answers, its_output) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (its_input, its_output)]
        shell = ("bash", "--noprofile", "--norc", "-c", _WITH_PIPES.format(*ends), "bash")
        self._child = Child((*shell, *argv), env, log, pass_fds=ends)
        for end in (its_input, its_output, *ends):
            os.close(end)
        self._orders, self._answers = os.fdopen(orders, "wb", 0), os.fdopen(answers, "rb", 0)
        self._received = bytearray()
        try:
            self.call("Browser.getVersion")
        except (Failed, BrokenPipeError):
            self.close()
            return False
        return True

    def _next(self, deadline: float) -> Json | None:
        searched = 0
        while (end := self._received.find(0, searched)) < 0:
            searched, left = len(self._received), deadline - time.monotonic()
            if left <= 0 or not select.select([self._answers], [], [], left)[0]:
                return None
            if not (more := self._answers.read(2**20)):
                raise Failed(f"The browser has ended. {self._child.output}")
            self._received += more
        message = json.loads(self._received[:end])
        del self._received[: end + 1]
        return dict(message)
