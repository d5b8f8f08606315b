"""Tool calls, in the one form that the policy judges whichever agent made them."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Run:
    """The action of running a shell command."""

    command: str  # a line for bash
    kind: Literal["run"] = "run"


@dataclass(frozen=True, slots=True)
class Read:
    """The action of reading, listing or searching files."""

    paths: tuple[str, ...]
    # "files": just these. "names": what is below them, unopened. "tree": all files below them.
    reach: Literal["files", "names", "tree"] = "files"
    glob: str | None = None  # narrows "names" and "tree"; may itself lead out of the paths
    skips_ignored: bool = False  # a "tree" read that leaves out what git ignores
    kind: Literal["read"] = "read"


@dataclass(frozen=True, slots=True)
class Replacement:
    """Text to find in a file, and the text to put in its place."""

    old: str
    new: str
    everywhere: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """One file's change, given as whichever of these the agent knows."""

    path: str
    content: str | None = None  # the whole new file
    replacements: tuple[Replacement, ...] = ()
    diff: str | None = None
    delete: bool = False
    move_to: str | None = None
    # What the agent's CLI read from the file to make `content`. A card keeps that secret too.
    based_on: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Write:
    """The action of changing files."""

    changes: tuple[Change, ...]
    kind: Literal["write"] = "write"


@dataclass(frozen=True, slots=True)
class Fetch:
    """The action of fetching a URL."""

    url: str
    kind: Literal["fetch"] = "fetch"


@dataclass(frozen=True, slots=True)
class UseScreen:
    """The action of using the task's private display, or of rendering a page that it serves."""

    use: Literal["look", "input", "page"]
    command: str = ""  # a line for bash that an input starts on the display
    kind: Literal["screen"] = "screen"


@dataclass(frozen=True, slots=True)
class Think:
    """Touches nothing outside the agent: a to-do list, or a subagent whose calls are gated too."""

    kind: Literal["think"] = "think"


@dataclass(frozen=True, slots=True)
class Other:
    """Anything else, MCP tools included, and any call that the adapter did not fully understand."""

    kind: Literal["other"] = "other"
    # Those that it is known to make. Unlike `ToolCall.input`, they are shown without secrets.
    changes: tuple[Change, ...] = ()


Action = Run | Read | Write | Fetch | Think | Other | UseScreen


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One use of a tool that an agent asks for."""

    id: str  # unique in its session
    tool: str  # the agent's name for it
    action: Action
    cwd: str  # absolute; relative paths start here
    input: str = ""  # the agent's exact input as JSON, where `action` does not hold all of it
    description: str = field(default="", compare=False)  # the agent's own; shown, never judged


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether a call may run, with the reason that the agent is told."""

    allowed: bool
    reason: str = ""  # for the agent, on a denial
