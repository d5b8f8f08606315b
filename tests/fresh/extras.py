"""What an installation with one extra, or with none, must be able to do."""

import ast
import subprocess

from tests.owner import Owner
from tests.package import PACKAGES, run
from tests.tools import ROOT

# The code that may need each extra. All other code must do without.
CODE = {
    "console": ("imbridge/console/", "imbridge/cli/console.py"),
    "desktop": ("imbridge/tray/", "imbridge/runner/screen/helper/"),
    "fleet": ("imbridge/fleet/", "imbridge/doctor/fleet.py"),
    "matrix": ("adapters/chats/matrix/",),
    "voice": ("imbridge/voice/",),
}
_NOT_LIBRARIES = ("imbridge/runner/scripts/", "imbridge/testing/")  # programs; pytest's plug-ins

_PROJECT = '[projects.shop]\npath = "~/shop"\nagent = "shell"\nsandbox = "off"\n'
_TERMINAL = f"[chats.terminal]\n{_PROJECT}"
_MATRIX = (
    '[chats.matrix]\napi_url = "http://127.0.0.1:1"\naccess_token = "dummy"\n'
    'approvers = ["@ada:example.org"]\n'
)
# An extra, a configuration, and a command that needs the extra.
_REFUSED = (
    ("console", f"{_TERMINAL}[console]", "connect"),
    ("fleet", f'{_TERMINAL}[fleet]\nlisten = "127.0.0.1:1"', "connect"),
    ("fleet", _PROJECT, "runner start"),
    ("matrix", _MATRIX + _PROJECT, "connect"),
    ("desktop", _TERMINAL, "tray"),
    ("voice", f"{_TERMINAL}[voice]", "voice fetch"),
)


def _extra_of(path):
    return next((extra for extra, code in CODE.items() if path.startswith(code)), None)


def _modules(extra):
    """Its own, and the libraries that they import, also from inside a function."""
    for file in sorted(file for name in PACKAGES for file in (ROOT / name).rglob("*.py")):
        path = str(file.relative_to(ROOT))
        if _extra_of(path) != extra or path.startswith(_NOT_LIBRARIES) or file.stem == "__main__":
            continue
        yield path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from [node.module] * (not node.module.startswith(PACKAGES))


def check_imports(venv, extra):
    script = "\n".join(f"import {name}" for name in dict.fromkeys(_modules(extra)))
    assert script
    run(venv / "bin/python", "-", input=script, cwd=venv)


def check_refusals(venv, folder):
    """With no extra installed, each feature names the one that it needs."""
    owner = Owner(folder)
    for extra, config, command in _REFUSED:
        owner.write(config)
        done = subprocess.run(
            [venv / "bin/python", "-m", "imbridge", *command.split()],
            env=owner.env,
            cwd=owner.project,
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode, command
        assert f"imbridge[{extra}]" in done.stderr, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
