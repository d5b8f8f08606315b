"""One task on this machine: its workspace, its sandbox, and the agents that run there."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from imbridge.config.model import Config, Project
from imbridge.locks import exclusive
from imbridge.paths import Home
from imbridge.plugins import create_agent
from imbridge.policy.assess import assess
from imbridge.policy.scope import Scope
from imbridge.ports.agent import Launch, Question, Session
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import TurnHost
from imbridge.ports.teammate import Act
from imbridge.ports.work import Delivery, Synced
from imbridge.runner import files
from imbridge.runner.brief import brief
from imbridge.runner.enclosure import Enclosure, sandbox_problem
from imbridge.runner.toolbox import Toolbox
from imbridge.runner.workspace import open_workspace

_NO_TURN = Decision(False, "No turn is running.")


class _Relay:
    """An agent outlives its turns, and talks to whichever is running."""

    host: TurnHost | None = None

    async def decide(self, call: ToolCall) -> Decision:
        return await self.host.decide(call) if self.host else _NO_TURN

    async def ask(self, question: Question) -> str | None:
        return await self.host.ask(question) if self.host else None

    async def review_plan(self, plan: str) -> Decision:
        return await self.host.review_plan(plan) if self.host else _NO_TURN

    async def act(self, act: Act) -> str:
        return await self.host.act(act) if self.host else _NO_TURN.reason

    async def admit_host(self, host: str) -> bool:
        return await self.host.admit_host(host) if self.host else False


class LocalWorkplace:
    """Implements `Workplace`. It keeps the configuration that it was opened with."""

    def __init__(self, task: str, project: Project, config: Config, home: Home) -> None:
        self.config = config
        self.no_sandbox = sandbox_problem(project)
        self.behind = False  # it was made ahead of need, and the owner may have gone on since
        self._task = task
        self._project = project
        self._home = home
        self._workspace = open_workspace(project, home, task)
        folders = self._workspace.folders
        self.folder = str(folders.workspace)
        self.isolated = self._workspace.isolated
        self._attachments = folders.settings / "attachments"
        own_files = (*home.own_files, *config.secret_files)
        self._scope = Scope(folders.workspace, Path.home(), own_files, (self._attachments,))
        self._relay = _Relay()
        self._toolbox = Toolbox(folders.settings / "toolbox", self._relay.act)
        self._enclosures: dict[str, Enclosure] = {}
        self._sessions: dict[str, tuple[str | None, Session]] = {}
        self._held = ExitStack()
        self._ready = False
        self._changing = asyncio.Lock()  # the workspace's git, and which agents run

    @asynccontextmanager
    async def hosted_by(self, host: TurnHost) -> AsyncIterator[None]:
        async with self._changing:
            await self._prepare()
        self._relay.host = host
        try:
            async with self._toolbox.turn():
                yield
        finally:
            self._relay.host = None

    async def session(self, agent: str, model: str | None, resume: str | None) -> Session:
        async with self._changing:
            await self._prepare()
            if running := self._sessions.get(agent):
                if running[0] == model and running[1].alive:
                    return running[1]
                await self._sessions.pop(agent)[1].close()
            session = await self._start(agent, model, resume)
            self._sessions[agent] = (model, session)
            return session

    async def end_sessions(self) -> None:
        async with self._changing:
            while self._sessions:
                await self._sessions.popitem()[1][1].close()
            while self._enclosures:
                await self._enclosures.popitem()[1].close()

    async def assess(self, call: ToolCall) -> Assessment:
        return await asyncio.to_thread(assess, call, self._scope)

    def explain(self, output: str, command: str) -> Phrase | None:
        found = (enclosure.explain(output, command) for enclosure in self._enclosures.values())
        return next(filter(None, found), None)

    async def keep_attachment(self, file: File) -> str:
        return str(await asyncio.to_thread(files.keep_attachment, self._attachments, file))

    async def read_file(self, path: str, limit: int) -> File:
        return await asyncio.to_thread(files.read_inside, self._scope.workspace, path, limit)

    async def deliver(self, summary: str) -> Delivery | None:
        async with self._changing:
            if not (self._ready and self.isolated):
                return None
            return await self._workspace.deliver(self._enclosure("shell"), summary)

    async def diff(self) -> bytes:
        async with self._changing:
            await self._prepare()
            return await self._workspace.diff(self._enclosure("shell"))

    async def sync(self) -> Synced:
        async with self._changing:
            await self._prepare()
            return await self._workspace.sync(self._enclosure("shell"))

    async def remove_copy(self) -> bool:
        async with self._changing:
            self._lock_session()
            return await self._workspace.remove(self._enclosure("shell"))

    async def close(self) -> None:
        with self._held:
            await self.end_sessions()
            await self._toolbox.close()

    async def _prepare(self) -> None:
        if not self._ready:
            self._lock_session()
            await self._toolbox.open()
            try:
                await self._workspace.prepare(self._enclosure("shell"))
            except BaseException:
                await self._toolbox.close()
                raise
            self._ready = True
        if self.behind:  # which it may have become while it was being prepared
            await self._workspace.refresh(self._enclosure("shell"))
            self.behind = False

    def _lock_session(self) -> None:
        self._held.close()
        taken = Problem(phrase("The owner has this task open in a terminal. Try again later."))
        self._held.enter_context(exclusive(self._home.session_lock(self._task), taken))

    async def _start(self, name: str, model: str | None, resume: str | None) -> Session:
        settings = self.config.agents[name]
        agent = create_agent(name, settings)
        if not agent.traits.gated and (self.no_sandbox or not settings.allow_ungated):
            raise Problem(
                phrase(
                    "{agent} cannot show the gate every call. It runs only in the sandbox, and "
                    "only if the owner sets `allow_ungated = true` for it.",
                    agent=name,
                )
            )
        launch = Launch(
            self._workspace.folders,
            self._enclosure(name),
            self._relay,
            brief(isolated=self.isolated),
            model or settings.model,
            resume,
        )
        seconds = self.config.limits.handshake_seconds
        try:
            async with asyncio.timeout(seconds):
                return await agent.start(launch)
        except TimeoutError:
            raise Problem(
                phrase(
                    "{agent} did not start within {seconds} s.", agent=name, seconds=f"{seconds:g}"
                )
            ) from None

    def _enclosure(self, agent: str) -> Enclosure:
        """One for each agent, so that `!COMMAND` and git never see another agent's keys."""
        if agent not in self._enclosures:
            self._enclosures[agent] = Enclosure(
                self._project,
                self._workspace.folders,
                self._home,
                hidden=self.config.secret_files,
                agent_env=self.config.agents[agent].env,
                withheld=self.config.chat_secrets,
                extra_path=self._toolbox.bin,
                admit_host=self._relay.admit_host,
            )
        return self._enclosures[agent]
