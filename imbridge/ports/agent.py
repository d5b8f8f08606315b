"""A coding agent, as the core sees it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, Protocol, TypeVar

from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher, Program
from imbridge.ports.settings import AgentSettings

_NOTHING_DECLARED = phrase(
    "Its adapter does not say that it runs programs only through bash. One that it starts in "
    "another way can read its login and reach its model."
)


class SessionGone(Problem):
    """The session to resume no longer exists. The core starts a new one and says so."""


@dataclass(frozen=True, slots=True)
class Image:
    """A picture that is sent with a prompt."""

    media_type: str
    base64: str


@dataclass(frozen=True, slots=True)
class Prompt:
    """What an agent is given for one turn."""

    text: str  # never to be expanded as a slash command or an @path
    images: tuple[Image, ...] = ()
    mode: Literal["work", "plan", "compact"] = "work"  # others only if the traits have them


@dataclass(frozen=True, slots=True)
class Question:
    """An agent's question to people, with the answers that it offers."""

    text: str
    options: tuple[str, ...] = ()  # a person may also answer in their own words
    multiple: bool = False


@dataclass(frozen=True, slots=True)
class Resumable:
    """The event that gives the token with which a session can be resumed."""

    token: str  # opaque; send it as early as a later `start` could resume from it


@dataclass(frozen=True, slots=True)
class Said:
    """The event for text that the agent wrote during a turn."""

    text: str  # the next piece of what the agent is writing


@dataclass(frozen=True, slots=True)
class Busy:
    """A sign of life with nothing to show, such as thinking."""


@dataclass(frozen=True, slots=True)
class PlanStep:
    """One item of an agent's to-do list."""

    text: str
    state: Literal["pending", "active", "done"]


@dataclass(frozen=True, slots=True)
class Planned:
    """The event that gives the agent's current to-do list."""

    steps: tuple[PlanStep, ...]


@dataclass(frozen=True, slots=True)
class CallEnded:
    """The event for the result of a tool call."""

    call_id: str
    ok: bool
    output: str = ""  # its last few kilobytes


@dataclass(frozen=True, slots=True)
class Notice:
    """The event for something that the adapter has to tell people."""

    text: Phrase  # worth a message of its own: a record was skipped, say


@dataclass(frozen=True, slots=True)
class Usage:
    """Of one turn alone."""

    tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a turn."""

    answer: str  # Markdown: the agent's last message
    usage: Usage = Usage()
    interrupted: bool = False
    problem: Phrase | None = None  # not logged in, a model error; with what to do next
    earlier: tuple[str, ...] = ()  # Markdown: its messages of this turn before `answer`
    login_refused: bool = False  # the core then starts the agent again, to read a new login


Event = Resumable | Said | Busy | Planned | CallEnded | Notice | Finished


class Host(Protocol):
    """The core's side of a session. Several calls may wait at once; cancel one to withdraw it."""

    async def decide(self, call: ToolCall) -> Decision:
        """May take as long as a person does. If it raises, deny."""

    async def ask(self, question: Question) -> str | None:
        """The answer, or None if nobody gave one."""

    async def review_plan(self, plan: str) -> Decision: ...


class Session(Protocol):
    """One conversation. The core keeps the time limits, and runs one turn at a time."""

    @property
    def version(self) -> str: ...

    @property
    def alive(self) -> bool:
        """False once the process has gone; the core then starts another and resumes."""

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        """The last event is `Finished`. Raises `Problem` if the agent dies or breaks protocol."""

    async def steer(self, prompt: Prompt) -> bool:
        """Add to the running turn. False if that was not possible."""

    async def interrupt(self) -> None:
        """End the running turn and its commands. `turn` then finishes as interrupted."""

    async def close(self) -> None:
        """End the whole process tree. Repeating this is harmless."""


@dataclass(frozen=True, slots=True)
class SkillFolder:
    """Where people keep an agent's `skills`, `commands` and `agents` folders."""

    in_repository: str
    in_home: str
    moved_by: str = ""  # a variable that replaces `in_home`
    below: str = ""  # follows either


