"""Write what happens to one request into its task's events, masked and cut to size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from imbridge.approvals.request import ApprovalRequest, ApprovalResult
from imbridge.common.values import Request
from imbridge.delivery.compose import Composer, Footer, Markdown, Piece
from imbridge.ports.agent import PlanStep
from imbridge.ports.risk import Assessment
from imbridge.ports.split import plain
from imbridge.store.events import Events, TaskEvent

_LONGEST_TEXT = 16_000  # characters
_LONGEST_OUTPUT = 4000
_LONGEST_ANSWER = 100_000  # which a program gets
_MARGIN = 8000  # masked too, since a secret that is cut short is no longer recognised
_LONGEST_NAME = 200
_MARKS = {"pending": "☐", "active": "▸", "done": "✓"}


class Transcript:
    """One request's part of its task's events."""

    def __init__(self, events: Events, composer: Composer, request: Request) -> None:
        self._events = events
        self._composer = composer
        self._request = request
        self._draft = ""  # what the agent has streamed since it last did something else
        self._last_said = ""
        self._is_output = False
        self._last_check = ""  # the id of its call

    def asked(self) -> None:
        """Unlike the rest, this is stored with the request or not at all."""
        request = self._request
        files = (f"📎 {attachment.name}" for attachment in request.attachments)
        text = "\n".join(filter(None, (request.text, *files)))
        event = TaskEvent("asked", text, request.kind, str(request.member))
        self._events.add(request, self._cleaned(event))

    def started(self) -> None:
        self._add(TaskEvent("started"))

    def saying(self, text: str, *, is_output: bool) -> None:
        """Kept in memory until it is whole, so a token costs no write. A shell streams output."""
        self._is_output = is_output
        if len(self._draft) < _LONGEST_TEXT + _MARGIN:
            self._draft += text
            self._events.drafts[self._request.task] = self._so_far
            self._events.drafted.send(self._request.task)

    def planned(self, steps: Sequence[PlanStep]) -> None:
        self._add(TaskEvent("planned", "\n".join(f"{_MARKS[s.state]} {s.text}" for s in steps)))

    def called(self, call: str, assessment: Assessment, verdict: str) -> None:
        shown, tool, syntax = assessment.shown, assessment.tool, assessment.syntax
        if tool == "check":
            self._last_check = call
        self._add(TaskEvent("called", shown, verdict, call=call, tool=tool, syntax=syntax))

    def returned(self, call: str, ok: bool, output: str) -> None:
        masked = self._composer.text(output[-_LONGEST_OUTPUT - _MARGIN :])
        end = "…" * (len(output) > _LONGEST_OUTPUT) + masked[-_LONGEST_OUTPUT:]
        self._add(TaskEvent("returned", end, "ok" if ok else "failed", call=call))

    def checked(self, passed: bool, output: str) -> None:
        self.returned(self._last_check, passed, output)

    def proposed(self, approval: ApprovalRequest) -> None:
        if approval.kind != "call":
            self._add(TaskEvent("proposed", approval.body, approval.kind, call=approval.id))

    def decided(self, approval: ApprovalRequest, result: ApprovalResult) -> None:
        people = ", ".join(map(str, result.by))
        self._add(TaskEvent("decided", result.text, result.status, people, approval.id))

    def posted(self, text: str) -> None:
        self._add(TaskEvent("said", text))

    def answered(self, answer: str) -> None:
        """An agent has usually streamed its last message already, and a shell its output."""
        self._store_draft()
        answer = answer.strip()
        if self._is_output:
            is_new = len(answer) > _LONGEST_OUTPUT
        else:
            is_new = answer[:_LONGEST_NAME] not in self._last_said
        if is_new:
            self.posted(answer)

    def told(self, pieces: Iterable[Piece]) -> None:
        if text := "\n".join(map(plain, self._composer.document(pieces).blocks)):
            self._add(TaskEvent("told", text))

    def ended(self, result: Iterable[Piece], end: TaskEvent) -> None:
        self.told(piece for piece in result if not isinstance(piece, Markdown | Footer))
        answer = end.answer if self._request.origin == "api" else ""
        self._add(replace(end, answer=self._start_of(answer, _LONGEST_ANSWER)))

    def _so_far(self) -> TaskEvent:
        text = self._composer.masker.mask_unfinished(self._draft)
        event = TaskEvent("returned" if self._is_output else "said", text)
        return self._events.of(self._request, self._cleaned(event))

    def _add(self, event: TaskEvent) -> None:
        self._store_draft()
        self._events.try_add(self._request, self._cleaned(event))

    def _store_draft(self) -> None:
        draft, self._draft = self._draft.strip(), ""
        self._events.drafts.pop(self._request.task, None)
        if draft and not self._is_output:
            self._last_said = draft
            self._events.try_add(self._request, self._cleaned(TaskEvent("said", draft)))

    def _cleaned(self, event: TaskEvent) -> TaskEvent:
        return replace(
            event,
            text=self._start_of(event.text, _LONGEST_TEXT),
            person=self._start_of(event.person, _LONGEST_NAME),
            tool=self._start_of(event.tool, _LONGEST_NAME),
        )

    def _start_of(self, text: str, length: int) -> str:
        masked = text and self._composer.text(text[: length + _MARGIN])
        return masked[:length] + "…" * (max(len(text), len(masked)) > length)
