"""A throwaway account with a project and made-up secrets, and a task that runs scripts."""

import asyncio
import subprocess
from dataclasses import dataclass

from imbridge.common.paths import Home
from imbridge.config.model import Project
from imbridge.ports.agent import Folders
from imbridge.ports.process import Program
from imbridge.runner.launcher import LocalLauncher
from tests.tools import clean_environment

CHAT_TOKEN = "xoxb-made-up-chat-token"
SECRET = "made-up-secret"
DEADLINE = 30


async def until(condition):
    async with asyncio.timeout(DEADLINE):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


def write(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@dataclass
class Ran:
    status: int
    output: str
    explanation: str | None


class Machine:
    def __init__(self, root):
        self.root = root
        self.account = root / "account"
        self.environ = clean_environment(self.account) | {"SLACK_BOT_TOKEN": CHAT_TOKEN}
        self.home = Home(
            write(self.account / ".config/imbridge/config.toml", CHAT_TOKEN),
            self.account / ".local/state/imbridge",
        )
        write(self.home.audit_log, "first record\n")
        self.project = self.account / "shop"
        self.git("init", "-q", self.project)
        self.folders = self.task("one")
        self.launchers = []

    def git(self, *arguments):
        who = ("-c", "user.name=Owner", "-c", "user.email=owner@example.org")
        return subprocess.check_output(["git", *who, *arguments], env=self.environ, text=True)

    def task(self, name):
        folders = [self.home.tasks / name / part for part in ("workspace", "state", "settings")]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", folders[0])
        return Folders(*folders)

    @property
    def workspace(self):
        return self.folders.workspace

    def in_place(self):
        self.folders = Folders(self.project, self.folders.state, self.folders.settings)

    def enclose(self, *, hidden=(), admit_host=None, agent_env=None, **settings):
        self.launcher = LocalLauncher(
            Project(path=self.project, **{"sandbox": "required", **settings}),
            self.folders,
            self.home,
            hidden=hidden,
            agent_env=agent_env or {},
            withheld=[CHAT_TOKEN],
            admit_host=admit_host,
            environ=self.environ,
        )
        self.launchers.append(self.launcher)
        return self.launcher

    async def start(self, script, **needs):
        """In the latest launcher, or else in one with no settings."""
        launcher = self.launcher if self.launchers else self.enclose()
        return await launcher.spawn(Program(("bash", "-c", f"exec 2>&1; {script}"), **needs))

    async def finish(self, process, script=""):
        process.stdin.close()
        async with asyncio.timeout(DEADLINE):
            output = (await process.stdout.read()).decode(errors="replace")
            status = await process.wait()
        await process.stop()
        assert not process.stderr_tail, process.stderr_tail  # the sandbox itself failed
        explanation = self.launcher.explain(output, script)
        return Ran(status, output, explanation and str(explanation))

    async def run(self, script, **needs):
        return await self.finish(await self.start(script, **needs), script)

    async def paused(self, script):
        """Started, and waiting for `finish` before it runs the script."""
        process = await self.start(f"echo ready; read; {script}")
        assert await process.stdout.readline() == b"ready\n"
        return process

    async def close(self):
        for launcher in self.launchers:
            await launcher.close()
