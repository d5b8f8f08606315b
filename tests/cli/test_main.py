import subprocess
import sys
from importlib.metadata import version

import click
import pytest

from imbridge.cli.main import group
from tests.owner import Owner


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path)


def test_version(owner):
    assert owner.run("--version").stdout == f"imbridge {version('imbridge')}\n"


def test_help_imports_no_command(owner):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "imbridge", "--help"],
        capture_output=True,
        text=True,
        env=owner.env,
        check=True,
    )
    assert "doctor" in done.stdout
    assert "78 bad configuration" in " ".join(done.stdout.split())
    assert "pydantic" not in done.stderr
    assert "asyncio" not in done.stderr


@pytest.mark.parametrize("name", group.list_commands(click.Context(group)))
def test_every_listed_command_exists_and_explains_itself(name):
    assert group.get_command(click.Context(group), name).help


def test_a_misspelt_command_gets_the_nearest(owner):
    done = owner.run("docter")
    assert done.returncode == 2
    assert "Did you mean `doctor`?" in done.stderr


def test_a_misspelt_file_never_falls_back_to_the_defaults(owner):
    done = owner.run("connect", "--config", "confg.toml")
    assert done.returncode == 78
    assert "confg.toml does not exist" in done.stderr


def test_completion_works_in_bash(owner):
    owner.install("imbridge", f'exec {sys.executable} -m imbridge "$@"')
    script = """
        eval "$(imbridge completion bash)"
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=()
                _imbridge_completion imbridge; echo "${COMPREPLY[@]}"; }
        try imbridge do; try imbridge service un"""
    done = subprocess.run(["bash", "-c", script], env=owner.env, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["doctor", "uninstall"]
