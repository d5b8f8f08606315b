"""Check the account, the bridge's files, git and the sandbox."""

import os
import shlex
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from imbridge.common.own_programs import find_program
from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.doctor.report import warning
from imbridge.policy.credentials import COMMON_STORES
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.runner.launcher import require_sandbox, sandbox_problem
from imbridge.runner.repository import Repository
from imbridge.runner.workspace import resolved_mode

_DEDICATED = "Run the bridge on an account of its own: see docs/deploy.md."


def check_account(account: Path) -> Iterator[Finding]:
    if os.geteuid() == 0:
        yield warning("running as root: an approved command can do anything", _DEDICATED)
    else:
        yield Finding(True, "running as an ordinary user")
    # An account that runs an agent is meant to hold that agent's login.
    stores = [f"~/{store}" for store in COMMON_STORES if _holds_something(account / store)]
    if stores:
        yield warning(
            f"this account holds credentials, which only the sandbox hides from approved code: "
            f"{', '.join(stores)}",
            _DEDICATED,
        )


def _holds_something(store: Path) -> bool:
    try:
        if not store.is_dir():
            return store.exists()
        return any(
            not p.name.startswith(("authorized_keys", "known_hosts")) for p in store.iterdir()
        )
    except OSError:
        return False


def check_files(home: Home, config: Config) -> Iterator[Finding]:
    paths = dict.fromkeys((home.config_file, *config.secret_files, home.state))
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in paths if path.exists()}
    exposed = {path: mode for path, mode in modes.items() if mode & 0o077}
    for path, mode in exposed.items():
        fix = f"chmod {700 if path.is_dir() else 600} {shlex.quote(str(path))}"
        if mode & stat.S_IWOTH:
            yield Finding(False, f"anyone on this machine can change {path}", fix)
        else:
            yield warning(f"{path} is open to other accounts (mode {mode:o})", fix)
    if modes and not exposed:
        yield Finding(True, "only this account can read the configuration, secrets and state")
    nearest = next(path for path in (home.state, *home.state.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        fix = "Give the folder to this account, or set IMBRIDGE_HOME to another."
        yield Finding(False, f"the state folder {home.state} cannot be written", fix)


def check_project(project: Project) -> Iterator[Finding]:
    yield _check_workspace(project)
    try:
        require_sandbox(project)
    except Problem as problem:
        yield Finding(False, str(problem))
        return
    if (reason := sandbox_problem(project)) is None:
        network = "open" if project.listed_hosts is None else "limited to `allow_hosts`"
        yield Finding(True, f"the sandbox works, and its network is {network}")
    else:
        text = "no sandbox: code that the agent is allowed to run can read the bridge's secrets"
        yield warning(text, str(reason))


def _check_workspace(project: Project) -> Finding:
    if resolved_mode(project) == "in-place":
        if not os.access(project.path, os.R_OK | os.W_OK | os.X_OK):
            fix = "Give this account access to the folder."
            return Finding(
                False, f"{project.path} is not writable", fix, project.level != "read-only"
            )
        return Finding(True, f"tasks work directly in {project.path}, at level {project.level}")
    in_place = 'or set workspace = "in-place".'
    if not (program := find_program("git")):
        return Finding(False, "git is not installed", f"Install git, {in_place}")
    if not Repository.around(project.path):
        text = f"{project.path} is not in a git repository"
        return Finding(False, text, f"Run `git init` there, {in_place}")
    # Of all git commands, this one runs nothing that the repository configures.
    git = subprocess.run(
        [program, "-C", project.path, "rev-parse", "--git-dir"],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if git.returncode:
        return Finding(False, f"git cannot use {project.path}", git.stderr.strip())
    return Finding(True, f"each task gets a git copy of {project.path}, at level {project.level}")
