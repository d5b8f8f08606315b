"""One task on this machine: its sandbox, and the agents that run there."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from imbridge.common.codes import unique_id
from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.plugins import create_agent
from imbridge.ports.agent import Launch, Session
from imbridge.ports.calls import Decision, Run, ToolCall
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import TurnHost
from imbridge.ports.screen import ScreenPreview, ScreenStep
from imbridge.ports.work import (
    NO_LABELS,
    Checked,
    Delivery,
    Labels,
    LeftRunning,
    Synced,
    Undone,
    WorkingTree,
)
from imbridge.runner import files
from imbridge.runner.agent_tools import AgentToolServer
from imbridge.runner.agent_tools.screen_usage import screen_usage
from imbridge.runner.brief import brief
from imbridge.runner.checking import run_check
from imbridge.runner.host_proxy import HostProxy
from imbridge.runner.launcher import sandbox_problem
from imbridge.runner.left_running import agents_processes, left_running, own_listeners
from imbridge.runner.logins import Logins
from imbridge.runner.proofs import Proofs
from imbridge.runner.scoping import attachments_of
from imbridge.runner.setup import set_up, set_up_ahead
from imbridge.runner.skills.handing import TaskSkills
from imbridge.runner.task_sandbox import open_sandbox
from imbridge.runner.task_screens import TaskScreens
from imbridge.runner.workspace.consent import NO_CONSENT, Consent
from imbridge.util.background import Background
from imbridge.util.locks import exclusive

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Running:
    session: Session
    choices: tuple[str | None, str | None]  # the model and the effort
    start: int  # from `Logins`


class LocalRuntime:
    """Implements `TaskRuntime`. It keeps the configuration that it was opened with."""

    machine = ""

    def __init__(
        self, task: str, project: Project, config: Config, home: Home, logins: Logins | None = None
    ) -> None:
        self.config = config
        self.no_sandbox = sandbox_problem(project)
        self.behind = False  # it was made ahead of need, and the owner may have gone on since
        self.on_ended: Callable[[list[LeftRunning], Phrase], None] = lambda left, why: None
        self._task = task
        self._project = project
        self._home = home
        self._logins = logins or Logins()
        self._sandbox = sandbox = open_sandbox(task, project, config, home)
        self.folder = str(sandbox.folders.workspace)
        self.isolated = sandbox.isolated
        self._attachments = attachments_of(sandbox.folders)
        self._skills = TaskSkills(project, config, sandbox.folders)
        self._host_proxy = HostProxy(self._begin_call)
        toolbox = sandbox.folders.settings / "toolbox"
        self._screens = screens = TaskScreens(
            project, toolbox, self._attachments, self._own_listeners, lambda: self._host_proxy.host
        )
        self._tool_server = AgentToolServer(
            toolbox, self._host_proxy.act, screens.run, screen_usage(project)
        )
        sandbox.extra_path, sandbox.admit_host = self._tool_server.bin, self._host_proxy.admit_host
        sandbox.before_remount, sandbox.on_limit = self._end_for_remount, self._tell_of_limit
        self._sessions: dict[str, _Running] = {}
        self._agents_own: set[int] = set()  # the processes that they had when they had started
        self._differences: tuple[Phrase, ...] = ()  # from the owner's folder, for the next turn
        self._setup_notes: tuple[Phrase, ...] = ()
        self._held = ExitStack()
        self._is_open = self._was_warmed = self._may_have_written = False
        self._warming = Background()
        self._changing = asyncio.Lock()  # the workspace's git, and which agents run

    @property
    def is_warming(self) -> bool:
        return bool(self._warming)

    @property
    def has_agent(self) -> bool:
        # Below `contained`, what `!COMMAND` starts ends with it.
        lasting = self._project.level == "contained"
        return any(lasting or name != "shell" for name in self._sessions)

    @property
    def started_from(self) -> Phrase | None:
        return self._sandbox.prepared.started_from if self._sandbox.prepared else None

    @property
    def untouched(self) -> bool:
        prepared = self._sandbox.prepared
        return bool(prepared and prepared.made_now) and not self._may_have_written

    def traits(self, agent: str) -> None:
        return None

    def start_from(self, base: str) -> None:
        self.behind |= self._sandbox.start_from(base)

    def warm(self, agent: str | None) -> None:
        """Get ready ahead of need. The task that claims this repeats what fails, and tells."""
        self._warming.start(self._warm(agent))

    @asynccontextmanager
    async def hosted_by(self, host: TurnHost) -> AsyncIterator[None]:
        try:
            async with self._changing:
                self._host_proxy.host = host
                await self._prepare(self._consent(host))
                for note in (*self._differences, *await self._sandbox.outdated()):
                    host.remark(note)
                if self._sandbox.setup_due:
                    permit = partial(self._permit_setup, host)
                    setup, self._setup_notes = self._project.setup, ()
                    await set_up(self._sandbox, setup, self._consent(host), permit, host.tell)
                for note in self._setup_notes:
                    host.tell(note)
                self._differences = self._setup_notes = ()
            async with self._tool_server.turn():
                yield
        finally:
            self._host_proxy.host = None
            self._sandbox.end_call(None)

    async def session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None = None
    ) -> Session:
        async with self._changing:
            await self._prepare()
            return await self._session(agent, model, resume, effort)

    def login_answered(self, agent: str, *, refused: bool) -> None:
        if running := self._sessions.get(agent):
            self._logins.answered(agent, running.start, refused=refused)

    async def end_sessions(self) -> None:
        await self._warming.close()
        async with self._changing:
            await self._end_sessions()

    async def left_running(self) -> list[LeftRunning]:
        if not self._sessions:
            return []
        at_work = await self._sandbox.foreground()
        return await asyncio.to_thread(
            left_running, self._tool_server.bin, self._agents_own, at_work
        )

    async def assess(self, call: ToolCall) -> Assessment:
        assessment = await self._sandbox.assess(call)
        self._may_have_written |= not assessment.only_reads
        return assessment

    def call_ended(self, call_id: str) -> None:
        self._sandbox.end_call(call_id)

    def explain(self, output: str, command: str) -> Phrase | None:
        return self._sandbox.explain(output, command)

    async def keep_attachment(self, file: File) -> str:
        return str(await asyncio.to_thread(files.keep_attachment, self._attachments, file))

    async def read_file(self, path: str, limit: int) -> File:
        return await asyncio.to_thread(files.read_inside, self._sandbox.scope(), path, limit)

    async def file_size(self, path: str, limit: int) -> int:
        return await asyncio.to_thread(files.size_inside, self._sandbox.scope(), path, limit)

    async def deliver(
        self, summary: str, host: TurnHost | None = None, labels: Labels = NO_LABELS
    ) -> Delivery | None:
        async with self._changing:
            if not (self._is_open and self.isolated):
                return None
            return await self._sandbox.deliver(summary, self._consent(host), labels)

    async def working_tree(self) -> WorkingTree | None:
        async with self._changing:
            await self._prepare()
            return (await self._sandbox.read_trees())[0]

    async def check(self, command: str, seconds: float) -> Checked:
        if not (host := self._host_proxy.host):
            return Checked(command, "not run", phrase("It can run only during a turn."))
        consent = self._consent(host)
        return await run_check(self._sandbox, self._changing, host, consent, command, seconds)

    async def diff(self) -> bytes:
        async with self._changing:
            await self._prepare()
            return await self._sandbox.diff()

    async def sync(self) -> Synced:
        self._may_have_written = True
        async with self._changing:
            await self._prepare(consent := self._consent(self._host_proxy.host))
            return await self._sandbox.sync(consent)

    async def skill(self, agent: str, name: str, arguments: str) -> str | None:
        return await self._skills.instructions(agent, name, arguments)

    async def undo(self) -> Undone:
        self._may_have_written = True
        async with self._changing:
            await self._prepare(consent := self._consent(self._host_proxy.host))
            return await self._sandbox.undo(consent)

    async def remote_url(self, remote: str = "") -> str | None:
        return await self._sandbox.remote_url(remote)

    async def prepare_push(self, to: Destination, *, whole: bool = False) -> Outgoing:
        async with self._changing:
            await self._prepare(self._consent(self._host_proxy.host))
            return await self._sandbox.prepare_push(to, whole=whole)

    async def push(self, outgoing: Outgoing) -> None:
        async with self._changing:
            await self._sandbox.push(outgoing)

    async def display_picture(self) -> File:
        return await self._screens.loaded.display_picture()

    async def preview_real_screen(self, step: ScreenStep) -> ScreenPreview:
        return await self._screens.loaded.real.preview(step)

    async def use_real_screen(self, step: ScreenStep, picture_id: str) -> File | None:
        return await self._screens.loaded.real.use(step, picture_id)

    async def remove_copy(self, *, output_too: bool = True, force: bool = False) -> Phrase | None:
        """Returns what would be lost, if the copy is kept."""
        async with self._changing:
            self._lock_session(phrase("It is in use, by the bridge or in a terminal."))
            return await self._sandbox.remove(output_too=output_too, force=force)

    async def aclose(self) -> None:
        with self._held:
            await self.end_sessions()
            await self._sandbox.close()
            await self._tool_server.close()

    async def _warm(self, agent: str | None) -> None:
        try:
            async with self._changing, asyncio.timeout(self.config.limits.turn_seconds):
                await self._prepare()
                if self._sandbox.setup_due and not self._was_warmed:
                    self._was_warmed = True
                    self._setup_notes = await set_up_ahead(self._sandbox, self._project.setup)
                if agent and not self._sandbox.setup_due:
                    await self._session(agent, None, None, None)
                    # The policy compiles its patterns for the first call that it sees.
                    call = ToolCall("", "", Run("sh test.sh tests"), self.folder)
                    await self._sandbox.assess(call)
        except (Problem, OSError) as error:
            what = agent or "A task"
            log.warning("%s cannot be started ahead in %s: %s", what, self._project.path, error)

    async def _prepare(self, consent: Consent = NO_CONSENT) -> None:
        if not self._is_open:
            self._lock_session(
                phrase("The owner has this task open in a terminal. Try again later.")
            )
            await self._tool_server.open()
            self._is_open = True
        if not self._sandbox.prepared:
            self._differences += await self._sandbox.prepare(consent)
        if self.behind:  # which it may have become while it was being prepared
            self._differences = await self._sandbox.refresh()
            self.behind = False

    async def _own_listeners(self) -> set[str]:
        at_work = await self._sandbox.foreground()
        return await asyncio.to_thread(
            own_listeners, self._tool_server.bin, self._agents_own, at_work
        )

    async def _begin_call(self, call: ToolCall) -> Decision | None:
        if self.isolated and isinstance(call.action, Run) and "commit" in call.action.command:
            with suppress(Problem):  # the agent then only finds nothing to commit
                async with self._changing:
                    await self._sandbox.before_commit(await self.assess(call))
        return await self._sandbox.begin_call(call)

    def _lock_session(self, taken: Phrase) -> None:
        self._held.close()
        self._held.enter_context(exclusive(self._home.session_lock(self._task), Problem(taken)))

    def _consent(self, host: TurnHost | None) -> Consent:
        if host is None:
            return NO_CONSENT

        async def permit(driver: str, command: str) -> None:
            call = ToolCall(unique_id(), f"git {driver}", Run(command), self.folder)
            await host.permit(call, as_project_code=True)

        return Consent(host.runs_project_code, permit)

    async def _permit_setup(self, host: TurnHost, command: str) -> None:
        await host.permit(ToolCall(unique_id(), "setup", Run(command), self.folder))

    def _tell_of_limit(self, commands: list[str], why: Phrase) -> None:
        if host := self._host_proxy.host:
            host.tell(phrase("A command was ended, because {why}.", why=why), "\n".join(commands))
        else:
            self.on_ended([*map(LeftRunning, commands)], why)

    async def _end_for_remount(self) -> None:
        if (host := self._host_proxy.host) and (left := await self.left_running()):
            commands = ", ".join(each.command for each in left)
            host.tell(phrase("Ended, to bring in a new environment: {commands}", commands=commands))
        await self._end_sessions()

    async def _end_sessions(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].session.close()
        await self._screens.close()
        await self._sandbox.end_programs()

    async def _session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None
    ) -> Session:
        await self._sandbox.restart_if_failed()
        if running := self._sessions.get(agent):
            usable = running.session.alive and self._logins.is_usable(agent, running.start)
            if usable and running.choices == (model, effort):
                return running.session
            await self._sessions.pop(agent).session.close()
        return await self._start(agent, model, resume, effort)

    async def _start(
        self, name: str, model: str | None, resume: str | None, effort: str | None
    ) -> Session:
        settings, start = self.config.agents[name], self._logins.starting()
        agent = create_agent(name, settings)
        if not agent.traits.gated and (self.no_sandbox or not settings.allow_ungated):
            raise Problem(
                phrase(
                    "{agent} cannot show the gate every call. It runs only in the sandbox, and "
                    "only if the owner sets `allow_ungated = true` for it.",
                    agent=name,
                )
            )
        self._may_have_written |= not agent.traits.gated or agent.traits.commands_only
        folders = self._sandbox.folders
        launch = Launch(
            folders,
            self._sandbox.launcher(name),
            self._host_proxy,
            brief(
                self._project,
                self.config.tools,
                isolated=self.isolated,
                mounted=bool(folders.mounted_at),
            ),
            model or settings.model,
            resume,
            contained=self._project.level == "contained",
            effort=effort if effort in agent.traits.efforts else None,
            pictures=str(self._attachments),
        )
        proofs = Proofs(name, self._project, self.config, self._home)
        session = await proofs.start(
            await self._skills.added_to(launch, name), self._host_proxy.tell
        )
        # First, so that a stop from now on ends it.
        self._sessions[name] = _Running(session, (model, effort), start)
        if not agent.traits.commands_only:
            self._agents_own = await asyncio.to_thread(agents_processes, self._tool_server.bin)
        return session
