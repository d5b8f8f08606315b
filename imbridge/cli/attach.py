"""`imbridge attach`."""

import asyncio
import signal
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from approvals_cards import make_visible
from imbridge.cli.options import config_option, task_argument
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.common.values import Task
from imbridge.config.load import embedded_config, is_configured, load_config
from imbridge.config.model import Config, Project
from imbridge.control.client import NotRunning, order
from imbridge.plugins import create_agent
from imbridge.ports.phrase import Phrase
from imbridge.ports.process import Program
from imbridge.runner.setup import set_up
from imbridge.runner.task_sandbox import open_sandbox
from imbridge.runner.workspace.consent import Consent
from imbridge.store import Store
from imbridge.util.locks import exclusive


@click.command("attach")
@config_option
@task_argument
@click.pass_context
def command(ctx: click.Context, home: Home, task: str) -> None:
    """Continue TASK in this terminal: the agent's session, in the task's workspace.

    The agent runs as it does when you start it yourself: it asks you, with no cards and outside
    the bridge's sandbox, among files that the task could write. Once you leave it, the chat can
    continue with all that was said here.
    """
    stored = _find(home, task)
    if not stored.folder:
        raise failure(f"Task {task} is on a runner. There, `imbridge apply {task}` gets its work.")
    config = load_config(home) if is_configured(home) else embedded_config(Path(stored.folder))
    project = config.projects.get(stored.project)
    if not project or str(project.path) != stored.folder or stored.agent not in config.agents:
        raise failure(f"The project or agent of task {task} is no longer configured.")
    if not sys.stdin.isatty():
        raise failure("`imbridge attach` needs a terminal.")
    with suppress(NotRunning):
        order(home, "release", task=task)
    attachment = _Attachment(home, config, project, task)
    taken = failure(
        f"Task {task} is in use, by the bridge or in another terminal. Try again later."
    )
    with exclusive(home.session_lock(task), taken):
        with closing(Store(home)) as store:
            store.tasks.touch(task)  # its copy is in use again, however old it was
        # A turn may have ended, with a newer session, before the lock was free.
        ctx.exit(asyncio.run(attachment.run(_find(home, task))))


def _find(home: Home, task_id: str) -> Task:
    with closing(Store(home)) as store:
        if task := store.tasks.get(task_id):
            return task
    raise failure(f"There is no task {task_id}. Say `tasks` in the chat to list the recent ones.")


class _Attachment:
    def __init__(self, home: Home, config: Config, project: Project, task_id: str) -> None:
        self._config = config
        self._project = project
        # The bridge's own git stays in the sandbox, since the agent could write the copy.
        self._sandbox = open_sandbox(task_id, project, config, home)
        hooks = project.level in ("trusted", "contained")
        self._consent = Consent(hooks, lambda _, command: _confirm(command))

    async def run(self, task: Task) -> int:
        sandbox, folders = self._sandbox, self._sandbox.folders
        try:
            for note in await sandbox.prepare(self._consent):
                _tell(note)
            agent = create_agent(task.agent, self._config.agents[task.agent])
            program = agent.attach(folders, task.resume) if task.resume else None
            if program is None:
                raise failure(
                    f"Task {task.id} has no session that {task.agent} can open in a terminal. "
                    f"Its files are in {folders.workspace}."
                )
            if sandbox.setup_due:
                await set_up(sandbox, self._project.setup, self._consent, _confirm, _tell)
            click.echo(
                f"Task {task.id}, in {folders.workspace}.\n"
                f"Here {task.agent} asks you: there are no cards, and the bridge's sandbox is off."
            )
            status = await self._in_terminal(task.agent, program)
            if made := await sandbox.deliver("Work from a terminal", self._consent):
                for note in made.notes:
                    _tell(note)
                if made.files:
                    click.echo(
                        f"The changes are on {made.branch}. "
                        f"`imbridge apply {task.id}` puts them into your files."
                    )
        finally:
            await sandbox.close()
        click.echo(f"The chat can continue task {task.id} now.")
        return status

    async def _in_terminal(self, agent: str, program: Program) -> int:
        """With the owner's own variables, less the chats' credentials."""
        command = self._sandbox.launcher(agent).wrap_unconfined(replace(program, inherit=("*",)))
        keyboard = (signal.SIGINT, signal.SIGQUIT)
        # These are for the agent. Unlike ignoring them, a handler is not inherited.
        before = {number: signal.signal(number, lambda *_: None) for number in keyboard}
        try:
            process = await asyncio.create_subprocess_exec(
                *command.argv, env=command.env, cwd=command.cwd
            )
            return await process.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


async def _confirm(command: str) -> None:
    if not click.confirm(f"Run `{make_visible(command)}` on the task's files?"):
        raise failure("You declined it.")


def _tell(news: Phrase, output: str = "") -> None:
    for line in f"{news}\n{output}".strip().splitlines():
        click.echo(make_visible(line))
