"""An owner's repository, and tasks that work on it with real git in the real sandbox."""

import asyncio
import os
from contextlib import asynccontextmanager

from imbridge.config.model import Config, Limits, Project
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings
from imbridge.runner.setup import set_up
from imbridge.runner.task_sandbox import open_sandbox
from imbridge.runner.workspace.applying import apply_task
from imbridge.runner.workspace.consent import Consent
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

    def add_remote(self):
        """`../mate` is a teammate's clone."""
        self.sh("""
            git init -q --bare ../hub.git; git remote add origin ../hub.git
            git push -qu origin main; git clone -q ../hub.git ../mate
        """)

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
    """At level `trusted`: hooks run, and `asked` lists the filters that were permitted."""

    def __init__(self, shop, name, limits=None, **settings):
        self.project = Project(**{"path": shop.project, **settings})
        config = Config(
            {}, {}, dict.fromkeys(("shell", "claude"), AgentSettings()), limits=limits or Limits()
        )
        self.sandbox = open_sandbox(name, self.project, config, shop.home, shop.env)
        self.sandbox.on_limit = lambda commands, why: self.told.append(str(why))
        self.folder = shop.home.tasks / name
        self.root = self.sandbox.folders.workspace
        self.launcher = self.sandbox.launcher("shell")
        self.consent = Consent(self.launcher.sandboxed, self.permit)
        self.asked, self.told = [], []

    async def permit(self, *what):
        self.asked.append(what[-1])

    async def sh(self, script):
        """As the agent."""
        process = await self.launcher.spawn(Program(("sh", "-ec", script)))
        process.stdin.close()
        output = await process.stdout.read()
        status = await process.wait()
        await process.stop()
        assert status == 0, f"{output}{process.stderr_tail}"
        return os.fsdecode(output).strip()

    async def fails(self, script):
        """Its output, and what the chat would be told about it."""
        ran = await self.sandbox.run(script)
        assert ran.status, ran.output
        return ran.output, str(self.sandbox.explain(ran.output, script) or "")

    async def turn(self, script, summary="Do the work"):
        await self.sh(script)
        return await self.deliver(summary)

    async def prepare(self):
        await self._set_up(await self.sandbox.prepare(self.consent))

    async def refresh(self):
        await self._set_up(await self.sandbox.refresh())

    async def _set_up(self, notes):
        self.told += map(str, notes)
        if self.sandbox.setup_due:
            tell = lambda news, output: self.told.append(f"{news}\n{output}".strip())  # noqa: E731
            await set_up(self.sandbox, self.project.setup, self.consent, self.permit, tell)

    async def deliver(self, summary="Do the work"):
        return await self.sandbox.deliver(summary, self.consent)

    async def diff(self):
        return (await self.sandbox.diff()).decode()

    async def sync(self):
        return await self.sandbox.sync(self.consent)

    async def apply(self):
        return tuple(await apply_task(self.folder))

    async def remove(self):
        return not await self.sandbox.remove()


@asynccontextmanager
async def open_shop(folder, monkeypatch):
    need_bubblewrap()
    shop = Shop(folder)
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", shop.env["HOME"])
    yield shop
    await asyncio.gather(*(task.sandbox.close() for task in shop.tasks))
