"""One task's workspace as its programs see it: made, mounted and set up."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.policy.assess import assess
from imbridge.policy.scope import CopyMount, Scope
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.work import NO_LABELS, Delivery, Labels, Synced, Undone, WorkingTree
from imbridge.runner.environments import outside_environments
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.launcher_factory import create_launcher
from imbridge.runner.sandbox.hosts import Admit
from imbridge.runner.sandbox.mounts import Mounts, storage_of
from imbridge.runner.sandbox.probe import bubblewrap_for, require_sandbox
from imbridge.runner.scoping import scope_of
from imbridge.runner.script import Ran, run_script
from imbridge.runner.workspace.base import Prepared, Trees
from imbridge.runner.workspace.consent import NO_CONSENT, Consent
from imbridge.runner.workspace.files import delete
from imbridge.runner.workspace.in_place import InPlace
from imbridge.runner.workspace.opening import open_workspace
from imbridge.util.background import in_thread


class TaskSandbox:
    """Its methods take turns; the caller sees to that. Failures are raised as `Problem`."""

    _kind_of_mounts: type[Mounts] = Mounts

    def __init__(
        self,
        task: str,
        project: Project,
        config: Config,
        home: Home,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        require_sandbox(project)
        assert project.level != "contained" or self._kind_of_mounts is not Mounts
        bwrap = bubblewrap_for(project)
        self._workspace = workspace = open_workspace(project, home, task, mounted=bool(bwrap))
        self.folders = workspace.folders
        self.extra_path: Path | None = None
        self.admit_host: Admit | None = None
        self.on_limit: Callable[[list[str], Phrase], None] = lambda commands, why: None
        self.before_remount: Callable[[], Awaitable[None]] = self.end_programs
        self.prepared: Prepared | None = None  # None until it is ready, and after a failure
        self._project, self._config, self._home, self._environ = project, config, home, environ
        self._task_folder = self.folders.state.parent
        self._copy, mount = None, None
        if not isinstance(workspace, InPlace):
            self._copy, mount = (
                workspace.copy,
                CopyMount(str(workspace.copy), str(workspace.original)),
            )
        self._mounts = None
        if bwrap:
            self._mounts = self._kind_of_mounts(
                bwrap, project, home, self._task_folder, mount, environ
            )
        self._mounted: tuple[int, Mapping[str, str]] | None = None
        self._outdated: list[Path] = []
        self._launchers: dict[str, LocalLauncher] = {}
        self._may_be_locked = True

    @property
    def isolated(self) -> bool:
        return self._copy is not None

    @property
    def setup_due(self) -> bool:
        return bool(self.prepared and self.prepared.setup_due)

    @property
    def setup_is_owners(self) -> bool:
        """Whether it could run only the owner's files, and change nothing of the owner's."""
        return bool(self.prepared and self.prepared.owners_own) and self._git.sandboxed

    def scope(self) -> Scope:
        mounts, env = self._mounts.now if self._mounts else None, self._git.environment()
        return scope_of(
            self._project, self._config, self._home, self.folders, self._copy, mounts, env
        )

    async def assess(self, call: ToolCall) -> Assessment:
        return await asyncio.to_thread(lambda: assess(call, self.scope()))

    def launcher(self, agent: str) -> LocalLauncher:
        """One for each agent, so that `!COMMAND` and git never see another agent's keys."""
        if agent not in self._launchers:
            kind, admit_host = self._launcher_for(agent)
            self._launchers[agent] = create_launcher(
                self._project,
                self.folders,
                self._config,
                self._home,
                self._config.agents[agent].env,
                kind=kind,
                extra_path=self.extra_path,
                admit_host=admit_host,
                mounts=self._mounts,
                environ=self._environ,
            )
        return self._launchers[agent]

    async def begin_call(self, call: ToolCall) -> Decision | None:
        """For a call that the gate has released. Returns a refusal if it must not run after all."""
        return None

    def end_call(self, call_id: str | None) -> None:
        """None ends them all."""

    async def restart_if_failed(self) -> None:
        """Start again what an agent's commands need, if it has failed."""

    async def foreground(self) -> set[int] | None:
        """Which processes are commands at work, if commands have a sandbox of their own."""
        return None

    def explain(self, output: str, command: str) -> Phrase | None:
        found = (launcher.explain(output, command) for launcher in self._launchers.values())
        return next(filter(None, found), None)

    async def prepare(self, consent: Consent = NO_CONSENT) -> tuple[Phrase, ...]:
        """Returns how a copy that it has just made differs from the owner's folder."""
        async with self._operation():
            return await self._take(await self._workspace.prepare(self._git, consent))

    async def refresh(self) -> tuple[Phrase, ...]:
        async with self._operation():
            return await self._take(await self._workspace.refresh(self._git))

    async def outdated(self) -> tuple[Phrase, ...]:
        """Names each environment once. Mounting it afresh unasked would end the task's servers."""
        changed = await self._mounts.outdated() if self._mounts else []
        news, self._outdated = [path for path in changed if path not in self._outdated], changed
        return tuple(
            phrase(
                "The owner has changed `{folder}` while this task was using it. Until a `sync`, "
                "the task may see old and new files there.",
                folder=path.name,
            )
            for path in news
        )

    async def run(self, script: str) -> Ran:
        async with self._operation():
            return await run_script(self._git, script)

    async def finish_setup(self, consent: Consent, *, ran: bool) -> tuple[Phrase, ...]:
        async with self._operation():
            return await self._take(await self._workspace.finish_setup(self._git, consent, ran=ran))

    async def deliver(
        self, summary: str, consent: Consent = NO_CONSENT, labels: Labels = NO_LABELS
    ) -> Delivery | None:
        async with self._operation():
            return await self._workspace.deliver(self._git, summary, consent, labels)

    async def before_commit(self, call: Assessment) -> None:
        async with self._operation():
            await self._workspace.before_commit(self._git, call)

    async def read_trees(self) -> tuple[WorkingTree | None, Trees]:
        async with self._operation():
            return await self._workspace.read_trees(self._git)

    async def set_aside_since(self, before: Trees, consent: Consent) -> tuple[Phrase, ...]:
        async with self._operation():
            return await self._workspace.set_aside_since(self._git, before, consent)

    async def diff(self) -> bytes:
        async with self._operation():
            return await self._workspace.diff(self._git)

    async def sync(self, consent: Consent = NO_CONSENT) -> Synced:
        async with self._operation():
            synced = await self._workspace.sync(self._git, consent)
        await self.prepare(consent)  # the owner may have new environments
        return synced

    async def undo(self, consent: Consent = NO_CONSENT) -> Undone:
        async with self._operation():
            return await self._workspace.undo(self._git, consent)

    def start_from(self, base: str) -> bool:
        """True if it needs a `refresh` for that."""
        return self._workspace.start_from(base)

    async def prepare_push(self, to: Destination, *, whole: bool = False) -> Outgoing:
        async with self._operation():
            return await self._workspace.prepare_push(self._git, to, whole=whole)

    async def push(self, outgoing: Outgoing) -> None:
        async with self._operation():
            await self._workspace.push(self._git, outgoing)

    async def remote_url(self, remote: str) -> str | None:
        return await self._workspace.remote_url(remote)

    async def remove(self, *, output_too: bool = True, force: bool = False) -> Phrase | None:
        """Drop the copy and the task's caches, or else return what would be lost."""
        async with self._operation():
            if not force and (
                work := await self._workspace.undelivered(self._git, output_too=output_too)
            ):
                return work
        await self.close()
        await self._workspace.discard()
        await in_thread(delete, storage_of(self._task_folder))
        return None

    async def end_programs(self) -> None:
        self._may_be_locked = True
        for launcher in list(self._launchers.values()):
            await launcher.close()

    async def close(self) -> None:
        await self.end_programs()
        self.prepared = self._mounted = None
        if self._mounts:
            self._mounts.close()

    def _launcher_for(self, agent: str) -> tuple[Callable[..., LocalLauncher], Admit | None]:
        return LocalLauncher, self.admit_host

    @property
    def _git(self) -> LocalLauncher:
        return self.launcher("shell")

    @asynccontextmanager
    async def _operation(self) -> AsyncIterator[None]:
        try:
            if self._may_be_locked and not any(each.busy for each in self._launchers.values()):
                await self._workspace.clear_locks()
                self._may_be_locked = False
            yield
        except BaseException:
            self.prepared, self._may_be_locked = None, True
            raise

    async def _take(self, prepared: Prepared) -> tuple[Phrase, ...]:
        wanted = (prepared.generation, prepared.environments)
        if wanted != self._mounted or (self._mounts and await self._mounts.outdated()):
            await self.before_remount()
            if self._mounts:
                await self._mounts.arrange(prepared.environments, prepared.left_out)
                if not isinstance(self._workspace, InPlace):
                    self._workspace.overlaid = tuple(s.path for s in self._mounts.now.substitutes)
            self._mounted, self._outdated = wanted, []
        self.prepared = prepared
        return (*prepared.notes, *filter(None, [self._unmounted(prepared)]))

    def _unmounted(self, prepared: Prepared) -> Phrase | None:
        if self._mounts or not prepared.setup_due:
            return None
        if prepared.environments or outside_environments(self._environ, self._project.path):
            return phrase(
                "Without bubblewrap, this task's copy has none of the owner's environments. Tests "
                "that use one may import the owner's code instead of the task's."
            )
        return None


def open_sandbox(
    task: str,
    project: Project,
    config: Config,
    home: Home,
    environ: Mapping[str, str] = os.environ,
) -> TaskSandbox:
    if project.level == "contained":
        from imbridge.runner.contained.task_sandbox import ContainedSandbox

        return ContainedSandbox(task, project, config, home, environ)
    return TaskSandbox(task, project, config, home, environ)
