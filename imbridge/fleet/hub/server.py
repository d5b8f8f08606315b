"""Run nats-server, start it again if it dies, and leave none behind."""

import asyncio
import logging
import os
import re
import shutil
import signal
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil

from imbridge.common.errors import failure, misconfigured
from imbridge.common.own_programs import find_program, own_path
from imbridge.config.fleet import FleetSettings
from imbridge.config.saving import write_private
from imbridge.fleet.hub.server_config import PID_FILE
from imbridge.ports.phrase import Problem
from imbridge.runner.process import start_process
from imbridge.runner.scripts import script
from imbridge.util.background import Background, wait_at_most

log = logging.getLogger(__name__)

_CONFIG_FILE = "server.conf"
_LINE = re.compile(r"\[(INF|WRN|ERR|FTL)\] ?(.*)")
_LISTENING = re.compile(r"Listening for client connections on \S+:(\d+)")
_START_SECONDS = _RELOAD_SECONDS = 30
_EARLIER_SECONDS = 5
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.1, 10


def server_command(settings: FleetSettings) -> tuple[str, ...]:
    program, *arguments = settings.command
    # Debian puts it there, which is not on an ordinary user's PATH.
    if found := find_program(program) or shutil.which(program, path="/usr/sbin"):
        return found, *arguments
    raise misconfigured(
        f"[fleet] needs {program}, which is not installed. On Debian or Ubuntu: "
        "sudo apt install nats-server && sudo systemctl disable --now nats-server"
    )


class NatsServer:
    """While `ready` is set, it takes connections on `port`."""

    def __init__(self, settings: FleetSettings, folder: Path) -> None:
        self.ready = asyncio.Event()
        self.port = 0
        self._command = server_command(settings)
        self._listen = settings.listen
        self._folder = folder
        self._config = ""
        self._reloaded = asyncio.Event()
        self._changing = asyncio.Lock()
        self._background = Background()

    async def start(self, config: str) -> None:
        """Raises `Problem` if it cannot run."""
        await self.configure(config)
        await self._wait_for_earlier_server()
        first = await self._launch()
        self._background.start(self._supervise(first))

    async def configure(self, config: str) -> None:
        """Those whose key is no longer in it are cut off."""
        async with self._changing:
            if config == self._config:
                return
            await asyncio.to_thread(write_private, self._folder / _CONFIG_FILE, config)
            self._config = config
            if self.ready.is_set():
                await self._reload()

    async def close(self) -> None:
        await self._background.close()

    async def _wait_for_earlier_server(self) -> None:
        """That of a bridge that was killed takes a moment to end, and holds the port until then."""
        with suppress(OSError, ValueError, psutil.Error):
            earlier = psutil.Process(int((self._folder / PID_FILE).read_text()))
            async with asyncio.timeout(_EARLIER_SECONDS):
                while Path(earlier.cwd()) == self._folder:
                    await asyncio.sleep(0.02)

    async def _reload(self) -> None:
        self._reloaded.clear()
        pid = int((self._folder / PID_FILE).read_text())
        with suppress(ProcessLookupError):  # the next one reads the file as it starts
            os.kill(pid, signal.SIGHUP)
            if not await wait_at_most(self._reloaded, _RELOAD_SECONDS):
                log.error("nats-server did not take its new configuration, and is started again")
                os.kill(pid, signal.SIGKILL)

    async def _launch(self) -> asyncio.Task[str]:
        """Returns once it is ready. The task ends with the server, and gives its last words."""
        async with self._changing:
            running = asyncio.create_task(self._run())
            ready = asyncio.create_task(self.ready.wait())
            try:
                await asyncio.wait(
                    [running, ready], timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            finally:
                ready.cancel()
                if not self.ready.is_set():
                    running.cancel()
                    await asyncio.wait([running])
        if running.done():
            said = "It did not get ready in time." if running.cancelled() else running.result()
            raise failure(f"nats-server could not start on {self._listen}. {said}")
        return running

    async def _supervise(self, running: asyncio.Task[str]) -> None:
        while True:
            log.error("nats-server has ended, and is started again. %s", await running)
            seconds = _FIRST_RETRY_SECONDS
            while running.done():
                await asyncio.sleep(seconds)
                try:
                    running = await self._launch()
                except (Problem, OSError) as problem:
                    log.error("%s", problem)
                    seconds = min(2 * seconds, _LAST_RETRY_SECONDS)

    async def _run(self) -> str:
        complaints: deque[str] = deque(maxlen=1)
        process = await start_process(
            asyncio.create_subprocess_exec(
                *script("reaper", str(os.getpid()), *self._command, "-c", _CONFIG_FILE),
                cwd=self._folder,
                env={"PATH": own_path()},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
                limit=2**22,
            )
        )
        assert process.stderr
        try:
            async for line in process.stderr:
                if complaint := self._read(line.decode(errors="replace").strip()):
                    complaints.append(complaint)
        finally:
            self.ready.clear()
            self._reloaded.set()
            if process.returncode is None:
                with suppress(ProcessLookupError):  # `terminate` may reap it behind asyncio's back
                    os.kill(process.pid, signal.SIGTERM)
            await process.wait()
        return "".join(complaints)

    def _read(self, line: str) -> str | None:
        """Returns what may be the reason that it ends."""
        level, text = found.groups() if (found := _LINE.search(line)) else ("FTL", line)
        # Strangers can make it log as much as they like.
        log.debug("nats-server: %s", text)
        if listening := _LISTENING.fullmatch(text):
            self.port = int(listening[1])
        elif text == "Server is ready":
            self.ready.set()
        elif text.startswith("Reloaded server configuration"):
            self._reloaded.set()
        elif text.startswith("Failed to reload"):
            log.error("nats-server: %s", text)
        return text if level == "FTL" else None
