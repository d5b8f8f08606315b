"""What a tool call would do: found where the files are, and judged by the gate."""

from dataclasses import dataclass
from enum import IntEnum

from imbridge.ports.phrase import Phrase
from imbridge.ports.publishing import Publish

UNRESOLVED = "${…}"
"""In an effect's words, path or host: text that is known only when the command runs."""


class Risk(IntEnum):
    """How much harm an effect can do, from least to most."""

    READ = 0  # unasked at every level
    EDIT = 1  # unasked from `standard`
    LOCAL = 2  # project code and local commits: unasked at `trusted`
    RISKY = 3  # asks at every level
    UNKNOWN = 4  # not understood: asks, and can never be granted
    FORBIDDEN = 5  # denied at every level


@dataclass(frozen=True, slots=True)
class Effect:
    """One thing that a call would do, with its risk."""

    risk: Risk
    reason: Phrase  # completes "This call …": "pushes to origin"
    argv: tuple[str, ...] = ()  # the simple command that has this effect
    path: str | None = None  # resolved; relative to the workspace if inside it
    host: str | None = None
    grant: str | None = None  # the narrow prefix that `Allow for this task` could cover
    below: tuple[str, ...] | None = ()  # the files under `path` that it reaches; None: any of them
    guarded: bool = False  # risky for where `path` is, so only a rule on that path may allow it
    runs_code: bool = False  # what it does is up to code that the policy has not read
    obscure: bool = False  # it may run a command whose words cannot be told from the call
    wider_grant: str | None = None  # one that another call's card may have given, and covers this
    trusted: bool = False  # unasked at `trusted`, whatever its risk
    deletes: bool = False  # `path` and `below`; unasked at `trusted` if the task made them all
    publishes: Publish | None = None  # then the call never runs, and the bridge does this for it


@dataclass(frozen=True, slots=True)
class Assessment:
    """All that the policy found out about one call."""

    tool: str
    effects: tuple[Effect, ...]
    shown: str  # the whole command, diff or input, for the card and the audit
    syntax: str  # of `shown`
    fingerprint: str  # differs once a file that the call uses has changed or resolves elsewhere
    workspace: str = ""  # where the effects' relative paths start
    folder: str = "."  # where a command starts; relative to the workspace if inside it
    contained: bool = False  # a sandbox of level `contained` holds all that the call can do
    makes: tuple[str, ...] = ()  # new files and folders in the workspace
    moves: tuple[str, ...] = ()  # where in the workspace it moves something from, and to

    @property
    def only_reads(self) -> bool:
        return all(effect.risk is Risk.READ for effect in self.effects)
