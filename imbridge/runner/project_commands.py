"""Guess from a project's files how it is set up and tested."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imbridge.common.plain_files import plain_content
from imbridge.runner.environments import USUAL_NAMES, is_python_environment
from imbridge.runner.repository import Repository

_LARGEST_FILE = 10**7
_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_NODE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": ("yarn install", "yarn test"),
    "bun.lock": ("bun install", "bun run test"),
}
_BY_FILE = {
    "go.mod": "go test ./...",
    "Cargo.toml": "cargo test",
    "mvnw": "./mvnw -q test",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
}


@dataclass(frozen=True, slots=True)
class ProjectCommands:
    """The guessed commands that set up and test a project."""

    setup: str = ""
    check: str = ""
    probe: str = ""  # fails if the tests could not run, and runs none of them


def guess_commands(project: Path) -> ProjectCommands:
    found = [*_python(project), *_node(project)]
    found += [
        ProjectCommands(check=check)
        for name, check in _BY_FILE.items()
        if (project / name).exists()
    ][:1]
    if not found and re.search(r"(?m)^test\s*:", _text(project / "Makefile")):
        found = [ProjectCommands(check="make test")]
    return ProjectCommands(
        " && ".join(filter(None, (each.setup for each in found))),
        " && ".join(filter(None, (each.check for each in found))),
        " && ".join(filter(None, (each.probe for each in found))),
    )


def _python(project: Path) -> Iterator[ProjectCommands]:
    files = {name: _text(project / name) for name in _PYTHON_FILES if (project / name).exists()}
    if not files:
        return
    setup, prefix = _python_setup(project, files)
    others = ("tox.ini", "uv.lock", "poetry.lock", "requirements-dev.txt")
    mentions = (*files.values(), *(_text(project / name) for name in others))
    configs = ("pytest.ini", "conftest.py", "tests/conftest.py")
    if any("pytest" in text for text in mentions) or any((project / n).exists() for n in configs):
        yield ProjectCommands(setup, f"{prefix}pytest -q", f"{prefix}pytest -q --collect-only")
    else:
        has_tests = any((project / name).is_dir() for name in ("tests", "test"))
        yield ProjectCommands(setup, f"{prefix}python -m unittest" if has_tests else "")


def _python_setup(project: Path, files: dict[str, str]) -> tuple[str, str]:
    """And the words in front of a command that runs in the environment."""
    present = [name for name in USUAL_NAMES if is_python_environment(project / name)]
    # The project may have a lock file for uv, and its owner use pip all the same.
    by_uv = not present or re.search(r"(?m)^uv =", _text(project / present[0] / "pyvenv.cfg"))
    if by_uv and _nearby(project, "uv.lock"):
        return "uv sync --inexact", "uv run "  # the owner's extras and groups stay
    if (project / "poetry.lock").exists() or "[tool.poetry" in files.get("pyproject.toml", ""):
        return "poetry install", "poetry run "
    if present:
        return "", f"{present[0]}/bin/"
    wanted = [
        f"-r {file.name}"
        for file in sorted(project.glob("requirements*.txt"))
        if re.fullmatch(r"[\w.-]+", file.name)
    ]
    if "setup.py" in files or re.search(
        r"(?m)^\[(project|build-system)\]", files.get("pyproject.toml", "")
    ):
        wanted.append("-e .")
    return (
        f"python3 -m venv .venv && .venv/bin/pip install {' '.join((*wanted, 'pytest'))}",
        ".venv/bin/",
    )


def _node(project: Path) -> Iterator[ProjectCommands]:
    try:
        package = dict(json.loads(_text(project / "package.json")))
        script = str(dict(package.get("scripts", {})).get("test", ""))
    except (ValueError, TypeError, RecursionError):
        return
    managers = (pair for name, pair in _NODE_MANAGERS.items() if _nearby(project, name))
    # Unlike `npm ci`, this keeps what the owner has installed, and so takes a moment.
    setup, check = next(managers, ("npm install --no-save", "npm test"))
    needs = package.get("dependencies") or package.get("devDependencies")
    probe = 'ls "$(npm root)" > /dev/null' if needs and not _nearby(project, "yarn.lock") else ""
    yield ProjectCommands(
        setup, "" if "no test specified" in script or not script else check, probe
    )


def _nearby(project: Path, name: str) -> bool:
    """A monorepo keeps its lock file at the top."""
    repository = Repository.around(project)
    return (project / name).exists() or bool(repository and (repository.root / name).exists())


def _text(file: Path) -> str:
    return (plain_content(file, _LARGEST_FILE) or b"").decode("utf-8-sig", "replace")
