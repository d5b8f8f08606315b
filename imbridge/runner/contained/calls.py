"""What goes with the calls that a contained agent carries out itself, beside its login."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from imbridge.ports.calls import Decision, Fetch, Other, Read, ToolCall, Write
from imbridge.ports.phrase import Problem
from imbridge.ports.risk import Assessment, Risk
from imbridge.runner.contained.commands import CommandSandbox
from imbridge.runner.sandbox.hosts import Admit, Destination

_LONGEST_HOLD_SECONDS = 10  # in case an agent reports the end of a call only with a later one


class AgentCalls:
    """Tracks the calls that a contained agent is carrying out itself."""

    def __init__(self, admit_host: Admit | None) -> None:
        self._admit_host = admit_host
        self._holds: dict[str, asyncio.StreamWriter] = {}
        self._online: dict[str, str | None] = {}  # by call: the host that its card has named

    async def begin(
        self,
        call: ToolCall,
        commands: CommandSandbox,
        assess: Callable[[ToolCall], Awaitable[Assessment]],
    ) -> Decision | None:
        """For a call that the gate has released. Returns a refusal if it must not run after all."""
        match call.action:
            case Read() | Write():
                return await self._hold(call, commands, assess)
            case Fetch(url):
                self._online[call.id] = None
                with suppress(ValueError):
                    self._online[call.id] = Destination.parse(url).host
            case Other():
                self._online[call.id] = None
        return None

    def end(self, call_id: str) -> None:
        self._online.pop(call_id, None)
        if hold := self._holds.pop(call_id, None):
            hold.close()

    def end_all(self) -> None:
        for call_id in (*self._online, *self._holds):
            self.end(call_id)

    async def admit_host(self, host: str) -> bool | None:
        """Nobody is asked about what an agent does by itself, such as sending statistics."""
        if host in self._online.values():
            return True
        return await self._admit_host(host) if self._online and self._admit_host else None

    async def _hold(
        self,
        call: ToolCall,
        commands: CommandSandbox,
        assess: Callable[[ToolCall], Awaitable[Assessment]],
    ) -> Decision | None:
        """A command in the background could swap a file for a link to the login, once checked."""
        self.end(call.id)
        try:
            await commands.start()
            self._holds[call.id] = hold = await commands.hold()
        except (Problem, OSError) as error:
            return Decision(False, f"The file was not opened. {error}")
        effects = (await assess(call)).effects
        if forbidden := [effect for effect in effects if effect.risk is Risk.FORBIDDEN]:
            self.end(call.id)
            return Decision(False, f"Denied, because it {forbidden[0].reason}.")
        asyncio.get_running_loop().call_later(_LONGEST_HOLD_SECONDS, hold.close)
        return None
