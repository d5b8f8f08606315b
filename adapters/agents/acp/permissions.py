"""Answers an ACP agent's permission requests."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path

from acp import schema

from adapters.agents.acp.preset import Edit, Json, PermissionRequest, Preset
from adapters.agents.checks import checked
from adapters.agents.gate_client import GateClient, denial_note, skipped_gate
from adapters.agents.programs import tail
from imbridge.ports.agent import CallEnded, Event, Launch
from imbridge.ports.calls import Other, Run
from imbridge.ports.phrase import Problem

CallUpdate = schema.ToolCall | schema.ToolCallUpdate

CANCELLED: Json = {"outcome": {"outcome": "cancelled"}}


@dataclass(slots=True)
class Calls:
    """The tool calls of one turn."""

    preset: Preset
    launch: Launch
    gate: GateClient
    news: asyncio.Queue[Event | Problem | None]
    denials: list[str] = field(default_factory=list)  # that the model has yet to be told about
    left_running: bool = False
    withdrawn: bool = False
    _known: dict[str, PermissionRequest] = field(default_factory=dict)
    _questions: set[str] = field(default_factory=set)
    _waiting: set[asyncio.Task[Json]] = field(default_factory=set)

    def updated(self, update: CallUpdate) -> None:
        request = self._merged(update)
        if update.status not in ("completed", "failed"):
            return
        del self._known[request.id]
        ok = update.status == "completed"
        if call_id := self.gate.ended(request.id):
            self.news.put_nowait(CallEnded(call_id, ok, tail("\n".join(_notes(update)))))
        elif ok and self.preset.traits.gated and request.id not in self._questions:
            self.news.put_nowait(skipped_gate(self.preset.name, request.title or request.kind))

    async def answer(self, asked: schema.RequestPermissionRequest) -> Json:
        if self.withdrawn:
            return CANCELLED
        deciding = asyncio.create_task(self._decide(self._merged(asked.tool_call), asked.options))
        self._waiting.add(deciding)
        try:
            await asyncio.wait([deciding])
        finally:
            deciding.cancel()
            self._waiting.discard(deciding)
        return CANCELLED if self.withdrawn or deciding.cancelled() else deciding.result()

    def withdraw(self) -> None:
        self.withdrawn = True
        for deciding in self._waiting:
            deciding.cancel()

    async def _decide(
        self, request: PermissionRequest, options: list[schema.PermissionOption]
    ) -> Json:
        if questions := self.preset.questions(request):
            answers = [await self.launch.host.ask(checked(question)) for question in questions]
            self._questions.add(request.id)
            given = {str(number): answer for number, answer in enumerate(answers) if answer}
            return {**_choose(options, "allow_once" if given else "reject_once"), "answers": given}
        call = self.preset.call(request, self.launch.folders.workspace)
        if self.launch.contained and isinstance(call.action, Run) and not self.preset.uses_bash:
            # Nothing says which shell it will take, so the command may miss its own sandbox.
            call = request.call(call.tool, Other(), Path(call.cwd))
        if isinstance(call.action, Run):
            call = replace(call, description=_description(request))
        decision = await self.gate.decide(call)
        if decision.allowed:
            self.left_running |= self.preset.outlives_cancel(request, call)
            return _choose(options, "allow_once")
        if call_id := self.gate.ended(request.id):
            self.news.put_nowait(CallEnded(call_id, ok=False))
        if decision.reason and not self.preset.hears_reasons:
            self.denials.append(denial_note(call, decision.reason))
        return {**_choose(options, "reject_once"), "_meta": {"reason": decision.reason}}

    def _merged(self, update: CallUpdate) -> PermissionRequest:
        """An update holds only what has changed, and a permission request is an update."""
        request = self._known.get(update.tool_call_id, PermissionRequest(update.tool_call_id))
        raw = update.raw_input
        given: Json = {
            "name": update.name,
            "kind": update.kind,
            "title": update.title,
            "input": raw if isinstance(raw, dict | None) else {"input": raw},
        }
        if update.locations is not None:
            given["paths"] = tuple(location.path for location in update.locations)
        if update.content is not None:
            diffs = (c for c in update.content if isinstance(c, schema.FileEditToolCallContent))
            given["edits"] = tuple(Edit(d.path, d.old_text, d.new_text) for d in diffs)
            given["notes"] = _notes(update)
        request = replace(request, **{k: v for k, v in given.items() if v is not None})
        self._known[request.id] = request
        return request


def _description(request: PermissionRequest) -> str:
    """Most agents give it as input; Gemini CLI, in brackets after the command's folder."""
    if said := request.input.get("description"):
        return str(said)
    return "".join(request.notes).partition("] (")[2].rpartition(")")[0]


def _notes(update: CallUpdate) -> tuple[str, ...]:
    blocks = (
        c.content for c in update.content or () if isinstance(c, schema.ContentToolCallContent)
    )
    return tuple(block.text for block in blocks if isinstance(block, schema.TextContentBlock))


def _choose(options: list[schema.PermissionOption], kind: str) -> Json:
    """Never an "always" option, even as the only one: later calls would skip the gate."""
    for option in options:
        if option.kind == kind:
            return {"outcome": {"outcome": "selected", "optionId": option.option_id}}
    return CANCELLED
