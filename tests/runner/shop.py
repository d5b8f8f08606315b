"""An owner's repository, and tasks that work on it with real git in the real sandbox."""

import asyncio
import os
import subprocess
from contextlib import asynccontextmanager

from imbridge.config.model import Project
from imbridge.ports.process import Program
from imbridge.runner.enclosure import Enclosure
from imbridge.runner.workspace import open_workspace
from tests.owner import Owner
from tests.tools import need_bubblewrap

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def contents(folder):
    """Each file's bytes and whether it is executable, or a link's target. Nothing of `.git`."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if ".git" in name.parts:
            continue
        if path.is_symlink():
            found[str(name)] = str(path.readlink())
        elif path.is_file():
            found[str(name)] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found


class Shop(Owner):
    def __init__(self, folder):
        super().__init__(folder)
        self.tasks = []
        (self.account / ".gitconfig").write_text(
            "[user]\nname = Owner\nemail = owner@example.org\n[init]\ndefaultBranch = main\n"
            '[protocol "file"]\nallow = always\n'
        )
        (self.project / "app.txt").write_text(LINES)
        self.sh("""
            git init -q; mkdir docs; echo guide > docs/guide.md; echo old > old.txt
            printf 'build/\\n*.log\\nnode_modules/\\n' > .gitignore
            git add -A; git commit -qm first
        """)

    def sh(self, script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=self.project, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def add_submodule(self):
        self.sh("""
            git init -q ../lib; seq 20 > ../lib/lib.txt; git -C ../lib add -A
            git -C ../lib commit -qm lib; git submodule -q add ../lib vendor/lib; git commit -qm sub
        """)

    def git_state(self):
        names = ("index", "config", "HEAD", "refs/stash", "logs/refs/stash", "refs/heads/main")
        files = [self.project / ".git" / name for name in names]
        return {file: file.read_bytes() for file in files if file.exists()}

    def branches(self):
        return self.sh("git for-each-ref --format='%(refname:short)' refs/heads/imbridge").split()

    def open(self, name="t1", **settings):
        self.tasks.append(Task(self, name, **{"sandbox": "required", **settings}))
        return self.tasks[-1]

    async def task(self, name="t1", **settings):
        task = self.open(name, **settings)
        await task.prepare()
        return task


class Task:
    def __init__(self, shop, name, **settings):
        project = Project(**{"path": shop.project, **settings})
        self.workspace = open_workspace(project, shop.home, name)
        self.root = self.workspace.folders.workspace
        self.launcher = Enclosure(project, self.workspace.folders, shop.home, environ=shop.env)

    async def sh(self, script):
        """As the agent."""
        process = await self.launcher.spawn(Program(("sh", "-ec", script)))
        process.stdin.close()
        output = await process.stdout.read()
        status = await process.wait()
        await process.stop()
        assert status == 0, process.stderr_tail
        return os.fsdecode(output).strip()

    async def turn(self, script, summary="Do the work"):
        await self.sh(script)
        return await self.deliver(summary)

    async def prepare(self):
        await self.workspace.prepare(self.launcher)

    async def refresh(self):
        await self.workspace.refresh(self.launcher)

    async def deliver(self, summary="Do the work"):
        return await self.workspace.deliver(self.launcher, summary)

    async def diff(self):
        return (await self.workspace.diff(self.launcher)).decode()

    async def sync(self):
        return await self.workspace.sync(self.launcher)

    async def apply(self):
        return await self.workspace.apply()

    async def remove(self):
        return await self.workspace.remove(self.launcher)


@asynccontextmanager
async def open_shop(folder, monkeypatch):
    need_bubblewrap()
    shop = Shop(folder)
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", shop.env["HOME"])
    yield shop
    await asyncio.gather(*(task.launcher.close() for task in shop.tasks))
