"""One turn: Claude Code's records in, the port's events out."""

import asyncio
from typing import Literal
from uuid import UUID

from adapters.agents.claude.channel import Json
from adapters.agents.claude.permissions import Permissions
from adapters.agents.claude.settings import NAME
from adapters.agents.failures import Failure, model_failure
from adapters.agents.programs import tail
from imbridge.ports.agent import (
    Busy,
    CallEnded,
    Event,
    Finished,
    Notice,
    Planned,
    PlanStep,
    Resumable,
    Said,
    Usage,
)
from imbridge.ports.phrase import Problem, phrase

_TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_STEP_STATES: dict[str, Literal["active", "done"]] = {"in_progress": "active", "completed": "done"}


class ClaudeTurn:
    """Ends when every message sent in it has a result; a late `steer` gets one of its own."""

    def __init__(self, permissions: Permissions, *, compacting: bool = False) -> None:
        self._compacting = compacting
        self._permissions = permissions
        self.events: asyncio.Queue[Event | Problem] = asyncio.Queue()
        self.interrupted = False
        self.over = False
        self.failure: Failure | None = None
        self.first_message = ""  # its id
        self._queued: set[str] = set()
        self._started: set[str] = set()
        self._tools: dict[str, str] = {}
        self._messages: list[str] = []
        self._first_answer: int | None = None  # where among them; a late `steer` adds to it
        self._was_cut = False  # at the output limit, so the next text continues the last
        self._usage = Usage(0, 0.0)
        self._has_spoken = False
        self._compaction_error: str | None = None

    @property
    def steerable(self) -> bool:
        return not self.interrupted and bool(self._queued or self._started)

    def expect(self, message_id: str) -> None:
        self._queued.add(message_id)
        self.first_message = self.first_message or message_id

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

    def finish(self, failure: Failure | None = None) -> None:
        self.over, self.failure = True, failure
        at = -1 if self._first_answer is None else self._first_answer
        self.events.put_nowait(
            Finished(
                "\n\n".join(self._messages[at:]),
                self._usage,
                self.interrupted,
                failure.reason if failure else None,
                earlier=tuple(self._messages[:at]),
                login_refused=bool(failure and failure.of_login),
            )
        )

    def _busy(self) -> None:
        if self.events.empty():
            self.events.put_nowait(Busy())

    def _stream(self, event: Json) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self._has_spoken = True
                self.events.put_nowait(Said(text))
            case {"content_block": {"type": "text"}} if self._has_spoken:
                self.events.put_nowait(Said("\n" if self._was_cut else "\n\n"))
            case {"delta": {"stop_reason": str(reason)}}:
                self._was_cut = reason == "max_tokens"
            case _:
                self._busy()

    def _block(self, block: Json, record: Json) -> None:
        match block:
            case {"type": "tool_use", "id": str(key), "name": str(tool)}:
                self._tools[key] = tool
            case {"type": "tool_result"}:
                self._call_ended(block, record)
            case {"type": "text", "text": str(text)} if text.strip() and _is_to_people(record):
                self._keep(text)
        self._busy()

    def _keep(self, text: str) -> None:
        if self._was_cut and self._messages:
            self._messages[-1] += f"\n{text}"
        else:
            self._messages.append(text)
        self._was_cut = False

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
        elif result.get("is_error"):
            self.finish(_failure(result))
        elif self._compacting:
            self.finish(self._compaction_failure())
        else:
            self._answered(result.get("result") or "")

    def _answered(self, text: str) -> None:
        if text.strip() and not (
            self._messages and self._messages[-1].rstrip().endswith(text.strip())
        ):
            self._messages.append(text)
        if self._first_answer is None:
            self._first_answer = max(0, len(self._messages) - 1)
        if not self._queued:
            if failure := self._compaction_failure():  # it began that by itself, and went on
                self.events.put_nowait(Notice(failure.reason))
            self.finish()

    def _add_usage(self, by_model: dict[str, Json]) -> None:
        """The result's own totals leave out subagents, or count from the session's start."""
        for used in by_model.values():
            self._usage = Usage(
                self._usage.tokens + sum(used.get(kind, 0) for kind in _TOKEN_KINDS),
                (self._usage.cost_usd or 0) + used.get("costUSD", 0),
            )

    def _compaction_failure(self) -> Failure | None:
        if self._compaction_error is None:
            return None
        return Failure(
            phrase(
                "The conversation could not be compacted: {error}. If it grows too long for the "
                "model, say `new` to start a new task.",
                error=self._compaction_error.rstrip("."),
            )
        )


def _is_to_people(record: Json) -> bool:
    """Not so a subagent's text, nor an error that Claude Code puts in the model's mouth."""
    own = record["type"] == "assistant" and not record.get("parent_tool_use_id")
    return own and record["message"].get("model") != "<synthetic>"


def _failure(result: Json) -> Failure:
    error = result.get("result") or "; ".join(result.get("errors", ())) or result.get("subtype")
    if "Not logged in" in str(error):
        reason = phrase(
            "Claude Code is not logged in. The owner can run `claude auth login` on the "
            "bridge's machine."
        )
        return Failure(reason, of_login=True)
    return model_failure(NAME, str(error), result.get("api_error_status"))


def _step(todo: Json) -> PlanStep:
    return PlanStep(todo["content"], _STEP_STATES.get(todo["status"], "pending"))


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block.get("type") == "text")
