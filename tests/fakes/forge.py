"""One way to use a repository on each of the forges, the real Gitea and the two stand-ins.

    async with hosted(kind, tmp_path) as forge:
        await forge.publish(team.project)  # it becomes `origin`, with `main` pushed
        team.settings["forge"] = forge.settings()

The stand-ins are served by the test's own event loop. So git must reach them from a thread or
another process, as `forge.git` does, and never through `team.git`.
"""

import asyncio
import base64
import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tests.fakes import gitea_server

KINDS = ("gitea", "github", "gitlab")
REVIEWER = gitea_server.REVIEWER


@dataclass
class Pull:
    number: int
    url: str
    state: str  # open, merged or closed
    title: str
    body: str
    head: str
    base: str
    draft: bool
    commits: list[str]  # their messages, oldest first
    files: list[str]


def hosted(kind, folder):
    from tests.fakes.gitea import GiteaRepository
    from tests.fakes.github import FakeGitHub
    from tests.fakes.gitlab import FakeGitLab

    return {"gitea": GiteaRepository, "github": FakeGitHub, "gitlab": FakeGitLab}[kind](folder)


async def git(folder, *arguments, **variables):
    """With no configuration but the repository's own."""
    env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": os.devnull, **variables}
    command = ["git", "-C", folder, "-c", "user.name=Colleague", "-c", "user.email=c@example.org"]
    done = await asyncio.to_thread(
        subprocess.run, [*command, *arguments], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class HostedRepository(ABC):
    """A private repository, empty at first. Use as `async with`.

    `url` is the forge's address, `repository` is "OWNER/NAME", and `token` is the bridge's.
    """

    kind = url = repository = token = bare = None

    def __init__(self, folder):
        self.folder = folder / "forge"
        self.folder.mkdir()

    @property
    def remote_url(self):
        return f"{self.url}/{self.repository}.git"

    def settings(self, **more):
        """The table `[projects.NAME.forge]`."""
        table = {"kind": self.kind, "api_url": self.url, "token": self.token, "poll_seconds": 0.3}
        return table | more

    async def git(self, folder, *arguments):
        """Run git in a checkout, with the token."""
        login = base64.b64encode(f"git:{self.token}".encode()).decode()
        return await git(folder, "-c", f"http.extraHeader=Authorization: Basic {login}", *arguments)

    async def publish(self, checkout):
        await git(checkout, "remote", "add", "origin", self.remote_url)
        await self.git(checkout, "push", "-qu", "origin", "main")

    async def push_as_colleague(self, branch, files, message="Work of a colleague", start="main"):
        """One commit on the branch, which is made from `start` if need be. Returns its id."""
        clone = self.folder / "colleague"
        if not clone.exists():
            await git(self.folder, "init", "-q", clone)
        await self.git(clone, "fetch", "-q", self.remote_url, "+refs/heads/*:refs/remotes/o/*")
        start = branch if branch in await self.branches() else start
        await git(clone, "checkout", "-q", "--detach", f"o/{start}")
        for name, text in files.items():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            (clone / name).write_text(text)
        await git(clone, "add", ".")
        await git(clone, "commit", "-qm", message)
        await self.git(clone, "push", "-q", self.remote_url, f"HEAD:refs/heads/{branch}")
        return await git(clone, "rev-parse", "HEAD")

    async def read(self, *arguments):
        """Run git in the forge's own copy of the repository: `read("show", "BRANCH:FILE")`."""
        return await git(self.folder, f"--git-dir={self.bare}", *arguments)

    async def branches(self):
        """Each one's commit, by name."""
        lines = await self.read(
            "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split() for line in lines.splitlines())

    async def changes(self, start, end):
        """The messages of the commits, and the files."""
        log = await self.read("log", "-z", "--reverse", "--format=%B", f"{start}..{end}")
        files = await self.read("diff", "--name-only", f"{start}...{end}")
        return [message.strip() for message in log.split("\0") if message], files.splitlines()

    @abstractmethod
    async def pulls(self):
        """All of them, as `Pull`, oldest first."""

    @abstractmethod
    async def open_as_colleague(self, branch, title, body="", *, fork=False):
        """For a branch that has been pushed. With `fork`, it moves to a fork. Returns a `Pull`."""

    @abstractmethod
    async def comment(self, number, text): ...

    @abstractmethod
    async def review(self, number, text="", *, approve=False, lines=()):
        """It requests changes, unless it approves. `lines` are (path, line, text)."""

    @abstractmethod
    async def fail_check(self, number, name, log):
        """On the pull request's head commit."""

    @abstractmethod
    async def merge(self, number): ...

    @abstractmethod
    async def close(self, number): ...

    @abstractmethod
    async def protect(self, branch):
        """Nobody may push to it, or to a branch that matches it as a glob."""
