"""One use of a task by the bridge."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from imbridge.common.codes import unique_id
from imbridge.config.model import Project
from imbridge.fleet.link.peer import Peer
from imbridge.fleet.link.protocol import Happened
from imbridge.fleet.worker.host import LATE, RemoteHost
from imbridge.fleet.worker.offer import agents_of, without_login
from imbridge.ports.agent import Busy, CallEnded, Prompt, Said, Session
from imbridge.ports.calls import Read, ToolCall
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.runner import TaskRuntime
from imbridge.ports.screen import ScreenStep
from imbridge.ports.work import Checked, Delivery, Labels
from imbridge.text.masking import OwnSecrets


class ServedTask:
    """Implements `TaskService`."""

    def __init__(
        self,
        peer: Peer,
        target: str,
        runtime: TaskRuntime,
        project: Callable[[], Project],
        one_turn: asyncio.Lock,
        secrets: OwnSecrets,
    ) -> None:
        """`one_turn` is the task's: the bridge does not wait for a turn's last clean-up."""
        self._runtime = runtime
        self._project = project
        self._one_turn = one_turn
        self._secrets = secrets
        self._host = RemoteHost(peer, target, runtime.assess, lambda: project().rules)
        self._sessions: dict[str, Session] = {}
        self._outgoing: Outgoing | None = None

    def allow_project_code(self, allowed: bool) -> None:
        self._host.runs_project_code = allowed and self._project().level in ("trusted", "contained")

    async def host_turn(self, base: str) -> AsyncGenerator[Phrase | None, None]:
        async with self._one_turn:
            if base:
                self._runtime.start_from(base)
            async with self._runtime.hosted_by(self._host):
                yield self._runtime.started_from
                await asyncio.Future()

    async def session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None
    ) -> str:
        if agent not in agents_of(self._project()):
            raise Problem(phrase("This machine does not offer {agent} here.", agent=agent))
        self._sessions[agent] = await self._runtime.session(agent, model, resume, effort)
        return self._sessions[agent].version

    async def turn(self, agent: str, prompt: Prompt) -> AsyncGenerator[Happened, None]:
        held = ""  # may be the start of a secret, which could not be masked in pieces
        async with aclosing(self._sessions[agent].turn(prompt)) as events:
            async for event in events:
                if isinstance(event, Said):
                    ready, held = self._secrets.split_unfinished(held + event.text)
                    yield Happened(Said(ready) if ready else Busy())
                    continue
                if held and not isinstance(event, Busy):
                    yield Happened(Said(held))
                    held = ""
                yield Happened(event, self._ended(event) if isinstance(event, CallEnded) else None)

    async def steer(self, agent: str, prompt: Prompt) -> bool:
        return await self._sessions[agent].steer(prompt)

    async def interrupt(self, agent: str) -> None:
        await self._sessions[agent].interrupt()

    async def assess(self, call: ToolCall) -> Assessment:
        return await self._host.assess(call)

    async def read_file(self, path: str, limit: int) -> File:
        call = ToolCall(unique_id(), "send-file", Read((path,)), self._runtime.folder)
        self._host.require_not_denied(await self._runtime.assess(call))
        return await self._runtime.read_file(path, limit)

    async def check(self, seconds: float) -> Checked:
        return await self._runtime.check(self._project().check, seconds)

    async def deliver(self, summary: str, hosted: bool, labels: Labels) -> Delivery | None:
        return await self._runtime.deliver(summary, self._host if hosted else None, labels)

    async def remote_url(self, remote: str) -> str | None:
        address = await self._runtime.remote_url(remote)
        return address and without_login(address)

    async def prepare_push(self, to: Destination, whole: bool) -> Outgoing:
        outgoing = self._outgoing = await self._runtime.prepare_push(to, whole=whole)
        # It is masked on its way, so the bridge could not find it.
        if await asyncio.to_thread(self._secrets.has_own_secret, outgoing.contents.patch):
            warning = phrase("It holds a secret from the runner's configuration.")
            return replace(outgoing, warnings=(warning, *outgoing.warnings))
        return outgoing

    async def push(self, commit: str) -> None:
        outgoing, self._outgoing = self._outgoing, None
        if not (outgoing and outgoing.commit == commit and await self._host.still_allows()):
            raise Problem(LATE)
        await self._runtime.push(outgoing)

    async def use_real_screen(self, step: ScreenStep, picture_id: str) -> File | None:
        if not await self._host.still_allows():
            raise Problem(LATE)
        return await self._runtime.use_real_screen(step, picture_id)

    def _ended(self, event: CallEnded) -> Phrase | None:
        self._runtime.call_ended(event.call_id)
        assessment = self._host.released.pop(event.call_id, None)
        if event.ok or not assessment:
            return None
        return self._runtime.explain(event.output, assessment.shown)
