"""Make a copy as a task would, and see whether the project's tests could run in it."""

import asyncio
import secrets
from collections.abc import AsyncIterator

from approvals_cards import make_visible
from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.runner.project_commands import guess_commands
from imbridge.runner.repository import Repository
from imbridge.runner.script import Ran
from imbridge.runner.task_sandbox import TaskSandbox, open_sandbox
from imbridge.runner.warm_pool import MARK
from imbridge.runner.workspace import resolved_mode
from imbridge.runner.workspace.opening import delete_task_folder
from imbridge.runner.workspace.scan import owner_git
from imbridge.runner.workspace.settings import Settings

_CHECK_SECONDS = 60
_CANNOT_RUN = (126, 127)
_SHOWN_LINES = 12
_ENVIRONMENT = (
    "Install the project's dependencies in its folder, or set `setup` to do so in each copy."
)
_SIGN = "git commit-tree -S -m test HEAD^{tree}"


async def check_copy(project: Project, config: Config, home: Home) -> AsyncIterator[Finding]:
    if resolved_mode(project) == "in-place":
        if project.setup:
            yield warning(
                "`setup` runs only in copies", 'Remove it, or set workspace = "worktree".'
            )
        if Repository.around(project.path) and not Repository.at(project.path):
            text = "the project is a folder inside a repository, so in place tasks cannot commit"
            yield warning(text, 'Set workspace = "worktree" to give each task a copy.')
        return
    folder = home.tasks / f"doctor-{secrets.token_hex(3)}"
    try:
        sandbox = open_sandbox(folder.name, project, config, home)
        (folder / MARK).touch()  # if this is killed, the bridge clears it away
        try:
            async for finding in _try(sandbox, project, config.limits.turn_seconds):
                yield finding
        finally:
            await sandbox.close()
    except Problem as problem:
        yield Finding(False, f"no copy can be made: {problem}")
    finally:
        await delete_task_folder(folder)


async def _try(sandbox: TaskSandbox, project: Project, seconds: float) -> AsyncIterator[Finding]:
    for note in await sandbox.prepare():
        yield warning(str(note), "")
    if not sandbox.setup_is_owners:
        if project.setup or project.check:
            yield warning(
                "with no sandbox, `setup` and `check` were not tried", "Install bubblewrap."
            )
        return
    repository = Repository.around(project.path)
    signs = repository and (await Settings.read(owner_git(repository.root))).signs
    if signs and (ran := await _run(sandbox, _SIGN, _CHECK_SECONDS)) and ran.status:
        fix = "Add the signing key to `sandbox_read`: see docs/workspaces.md."
        yield warning(f"your git signs commits, and cannot in the sandbox:\n{_end(ran)}", fix)
    if project.setup:
        if not (ran := await _run(sandbox, project.setup, seconds)) or ran.status:
            detail = f":\n{_end(ran)}" if ran else f" to end in {seconds:g} s"
            yield Finding(False, f"`setup` fails in a copy{detail}", _fix(sandbox, ran, ""))
            return
        yield Finding(True, "`setup` works in a copy")
    yield await _tests(sandbox, project)


async def _tests(sandbox: TaskSandbox, project: Project) -> Finding:
    guess = guess_commands(project.path)
    if not (command := project.check or guess.probe):
        advice = f'; to try the tests too, set check = "{guess.check}"' if guess.check else ""
        return Finding(True, f"a copy can be made{advice}")
    ran = await _run(sandbox, command, _CHECK_SECONDS)
    if ran is None:
        return Finding(True, f"`{command}` starts in a copy; it was ended after {_CHECK_SECONDS} s")
    if not ran.status:
        return Finding(True, f"`{command}` passes in a copy")
    if project.check and ran.status not in _CANNOT_RUN:
        fix = _fix(sandbox, ran, "If it passes in your own folder, the copy lacks something.")
        return warning(f"`{command}` fails in a copy:\n{_end(ran)}", fix)
    text = f"the tests cannot run in a copy. `{command}` says:\n{_end(ran)}"
    return Finding(False, text, _fix(sandbox, ran, _ENVIRONMENT), fatal=bool(project.check))


async def _run(sandbox: TaskSandbox, command: str, seconds: float) -> Ran | None:
    try:
        return await asyncio.wait_for(sandbox.run(command), seconds)
    except TimeoutError:
        return None


def _fix(sandbox: TaskSandbox, ran: Ran | None, otherwise: str) -> str:
    return str((ran and sandbox.explain(ran.output, "")) or otherwise)


def _end(ran: Ran) -> str:
    return (
        "\n".join(map(make_visible, ran.output.splitlines()[-_SHOWN_LINES:]))
        or f"exit {ran.status}"
    )
