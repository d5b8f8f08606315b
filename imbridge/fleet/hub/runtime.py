"""A task's workspace and agents on a runner, as the core sees them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from imbridge.fleet.hub.terms import Terms
from imbridge.fleet.link.peer import Disconnected, Peer
from imbridge.fleet.link.protocol import HOST_METHODS, Opened, TaskService
from imbridge.ports.agent import Event, Prompt, Session, Traits
from imbridge.ports.calls import ToolCall
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import UNRESOLVED, Assessment, Effect
from imbridge.ports.runner import TurnHost, Workplace
from imbridge.ports.screen import ScreenPreview, ScreenStep
from imbridge.ports.work import NO_LABELS, Checked, Delivery, Labels, Synced, Undone, WorkingTree
from imbridge.text.masking import MASK

P = ParamSpec("P")
T = TypeVar("T")

_ANSWER_SECONDS = 360  # longer than any lease, so that a cut link is reported as that


class RemoteRuntime:
    """Implements `TaskRuntime`. Once its session is over, its methods raise `Disconnected`."""

    untouched = False  # the runner looks for itself

    def __init__(
        self, peer: Peer, target: str, machine: str, terms: Terms | None, opened: Opened
    ) -> None:
        self.machine = machine
        self.folder = opened.folder
        self.isolated = opened.isolated
        self.no_sandbox = opened.no_sandbox
        self.started_from: Phrase | None = None
        self._peer = peer
        self._target = target
        self._traits = dict(terms.offered.agents) if terms else {}
        self._base = ""
        self._host: TurnHost | None = None
        self._allows_project_code = False
        self._explanation: Phrase | None = None

    def traits(self, agent: str) -> Traits | None:
        return self._traits.get(agent)

    def start_from(self, base: str) -> None:
        self._base = base

    @asynccontextmanager
    async def hosted_by(self, host: TurnHost) -> AsyncIterator[None]:
        self._use_host(host)
        turn = self._peer.stream(self._target, TaskService.host_turn, self._base)
        async with aclosing(turn):
            self.started_from = await anext(turn)
            yield

    async def session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None = None
    ) -> Session:
        version = await self.call(TaskService.session, agent, model, resume, effort)
        return _RemoteSession(self, agent, version)

    async def events(self, agent: str, prompt: Prompt) -> AsyncGenerator[Event, None]:
        async with aclosing(
            self._peer.stream(self._target, TaskService.turn, agent, prompt)
        ) as turn:
            async for happened in turn:
                self._explanation = happened.explanation
                yield happened.event

    def login_answered(self, agent: str, *, refused: bool) -> None:
        self._peer.notify(self._target, Workplace.login_answered, agent, refused=refused)

    async def end_sessions(self) -> None:
        with suppress(Disconnected):  # a runner with no session ends its agents by itself
            await in_time(self.machine, self.call(Workplace.end_sessions))

    async def assess(self, call: ToolCall) -> Assessment:
        assessment = await self.call(TaskService.assess, call)
        return replace(assessment, effects=tuple(map(_with_unknown_secrets, assessment.effects)))

    def call_ended(self, call_id: str) -> None:
        """The runner has seen that before the bridge."""

    def explain(self, output: str, command: str) -> Phrase | None:
        """The runner has sent it along with the event that is being handled."""
        return self._explanation

    async def keep_attachment(self, file: File) -> str:
        return await self.call(Workplace.keep_attachment, file)

    async def read_file(self, path: str, limit: int) -> File:
        return await self.call(TaskService.read_file, path, limit)

    async def file_size(self, path: str, limit: int) -> int:
        return await self.call(Workplace.file_size, path, limit)

    async def deliver(
        self, summary: str, host: TurnHost | None = None, labels: Labels = NO_LABELS
    ) -> Delivery | None:
        if host:
            self._use_host(host)
        return await self.call(TaskService.deliver, summary, host is not None, labels)

    async def working_tree(self) -> WorkingTree | None:
        return await self.call(Workplace.working_tree)

    async def check(self, command: str, seconds: float) -> Checked:
        """The command is the runner's own."""
        return await self.call(TaskService.check, seconds)

    async def diff(self) -> bytes:
        return await self.call(Workplace.diff)

    async def sync(self) -> Synced:
        return await self.call(Workplace.sync)

    async def undo(self) -> Undone:
        return await self.call(Workplace.undo)

    async def remote_url(self, remote: str = "") -> str | None:
        return await self.call(TaskService.remote_url, remote)

    async def prepare_push(self, to: Destination, *, whole: bool = False) -> Outgoing:
        return await self.call(TaskService.prepare_push, to, whole)

    async def push(self, outgoing: Outgoing) -> None:
        await self.call(TaskService.push, outgoing.commit)

    async def skill(self, agent: str, name: str, arguments: str) -> str | None:
        return await self.call(Workplace.skill, agent, name, arguments)

    async def display_picture(self) -> File:
        return await self.call(Workplace.display_picture)

    async def preview_real_screen(self, step: ScreenStep) -> ScreenPreview:
        return await self.call(Workplace.preview_real_screen, step)

    async def use_real_screen(self, step: ScreenStep, picture_id: str) -> File | None:
        return await self.call(TaskService.use_real_screen, step, picture_id)

    async def call(
        self, method: Callable[Concatenate[Any, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        self._say_if_project_code_may_run()
        return await self._peer.call(self._target, method, *args, **kwargs)

    def _use_host(self, host: TurnHost) -> None:
        self._host = host
        self._peer.export(self._target, host, HOST_METHODS)
        self._say_if_project_code_may_run()

    def _say_if_project_code_may_run(self) -> None:
        allowed = self._host is not None and self._host.runs_project_code
        if allowed != self._allows_project_code:
            self._allows_project_code = allowed
            self._peer.notify(self._target, TaskService.allow_project_code, allowed)


async def in_time(machine: str, call: Awaitable[T], seconds: float = _ANSWER_SECONDS) -> T:
    """For a call that no turn's time limit covers."""
    try:
        async with asyncio.timeout(seconds):
            return await call
    except TimeoutError:
        raise Problem(phrase("Machine `{name}` did not answer.", name=machine)) from None


def _with_unknown_secrets(effect: Effect) -> Effect:
    """What the runner has masked may be just what an ask or deny rule names."""

    def unknown(text: str) -> str:
        return text.replace(MASK, UNRESOLVED)

    path, host = (text and unknown(text) for text in (effect.path, effect.host))
    return replace(effect, argv=tuple(map(unknown, effect.argv)), path=path, host=host)


class _RemoteSession:
    """Implements `Session`. The runner starts an agent again that has died."""

    alive = True

    def __init__(self, runtime: RemoteRuntime, agent: str, version: str) -> None:
        self.version = version
        self._runtime = runtime
        self._agent = agent

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return self._runtime.events(self._agent, prompt)

    async def steer(self, prompt: Prompt) -> bool:
        return await self._runtime.call(TaskService.steer, self._agent, prompt)

    async def interrupt(self) -> None:
        await self._runtime.call(TaskService.interrupt, self._agent)

    async def close(self) -> None:
        await self._runtime.end_sessions()
