"""Build the package, and install it away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig

from tests.tools import ROOT

PACKAGES = ("imbridge", "adapters", "approvals_cards")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(source):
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


def install(package, venv):
    """Returns the folder of the packages."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    # The dependencies are borrowed. The link to the checkout is not, as `.pth` files do not nest.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    command = ("install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(venv / "bin/python", "-m", "pip", *command, package, cwd=venv.parent)
    return site
