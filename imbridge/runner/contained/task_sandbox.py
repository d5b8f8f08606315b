"""A task's sandboxes at level `contained`."""

from collections.abc import Callable
from functools import cached_property, partial

from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.contained.agents import AgentSandbox
from imbridge.runner.contained.calls import AgentCalls
from imbridge.runner.contained.commands import CommandSandbox
from imbridge.runner.contained.mounts import ContainedMounts
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.sandbox.hosts import Admit
from imbridge.runner.task_sandbox import TaskSandbox
from imbridge.runner.workspace.consent import NO_CONSENT, Consent


class ContainedSandbox(TaskSandbox):
    """A task's sandbox in which the agent and its commands are kept apart."""

    _kind_of_mounts = ContainedMounts

    async def prepare(self, consent: Consent = NO_CONSENT) -> tuple[Phrase, ...]:
        notes = await super().prepare(consent)
        if self.prepared and self.prepared.contained:
            return notes
        self.prepared = None
        if work := await self.remove(output_too=False):
            raise Problem(
                phrase(
                    "This task's copy was made at another level, and may hold the owner's secrets. "
                    "Say `new` for a fresh task. The copy is kept. {reason}",
                    reason=work,
                )
            )
        anew = phrase("The task's copy was made anew for level `contained`, with its work.")
        return anew, *await super().prepare(consent)

    async def begin_call(self, call: ToolCall) -> Decision | None:
        return await self._calls.begin(call, self._commands, self.assess)

    def end_call(self, call_id: str | None) -> None:
        self._calls.end(call_id) if call_id else self._calls.end_all()

    async def restart_if_failed(self) -> None:
        await self._commands.start()

    async def foreground(self) -> set[int] | None:
        return await self._commands.in_foreground() if self._commands.is_running else None

    def explain(self, output: str, command: str) -> Phrase | None:
        return self._commands.explain(output, command)

    @cached_property
    def _calls(self) -> AgentCalls:
        return AgentCalls(self.admit_host)

    @property
    def _commands(self) -> CommandSandbox:
        commands = self.launcher("shell")
        assert isinstance(commands, CommandSandbox)
        return commands

    def _launcher_for(self, agent: str) -> tuple[Callable[..., LocalLauncher], Admit | None]:
        if agent == "shell":
            return partial(CommandSandbox, self._config.limits, self.on_limit), self.admit_host
        return partial(AgentSandbox, self._commands), self._calls.admit_host