@dataclass(frozen=True, slots=True)
class Subagent:
    """The definition of a helper to which an agent can hand work."""

    name: str
    description: str
    prompt: str  # never to be expanded
    tools: tuple[str, ...] = ()  # if any, it has no others; its calls go to the gate all the same


@dataclass(frozen=True, slots=True)
class Traits:
    """What an agent can do, known without starting it."""

    gated: bool  # shows `Host.decide` every call; if not, it needs the opt-in and the sandbox
    binary: str | None = None  # looked for on PATH when choosing an agent
    tested_versions: tuple[str, str] | None = None  # the oldest and the newest
    images: bool = False
    plan: bool = False
    compact: bool = False
    commands_only: bool = False  # has no model: the prompt is a command line
    # Which limits of level `contained` do not hold for it. None: it keeps to `Launch.contained`.
    weaker_when_contained: Phrase | None = _NOTHING_DECLARED
    # The core reads these, and adds the skills to the brief. The agent's own loader must stay off.
    skill_folders: tuple[SkillFolder, ...] = ()
    subagents: bool = False  # takes `Launch.subagents`
    efforts: tuple[str, ...] = ()  # what `Launch.effort` may be, lowest first, in lower case


@dataclass(frozen=True, slots=True)
class Folders:
    """Absolute, existing, and the same for the whole life of a task."""

    workspace: Path
    state: Path  # the task's own, writable by the agent and by what it runs
    settings: Path  # the task's own, written by the adapter and read-only in the sandbox
    # Where programs start and find the workspace's files, if elsewhere. `workspace` leads there.
    mounted_at: Path | None = None


@dataclass(frozen=True, slots=True)
class Launch:
    """All that an adapter needs to start a session."""

    folders: Folders
    launcher: Launcher
    host: Host
    brief: str = ""  # where the agent is, for its system prompt
    model: str | None = None
    resume: str | None = None
    # Commands run unasked, in a sandbox of their own that only bash leads to. Report as `Run` only
    # what the agent starts through bash, and let it run none of the project's code by itself.
    contained: bool = False
    unknown_tools: tuple[str, ...] = ()  # from this version's `Proof`: switch them off
    subagents: tuple[Subagent, ...] = ()
    effort: str | None = None  # how much the model reasons; None is the owner's own setting
    # A folder, read-only in the sandbox, where `imbridge-chat` saves pictures for the model. An
    # adapter whose agent cannot open a picture there by itself should give it a way.
    pictures: str = ""


@dataclass(frozen=True, slots=True)
class PastSession:
    """A session that the owner had in their own terminal."""

    token: str
    title: str
    changed_at: float


class Agent(Protocol):
    """A configured coding agent, which starts sessions."""

    @property
    def traits(self) -> Traits: ...

    async def start(self, launch: Launch) -> Session:
        """Start the agent and confirm that the gate is in force, without calling the model.

        Raises `SessionGone` or another `Problem`. Failed or cancelled, it leaves no process.
        """

    def attach(self, folders: Folders, resume: str) -> Program | None:
        """The interactive command that continues a session in the owner's terminal."""

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        """The owner's own terminal sessions in that folder, newest first."""


@dataclass(frozen=True, slots=True)
class Trial:
    """Empty folders in which to prove a gate, with none of the owner's settings, logins or keys."""

    home: Path  # HOME
    folders: Folders
    launcher: Callable[[Mapping[str, str]], Launcher]  # with these in place of `[agents.*].env`


@dataclass(frozen=True, slots=True)
class Proof:
    """What the installed program did when a scripted model tried to act without permission."""

    version: str
    fault: str = ""  # how the gate failed; empty if it held
    unknown_tools: tuple[str, ...] = ()  # it holds only while these are switched off


S = TypeVar("S", bound=AgentSettings)


@dataclass(frozen=True, slots=True)
class AgentPlugin(Generic[S]):
    """What an `imbridge.agents` entry point names."""

    settings: type[S]
    create: Callable[[S], Agent]  # no I/O
    # With this, a version outside `tested_versions` runs only once it has passed. It raises
    # `Problem` if it could not find out, and calls no model but its own on loopback.
    prove: Callable[[S, Trial], Awaitable[Proof]] | None = None
