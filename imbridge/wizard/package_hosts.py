"""The hosts from which a project's own tools fetch packages, as those tools are set up here."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from yarl import URL

from imbridge.ports.phrase import Problem
from imbridge.runner.environments import USUAL_NAMES
from imbridge.runner.repository import Repository
from imbridge.runner.sandbox.hosts import listed

_SECONDS = 20
_URL = re.compile(r"(?<![\w+])https?://[^\s\"'<>,|]+")
# In each file, the lines that name a place to fetch from.
_LOCKS = {
    "uv.lock": r"\b(registry|url) = .*",
    "poetry.lock": r'(?m)^type = "legacy"\nurl = .*',
    "pyproject.toml": r"(?m)^\[\[tool\.(uv\.index|poetry\.source|pdm\.source)\]\][^\[]*",
    "requirements.txt": r"(?m)^(-i|-f|--(extra-)?index-url|--find-links)\b.*",
    "package-lock.json": r'"resolved": .*',
    "yarn.lock": r"(?m)^ +resolved .*",
    "Gemfile.lock": r"(?m)^GEM\n +remote: .*",
    "pom.xml": r"(?s)<((pluginR|r)epositories)>.*?</\1>",
    "gradle/wrapper/gradle-wrapper.properties": r"distributionUrl=.*",
}
_PYTHON_FILES = ("pyproject.toml", "setup.py", "requirements.txt")
_PIPS_OWN = (
    "from pip._internal.models.index import PyPI as p;"
    "print(p.simple_url, 'https://' + p.file_storage_domain)"
)


def package_hosts(project: Path) -> list[str]:
    repository = Repository.around(project)
    folders = list(dict.fromkeys((project, repository.root if repository else project)))
    hosts = {_host(url) for text in _texts(folders) for url in _URL.findall(text)}
    return sorted(filter(None, hosts))


def _texts(folders: list[Path]) -> Iterator[str]:
    def has(*names: str) -> bool:
        return any((folder / name).exists() for folder in folders for name in names)

    for name, lines in _LOCKS.items():
        for text in (_read(folder / name).replace("\\:", ":") for folder in folders):
            yield from (found[0] for found in re.finditer(lines, text))
    if has(*_PYTHON_FILES):
        yield from _python(folders[0])
    if has("package.json"):
        yield _output(folders[0], "npm", "config", "get", "registry")
        yield _matching(r"^@.*:registry = ", _output(folders[0], "npm", "config", "list"))
    if has("go.mod"):
        proxies, _, sums = _output(folders[0], "go", "env", "GOPROXY", "GOSUMDB").partition("\n")
        yield f"{proxies} https://{sums}" if "." in sums else proxies
    if has("Cargo.toml"):
        yield from _cargo()


def _python(project: Path) -> Iterator[str]:
    yield from (v for name, v in os.environ.items() if re.match(r"UV_\w*INDEX", name))
    for python in (*(str(project / name / "bin/python") for name in USUAL_NAMES), "python3"):
        if default := _output(Path("/"), python, "-c", _PIPS_OWN):
            settings = _output(Path("/"), python, "-m", "pip", "config", "list")
            yield _matching(r"\.(extra-index-url|find-links)=", settings)
            chosen = _matching(r"\.index-url=", settings)
            # The usual index keeps its files on a second host.
            yield chosen if chosen and default.split()[0] not in chosen else default
            return


def _cargo() -> Iterator[str]:
    """Each registry that Cargo has used has a folder named after its host."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for settings in home.glob("registry/index/*/config.json"):
        yield f"https://{settings.parent.name.rpartition('-')[0]}"
        yield from re.findall(r'"dl": *"[^"]*', _read(settings))


def _host(url: str) -> str | None:
    with suppress(ValueError, Problem):
        parsed = URL(url)
        port = "" if parsed.is_default_port() else f":{parsed.port}"
        return str(listed([f"{parsed.host_subcomponent}{port}"])[0])
    return None


def _matching(pattern: str, text: str) -> str:
    return "\n".join(line for line in text.splitlines() if re.search(pattern, line))


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def _output(folder: Path, program: str, *arguments: str) -> str:
    """Empty if the tool is missing or fails. Its hosts then raise a card when they are needed."""
    if not shutil.which(program):
        return ""
    with suppress(subprocess.SubprocessError, OSError):
        return subprocess.check_output(
            (program, *arguments),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS,
            errors="replace",
        ).strip()
    return ""
