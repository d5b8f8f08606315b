"""What differs between ACP agents. The base class assumes nothing but the protocol."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from adapters.agents.gate_client import UNGATED_WHEN_CONTAINED
from adapters.agents.homes import SHARED_SKILLS
from imbridge.ports.agent import Launch, Question, Traits
from imbridge.ports.calls import Action, Change, Other, Read, Replacement, Run, ToolCall, Write
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings, Words

Json = dict[str, Any]

EFFORTS = ("low", "medium", "high")

_LONE_AMPERSAND = re.compile(r"(?<![&<>|])&(?![&>])")


class AcpSettings(AgentSettings):
    """The keys of an agent with `adapter = "acp"`."""

    command: Words = Field(min_length=1)


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to a file, as a permission request shows it."""

    path: str
    old: str | None
    new: str


@dataclass(frozen=True, slots=True)
class PermissionRequest:
    """All that an agent has said about a call for which it asks permission."""

    id: str
    name: str = ""
    kind: str = "other"
    title: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    notes: tuple[str, ...] = ()

    def only_has(self, *keys: str) -> bool:
        """An argument that is not known here could change what the call does."""
        return self.input.keys() <= set(keys)

    def call(self, tool: str, action: Action, cwd: Path) -> ToolCall:
        if isinstance(action, Run | Write):
            return ToolCall(self.id, tool, action, str(cwd))
        if isinstance(action, Other):
            action = Other(changes=tuple(map(_change, self.edits)))
        details = {
            "title": self.title,
            "input": dict(self.input),
            "paths": self.paths,
            "notes": self.notes,
        }
        shown = json.dumps({k: v for k, v in details.items() if v}, ensure_ascii=False)
        return ToolCall(self.id, tool, action, str(cwd), shown)

    def whole_files(self) -> Write:
        return Write(tuple(Change(e.path, content=e.new, based_on=e.old or "") for e in self.edits))


class Preset:
    """How to start one ACP agent, and how to read its calls."""

    # Whether an agent asks before it acts is up to the agent.
    traits = Traits(
        gated=False,
        images=True,
        weaker_when_contained=UNGATED_WHEN_CONTAINED,
        skill_folders=(SHARED_SKILLS,),
        efforts=EFFORTS,
    )
    oldest_version = ""
    instruction_files: tuple[str, ...] = ()  # its own names for `AGENTS.md`
    login_command = ""
    compact_command = ""
    required_mode = ""  # the session mode in which it asks about every call
    required_notification = ""  # which it sends once the gate is in force
    takes_brief = False  # in `program`; otherwise the brief goes with the first prompt
    takes_model = False  # in `program`; otherwise the model is chosen over the protocol
    takes_effort = False  # likewise
    uses_bash = False  # for every command, whatever the model or the account's shell
    hears_reasons = False  # in the reply to a permission request

    def __init__(self, settings: AgentSettings) -> None:
        self.settings = settings

    @property
    def name(self) -> str:
        return Path(self.settings.command[0]).name

    def model(self, launch: Launch) -> str | None:
        return launch.model or self.settings.model

    def program(self, launch: Launch) -> Program:
        return Program(self.settings.command)

    def call(self, request: PermissionRequest, workspace: Path) -> ToolCall:
        action: Action = Other()
        match request.kind, request.input:
            case "execute", {"command": str(command)}:
                if request.only_has("command", "description", "timeout"):
                    action = Run(command)
            case "edit", _ if request.edits:
                action = Write(tuple(map(_change, request.edits)))
            case "read", _ if request.paths:
                action = Read(request.paths, "tree")
        return request.call(request.name or request.kind, action, workspace)

    def questions(self, request: PermissionRequest) -> list[Question]:
        """For an agent that puts its questions as a permission request."""
        return []

    def outlives_cancel(self, request: PermissionRequest, call: ToolCall) -> bool:
        """Whether the call may leave a process that the agent does not end when it is stopped."""
        return isinstance(call.action, Run) and bool(_LONE_AMPERSAND.search(call.action.command))


def _change(edit: Edit) -> Change:
    """The old text may be the whole file or a part of it."""
    if edit.old:
        return Change(edit.path, replacements=(Replacement(edit.old, edit.new),))
    return Change(edit.path, content=edit.new)
