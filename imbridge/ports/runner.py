"""All that touches a project's disk. Only ids and plain values cross, so it could be remote."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from imbridge.ports.agent import Host, PastSession, Session, Traits
from imbridge.ports.calls import ToolCall
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.screen import ScreenPreview, ScreenStep
from imbridge.ports.teammate import Act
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


@dataclass(frozen=True, slots=True)
class Skill:
    """A skill, slash command or subagent that `/NAME` runs."""

    name: str
    description: str


MachineState = Literal["invited", "offline", "incompatible", "unreachable", "draining", "online"]


@dataclass(frozen=True, slots=True)
class MachineStatus:
    """One runner on another machine."""

    name: str
    state: MachineState
    labels: tuple[str, ...]
    version: str
    turns: int = 0  # at work
    slots: int = 0
    projects: tuple[str, ...] = ()  # those whose tasks may go there


class TurnHost(Host, Protocol):
    """The core's side of a turn. Between turns there is none, and everything is denied."""

    async def act(self, act: Act) -> str:
        """Returns what to tell the agent, or raises `Problem`."""

    async def admit_host(self, host: str) -> bool:
        """Whether the sandbox may reach a host that is not listed."""

    @property
    def runs_project_code(self) -> bool:
        """Whether the level lets the project's code, and so its git hooks, run unasked."""
        return False

    async def permit(self, call: ToolCall, *, as_project_code: bool = False) -> None:
        """For a command of the runner's own. Raises `Problem` unless the gate releases it."""
        if not (decision := await self.decide(call)).allowed:
            raise Problem(phrase("{reason}", reason=decision.reason))

    async def still_allows(self) -> bool:
        """For a permission that has been long on its way. It waits out a pause."""
        return False

    def tell(self, news: Phrase, output: str = "") -> None:
        """Say something in the task's chat, with a command's output below it."""
        return

    def remark(self, news: Phrase) -> None:
        """As `tell`, for what is not worth breaking a quiet run's silence."""
        self.tell(news)


