"""The package as others install it: away from the checkout, with all its data files."""

import shutil
from pathlib import Path

import pytest

from tests.package import PACKAGES, as_git_url, as_wheel, copy_source, install, run
from tests.tools import clean_environment


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_it_runs_when_installed_elsewhere(package, tmp_path):
    source, venv = copy_source(tmp_path / "source"), tmp_path / "venv"
    site = install(package(source), venv)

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
