"""The package as others install it: away from the checkout, with all its data files."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.tools import ROOT, clean_environment

PACKAGES = ("imbridge", "adapters", "approvals_cards")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    return source


def as_wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    git = ("git", "-C", source, "-c", "user.name=Owner", "-c", "user.email=owner@example.org")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        run(*git, *arguments)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_it_runs_when_installed_elsewhere(package, source, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    # The dependencies are borrowed. The link to the checkout is not, as `.pth` files do not nest.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ("install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(venv / "bin/python", "-m", "pip", *install, package(source), cwd=tmp_path)

    wanted = {p.relative_to(source) for name in PACKAGES for p in (source / name).rglob("*.*")}
    assert {path for path in wanted if not (site / path).exists()} == set()
    shutil.rmtree(source)
    project = tmp_path / "project"
    project.mkdir()
    (project / "README.md").write_text("hello from elsewhere\n")
    options = {"cwd": project, "env": clean_environment(tmp_path / "home")}
    found = run(venv / "bin/python", "-c", "import imbridge; print(imbridge.__file__)", **options)
    assert Path(found.strip()).is_relative_to(venv)
    output = run(venv / "bin/imbridge", "connect", input="!cat README.md\n", **options)
    assert "hello from elsewhere" in output