class Workplace(Protocol):
    """One task's workspace, sandbox and agents. Failures are raised as `Problem`."""

    @property
    def folder(self) -> str: ...

    @property
    def isolated(self) -> bool:
        """Whether the task has a copy of its own."""

    @property
    def no_sandbox(self) -> Phrase | None:
        """Why there is none."""

    @property
    def started_from(self) -> Phrase | None:
        """What its copy was made from, once it is made."""
        return None

    @property
    def untouched(self) -> bool:
        """True only if its copy is sure to be as it was made, since every call has only read."""
        return False

    @property
    def machine(self) -> str:
        """The runner's name. Empty on the bridge's own machine."""
        return ""

    def traits(self, agent: str) -> Traits | None:
        """If they may differ from those of the bridge's own agent of that name."""
        return None

    def start_from(self, base: str) -> None:
        """Before each turn of a task that has another base than its project."""
        raise Problem(phrase("This runner cannot start from `{base}`.", base=base))

    def hosted_by(self, host: TurnHost) -> AbstractAsyncContextManager[None]: ...

    async def session(
        self, agent: str, model: str | None, resume: str | None, effort: str | None = None
    ) -> Session:
        """The agent that is running here, or else a new one."""

    def login_answered(self, agent: str, *, refused: bool) -> None:
        """The model's provider has taken, or refused, the login of the agent that runs here."""
        return

    async def end_sessions(self) -> None:
        """Leave no process of theirs."""

    async def assess(self, call: ToolCall) -> Assessment: ...

    def call_ended(self, call_id: str) -> None:
        """The agent has carried out a call that the gate released."""
        return

    def explain(self, output: str, command: str) -> Phrase | None:
        """What the sandbox had to do with a command's failure."""

    async def keep_attachment(self, file: File) -> str:
        """Save it under a safe name where the agent can read it, and return the path."""

    async def read_file(self, path: str, limit: int) -> File:
        """A regular file inside the workspace, of at most `limit` bytes."""

    async def file_size(self, path: str, limit: int) -> int:
        """Raises as `read_file` does, and the content stays where it is."""
        return len((await self.read_file(path, limit)).content)

    async def deliver(
        self, summary: str, host: TurnHost | None = None, labels: Labels = NO_LABELS
    ) -> Delivery | None:
        """With no `host`, git runs no hook, and no filter that the agent's edits could affect.

        `summary` is the commit's message. If it is empty, the changes are described.
        """

    async def working_tree(self) -> WorkingTree | None:
        """None if the task has no copy."""
        return None

    async def check(self, command: str, seconds: float) -> Checked:
        """Run it in the sandbox, if the turn's host permits. What it writes is no task's work."""
        return Checked(command, "not run", phrase("This runner cannot run it."))

    async def diff(self) -> bytes: ...

    async def sync(self) -> Synced: ...

    async def undo(self) -> Undone:
        """Take the copy back to before the last turn that changed it."""
        raise Problem(phrase("Nothing can be undone here."))

    async def remote_url(self, remote: str = "") -> str | None:
        """By default of the remote that the work is meant for. None if the task has no copy."""
        return None

    async def prepare_push(self, to: Destination, *, whole: bool = False) -> Outgoing:
        """Build the commits from the delivered work, and say what is in them. Nothing is sent.

        With `whole`, that is all that the branch adds to its base, even if it was pushed before.
        """
        raise Problem(phrase("This runner cannot push."))

    async def push(self, outgoing: Outgoing) -> None:
        raise Problem(phrase("This runner cannot push."))

    async def skill(self, agent: str, name: str, arguments: str) -> str | None:
        """What to tell the agent so that it runs one. None if there is none of that name."""
        return None

    async def display_picture(self) -> File:
        """What the private display shows now. It does not start one."""
        raise Problem(phrase("This runner has no screens."))

    async def preview_real_screen(self, step: ScreenStep) -> ScreenPreview:
        """For the step's card. Takes no picture, and raises `Problem` if the step is ruled out."""
        raise Problem(phrase("This runner has no screens."))

    async def use_real_screen(self, step: ScreenStep, picture_id: str) -> File | None:
        """Once its card is approved. A look returns the picture.

        An input is refused if the screen no longer matches the picture that its card showed.
        """
        raise Problem(phrase("This runner has no screens."))


TaskRuntime = Workplace
"""What the core calls it. The class keeps the name under which it was released."""


class Runner(Protocol):
    """Gives each task its workspace, sandbox and agents."""

    def traits(self, agent: str) -> Traits: ...

    def claim_spare(self, project: str, agent: str, model: str | None) -> str | None:
        """An id for a new task, under which such an agent has been started ahead of need."""

    def use(self, task: str, project: str) -> AbstractAsyncContextManager[TaskRuntime]:
        """Afterwards its agent stays alive for a while."""

    async def release(self, task: str) -> None:
        """End the agent of a task that is not in use."""

    async def tidy(self, task: str, project: str, folder: str, *, forget: bool) -> bool:
        """Drop the task's copy, or with `forget` all its files. False if work would be lost."""

    def past_sessions(self, project: str, agent: str) -> Sequence[PastSession]: ...

    def has_agent(self, task: str) -> bool:
        """If not, the task has nothing running."""
        return False

    async def left_running(self, task: str | None = None) -> Mapping[str, Sequence[LeftRunning]]:
        """By task: of that one, or of all."""
        return {}

    async def end_left_running(self, task: str) -> Sequence[LeftRunning]:
        """End those of a task that is not in use, and with them its agent."""
        return ()

    async def skills(self, project: str, agent: str) -> Sequence[Skill]:
        return ()

    def machine_of(self, task: str) -> str:
        """As `Workplace.machine`, and empty until the task has been given to one."""
        return ""

    def machines(self) -> Sequence[MachineStatus]:
        return ()
