"""Find the owner's installed dependencies: virtual environments and `node_modules`."""

import base64
import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.sandbox.caches import user_cache

_MARKS = ("pyvenv.cfg", "conda-meta")
USUAL_NAMES = (".venv", "venv")


def is_python_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _MARKS)


def is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or is_python_environment(folder)


def environment_stamp(folder: Path) -> str:
    """Changes when a package is installed or removed."""
    watched = (folder, *folder.glob("lib/*/site-packages"), *folder.glob(".p*"))
    return " ".join(str(path.lstat().st_mtime_ns) for path in watched)


def activated_environments(environ: Mapping[str, str]) -> list[Path]:
    names = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
    paths = (Path(environ.get(name, "")) for name in names)
    # Conda's base environment is the whole installation, and no project's.
    own = (path for path in paths if path.is_absolute() and not (path / "condabin").exists())
    return [path.resolve() for path in own if is_python_environment(path)]


def outside_environments(environ: Mapping[str, str], project: Path) -> list[Path]:
    """The project's that lie elsewhere: activated, linked to, or kept by Poetry."""
    candidates = (*_poetrys(environ, project), *(project / name for name in USUAL_NAMES))
    found = [path.resolve() for path in candidates if is_python_environment(path)]
    found += activated_environments(environ)
    return [path for path in dict.fromkeys(found) if not path.is_relative_to(project)]


def to_activate(environ: Mapping[str, str], top: Path, project: Path) -> list[Path]:
    """Where to look for the project's, in order. Nowhere if the owner has activated it."""
    for path in activated_environments(environ):
        repository = Repository.around(path)
        anothers = repository and repository.root != top and path.parent == repository.root
        if path.is_relative_to(top) or not (anothers or path == Path(sys.prefix).resolve()):
            return []
    local = [folder / name for folder in dict.fromkeys((project, top)) for name in USUAL_NAMES]
    return [*local, *sorted(_poetrys(environ, project), reverse=True)]


def _poetrys(environ: Mapping[str, str], project: Path) -> list[Path]:
    cache = user_cache(environ, Path(environ.get("HOME") or Path.home()))
    poetry = Path(environ.get("POETRY_CACHE_DIR") or cache / "pypoetry") / "virtualenvs"
    poetry = Path(environ.get("POETRY_VIRTUALENVS_PATH") or poetry)
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest())[:8].decode()
    return list(poetry.glob(f"*-{digest}-py*"))
