"""Each extra is enough for its feature. `installs.py` is the slow form, which uses pip."""

import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from tests.fresh.extras import CODE, check_imports, check_refusals
from tests.package import run
from tests.tools import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def needed(requirements, extras=()):
    """The installed packages that pip would bring for these."""
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (package := distribution(requirement.name))
            yield from needed(package.requires or (), requirement.extras)


def venv_with(extra, venv):
    """It has links to the checkout, and to no more packages than the extra brings."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    wanted = PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(extra, [])
    packages = {each.name: each for each in (distribution("imbridge"), *needed(wanted))}
    for package in packages.values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    return venv


def test_every_extra_is_checked():
    assert {*CODE, "dev"} == {*PROJECT["optional-dependencies"]}


@pytest.mark.parametrize("extra", CODE)
def test_an_extra_alone_has_all_that_its_code_imports(extra, tmp_path):
    check_imports(venv_with(extra, tmp_path / "venv"), extra)


def test_the_rest_needs_no_extra_and_names_the_one_that_is_missing(tmp_path):
    venv = venv_with(None, tmp_path / "venv")
    check_imports(venv, None)
    check_refusals(venv, tmp_path)
