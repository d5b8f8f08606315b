"""Whether this machine can give a project a sandbox."""

import functools
import shutil
import subprocess
import sys

from imbridge.common.own_programs import find_program, remembered_program
from imbridge.config.model import Project
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.workspace import resolved_mode

WHOLE_ROOT = ("--ro-bind", "/", "/")
ISOLATION = (
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
    *("--dev", "/dev", "--proc", "/proc"),
    # Root needs no capability to set `core_pattern`, which names a program for the kernel to run.
    *("--ro-bind", "/proc/sys", "/proc/sys"),
)
_PROBE_SECONDS = 30


def find_bubblewrap() -> str | None:
    return remembered_program("bwrap")


def working_bubblewrap() -> str | None:
    """For a program that belongs to no project."""
    bwrap = find_bubblewrap() if sys.platform == "linux" else None
    return bwrap if bwrap and not _try(bwrap) else None


def bubblewrap_for(project: Project) -> str | None:
    """None if the project runs in another sandbox, or in none."""
    return None if project.sandbox_command or sandbox_problem(project) else find_bubblewrap()


def sandbox_problem(project: Project) -> Phrase | None:
    """Why the project's programs would run without a sandbox."""
    if project.sandbox == "off":
        return phrase('The sandbox is switched off with `sandbox = "off"`.')
    if project.sandbox_command:
        if remembered_program(project.sandbox_command[0]):
            return None
        return phrase(
            "`{program}`, which `sandbox_command` names, is not installed.",
            program=project.sandbox_command[0],
        )
    if sys.platform != "linux":
        return phrase("The built-in sandbox needs Linux. Set `sandbox_command` to use another.")
    if bwrap := find_bubblewrap():
        return _try(bwrap)
    return phrase("The sandbox needs bubblewrap, which is not installed.")


def require_sandbox(project: Project) -> None:
    """Raise `Problem` if the project's settings promise what this machine cannot keep."""
    _refuse_replaceable_sandbox(project)
    if project.level == "contained":
        _require_containment(project)
    if reason := sandbox_problem(project):
        if project.sandbox == "required":
            raise Problem(phrase("This project requires the sandbox. {reason}", reason=reason))
        if project.level == "trusted":
            raise Problem(phrase("Level `trusted` needs the sandbox. {reason}", reason=reason))
        if project.allow_hosts is not None:
            raise Problem(phrase("`allow_hosts` needs the sandbox. {reason}", reason=reason))
    elif project.sandbox_command and project.allow_hosts is not None:
        raise Problem(
            phrase(
                "`allow_hosts` works only with the built-in sandbox. "
                "Remove it, and limit the network in the program that `sandbox_command` names."
            )
        )
    if project.allow_hosts:
        from imbridge.runner.sandbox.hosts import listed

        listed(project.allow_hosts)


def _refuse_replaceable_sandbox(project: Project) -> None:
    """To go on with no sandbox, as if it were not installed, would be worse than to run it."""
    name = project.sandbox_command[0] if project.sandbox_command else "bwrap"
    if project.sandbox == "off" or remembered_program(name):
        return
    if (path := shutil.which(name)) and not find_program(name):
        raise Problem(
            phrase(
                "The sandbox's program `{path}` is not used, because an agent could replace it. "
                "Install it outside the projects and their `sandbox_write`, and restart imbridge.",
                path=path,
            )
        )


def _require_containment(project: Project) -> None:
    if project.sandbox_command:
        raise Problem(
            phrase("Level `contained` needs the built-in sandbox. Remove `sandbox_command`.")
        )
    if reason := sandbox_problem(project):
        raise Problem(phrase("Level `contained` needs the sandbox. {reason}", reason=reason))
    if resolved_mode(project) == "in-place":
        raise Problem(
            phrase(
                "Level `contained` needs a copy for each task. The project must be in a git "
                'repository, with `workspace = "worktree"`.'
            )
        )


@functools.cache
def _try(bwrap: str) -> Phrase | None:
    try:
        result = subprocess.run(
            (bwrap, *WHOLE_ROOT, *ISOLATION, "/bin/sh", "-c", ":"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        detail = str(error)
    else:
        if result.returncode == 0:
            return None
        detail = result.stderr.decode(errors="replace").strip()
    return phrase(
        "Bubblewrap cannot start here; it needs unprivileged user namespaces. It said: {detail}",
        detail=detail,
    )
