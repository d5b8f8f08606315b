"""One turn: Claude Code's records in, the port's events out."""

import asyncio
from typing import Literal
from uuid import UUID

from adapters.agents.claude.channel import Json
from adapters.agents.claude.permissions import Permissions
from adapters.agents.programs import tail
from imbridge.ports.agent import (
    Busy,
    CallEnded,
    Event,
    Finished,
    Planned,
    PlanStep,
    Resumable,
    Said,
    Usage,
)
from imbridge.ports.phrase import Phrase, Problem, phrase

_TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_STEP_STATES: dict[str, Literal["active", "done"]] = {"in_progress": "active", "completed": "done"}


class ClaudeTurn:
    """Ends when every message sent in it has a result; a late `steer` gets one of its own."""

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self.events: asyncio.Queue[Event | Problem] = asyncio.Queue()
        self.interrupted = False
        self.over = False
        self._queued: set[str] = set()
        self._started: set[str] = set()
        self._tools: dict[str, str] = {}
        self._answers: list[str] = []
        self._usage = Usage(0, 0.0)
        self._has_spoken = False
        self._compaction_error: str | None = None

    @property
    def steerable(self) -> bool:
        return not self.interrupted and bool(self._queued or self._started)

    def expect(self, message_id: str) -> None:
        self._queued.add(message_id)

    def take(self, record: Json) -> None:
        match record:
            case {"type": "stream_event", "event": dict(event), "parent_tool_use_id": None}:
                self._stream(event)
            case {"type": "system", "subtype": "init", "session_id": str(session_id)}:
                # Nothing but an id: a token that is a path would be shown in the next sandbox.
                self.events.put_nowait(Resumable(str(UUID(session_id))))
            case {"type": "system", "compact_result": "failed"}:
                self._compaction_error = record.get("compact_error", "")
            case {"type": "user" | "assistant", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._block(block, record)
            case {"type": "command_lifecycle", "command_uuid": str(key), "state": str(state)}:
                self._lifecycle(key, state)
            case {"type": "result"}:
                self._result(record)
            case {"type": "stream_event" | "tool_progress"} | {"subtype": "api_retry"}:
                self._busy()

    def finish(self, problem: Phrase | None = None) -> None:
        self.over = True
        answer = "\n\n".join(self._answers)
        self.events.put_nowait(Finished(answer, self._usage, self.interrupted, problem))

    def _busy(self) -> None:
        if self.events.empty():
            self.events.put_nowait(Busy())

    def _stream(self, event: Json) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self._has_spoken = True
                self.events.put_nowait(Said(text))
            case {"content_block": {"type": "text"}} if self._has_spoken:
                self.events.put_nowait(Said("\n\n"))
            case _:
                self._busy()

    def _block(self, block: Json, record: Json) -> None:
        match block:
            case {"type": "tool_use", "id": str(key), "name": str(tool)}:
                self._tools[key] = tool
            case {"type": "tool_result"}:
                self._call_ended(block, record)
        self._busy()

    def _call_ended(self, result: Json, record: Json) -> None:
        key, ok = result["tool_use_id"], not result.get("is_error")
        if call_id := self._permissions.ended(key, self._tools.get(key, "?"), ok):
            self.events.put_nowait(CallEnded(call_id, ok, tail(_text(result.get("content", "")))))
        match record:
            case {"tool_use_result": {"newTodos": list(todos)}, "parent_tool_use_id": None}:
                self.events.put_nowait(Planned(tuple(map(_step, todos))))

    def _lifecycle(self, message_id: str, state: str) -> None:
        if message_id not in self._queued or state == "queued":
            return
        self._queued.remove(message_id)
        if state == "started":
            self._started.add(message_id)
        elif not self._queued and not self._started:  # withdrawn before it began: no result follows
            self.finish()

    def _result(self, result: Json) -> None:
        sent = self._queued | self._started
        answered = set(result.get("user_message_uuids") or sent)
        if answered.isdisjoint(sent):
            return  # of an earlier turn, which was abandoned
        self._queued -= answered
        self._started.clear()
        self._add_usage(result.get("model_usage_since_last_result") or {})
        if self.interrupted:
            self.finish()
        elif problem := self._problem(result):
            self.finish(problem)
        else:
            self._answers += filter(None, [result.get("result")])
            if not self._queued:
                self.finish()

    def _add_usage(self, by_model: dict[str, Json]) -> None:
        """The result's own totals leave out subagents, or count from the session's start."""
        for used in by_model.values():
            self._usage = Usage(
                self._usage.tokens + sum(used.get(kind, 0) for kind in _TOKEN_KINDS),
                (self._usage.cost_usd or 0) + used.get("costUSD", 0),
            )

    def _problem(self, result: Json) -> Phrase | None:
        if self._compaction_error is not None:
            return phrase(
                "The conversation could not be compacted: {error}", error=self._compaction_error
            )
        return _failure(result) if result.get("is_error") else None


def _failure(result: Json) -> Phrase:
    error = result.get("result") or "; ".join(result.get("errors", ())) or result.get("subtype")
    if "Not logged in" in str(error):
        return phrase(
            "Claude Code is not logged in. The owner can run `claude auth login` on the "
            "bridge's machine."
        )
    match result.get("api_error_status"):
        case 401 | 403:
            return phrase(
                "The model provider refused Claude Code's login or key. The owner needs to "
                "renew it. It said: {error}",
                error=error,
            )
        case 429:
            return phrase(
                "The model's rate or usage limit was reached. Try again later. It said: {error}",
                error=error,
            )
        case int(status) if status >= 500:
            return phrase(
                "The model provider is having trouble. Try again shortly. It said: {error}",
                error=error,
            )
    return phrase("Claude Code could not finish: {error}", error=error)


def _step(todo: Json) -> PlanStep:
    return PlanStep(todo["content"], _STEP_STATES.get(todo["status"], "pending"))


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block.get("type") == "text")
