"""A small project, an account's home and a bridge's folders, for judging calls against."""

import subprocess

from imbridge.config.model import Rule
from imbridge.gate.verdict import judge
from imbridge.policy.assess import assess
from imbridge.policy.scope import Scope
from imbridge.ports.calls import Run, ToolCall

FILES = """
    shop/README.md shop/pyproject.toml shop/src/app.py shop/tests/test_app.py shop/.env
    elsewhere/notes.txt shop-old/notes.txt home/.ssh/id_rsa home/.aws/credentials
    home/.config/imbridge/config.toml state/audit.jsonl state/tasks/1/inbox/photo.png
"""


class World:
    def __init__(self, root):
        self.root = root = root.resolve()
        self.workspace = root / "shop"
        for name in FILES.split():
            self.put(f"../{name}")
        (self.workspace / "outside").symlink_to(root / "elsewhere")
        self.git("init", "-q")
        self.git("add", "README.md", "pyproject.toml", "src", "tests")
        self.scope = Scope(
            self.workspace,
            root / "home",
            (root / "state", root / "home/.config/imbridge"),
            (root / "state/tasks/1/inbox",),
        )

    def git(self, *arguments):
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.root / "home")}
        named = ("-c", "user.name=Owner", "-c", "user.email=owner@example.invalid")
        command = ["git", *named, *arguments]
        return subprocess.check_output(command, cwd=self.workspace, env=environment, text=True)

    def commit(self, *names):
        self.git("add", "--force", "--", *names)
        self.git("commit", "-qm", "Change")

    def put(self, name, content="text\n"):
        path = (self.workspace / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def assess(self, action, tool="Bash"):
        action = Run(action) if isinstance(action, str) else action
        return assess(ToolCall("1", tool, action, str(self.scope.workspace), "{}"), self.scope)

    def verdict(self, action, level="standard", rules=(), tool="Bash"):
        return judge(self.assess(action, tool), level, [Rule(**rule) for rule in rules])

    def action(self, *args, **kwargs):
        return self.verdict(*args, **kwargs).action
