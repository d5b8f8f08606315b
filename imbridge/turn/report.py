"""The message with which a turn ends."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from imbridge.common.values import Request
from imbridge.delivery.compose import Footer, Markdown, Piece
from imbridge.ports.agent import Usage
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.work import Checked, Delivery, Undone
from imbridge.store.events import TaskEvent
from imbridge.text.amounts import dollars, tokens
from imbridge.turn.active import Stop
from imbridge.turn.checks import for_people

log = logging.getLogger(__name__)

_MOST_NAMES = 8


@dataclass(slots=True)
class TurnReport:
    """Collects a turn's result, and words it for the chat."""

    request: Request
    project: str = ""
    machine: str = ""  # if it is a runner
    is_first: bool = False  # the task has not answered yet
    start: Phrase | None = None  # what its copy was made from, in its first result
    commit_message: str = ""  # the agent's proposal, which was taken off its answer
    answer: str = ""
    earlier_answers: list[str] = field(default_factory=list)  # from before a failed check
    checked: Checked | None = None
    notes: list[Phrase] = field(default_factory=list)
    failed: bool = False
    nothing_to_report: bool = False  # by the agent's word, in a quiet run
    stop: Stop | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    delivery: Delivery | None = None
    undone: Undone | None = None
    to_publish: Publish | None = None  # which a request of its own will do next
    changed_files: set[str] = field(default_factory=set)  # those that the gate saw edited

    def fail(self, problem: Phrase) -> None:
        self.failed = True
        if problem not in self.notes:  # a lost runner fails each further step in the same way
            self.notes.append(problem)

    def keep_answer(self) -> None:
        """Before the agent is prompted again in the same turn."""
        self.earlier_answers.append(self.answer)
        self.answer = ""

    def spend(self, usage: Usage) -> None:
        costs = [each.cost_usd for each in (self.usage, usage) if each.cost_usd is not None]
        self.usage = Usage(self.usage.tokens + usage.tokens, sum(costs) if costs else None)

    @property
    def whole_answer(self) -> str:
        return "\n\n".join(filter(str.strip, (*self.earlier_answers, self.answer)))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Whatever goes wrong inside is told in the chat."""
        try:
            yield
        except Problem as problem:
            self.fail(problem.reason)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                log.error("Task %s failed: %s", self.request.task, error)  # no fault in the code
            else:
                log.exception("Task %s failed", self.request.task)
            if isinstance(error, OSError) and error.strerror:
                self.fail(phrase("The bridge's machine failed: {error}", error=error.strerror))
            else:
                self.fail(phrase("Something went wrong in the bridge. Its log says what."))

    @property
    def is_silent(self) -> bool:
        """Whatever the agent says, people hear of a failure and of a change to files."""
        news = (self.notes, self.stop, self.checked, self.changed_files)
        delivered = self.delivery and any(_delivered(self.delivery))
        return self.nothing_to_report and not any(news) and not delivered

    @property
    def ending(self) -> str:
        return "stopped" if self.stop else "failed" if self.failed else "answered"

    @property
    def remembered(self) -> str:
        """What a later turn's agent may be told of this one."""
        if self.undone:
            files = ", ".join(self.undone.files)
            return f"Commit {self.undone.commit} holds what was taken back, in: {files}"
        if self.request.publish:
            return "\n".join(map(str, self.notes))
        return self.whole_answer

    def last_event(self) -> TaskEvent:
        return TaskEvent(
            "ended",
            outcome=self.ending,
            seconds=round(self.seconds, 3),
            tokens=self.usage.tokens,
            cost_usd=self.usage.cost_usd,
            answer=self.whole_answer,
            branch=self.delivery.branch if self.delivery and self.delivery.files else "",
            check=self.checked.outcome if self.checked else "",
        )

    def last_progress(self) -> Phrase:
        if self.ending == "answered":
            return phrase("Done in {time}.", time=_duration(self.seconds))
        return phrase("Ended after {time}.", time=_duration(self.seconds))

    def pieces(self) -> Iterator[Piece]:
        if self.whole_answer:
            yield Markdown(self.whole_answer)
        elif not self.notes and not self.stop:
            compacted = self.request.kind == "compact"
            yield phrase("The agent's context is shorter now.") if compacted else phrase("Done.")
        if self.commit_message and not self.delivery:  # so no commit shows it
            yield Markdown(self.commit_message)
        yield from (note for note in self.notes if not self.stop or note != self.stop.reason)
        if self.stop:
            yield self.stop.reason
            if self.stop.resumable:
                yield phrase("Say `resume` to continue.")
        if self.start:
            yield self.start
        if self.checked:
            yield from for_people(self.checked)
        if self.delivery:
            yield from _delivered(self.delivery)
            if not (self.to_publish or self.request.publish):
                yield from _how_to_get(self.delivery, self.request.task, self.machine)
        if self.request.kind not in ("shell", "publish") or self.delivery:
            yield Footer(tuple(self._figures()))

    def _figures(self) -> Iterator[Phrase]:
        task = self.request.task
        if self.project and not self.start:
            yield phrase("{text}", text=self.project)
        if self.machine:
            yield phrase("on {machine}", machine=self.machine)
        yield {
            "person": phrase("task {task}", task=task),
            "schedule": phrase("scheduled task {task}", task=task),
            "agent": phrase("subtask {task}", task=task),
            "check": phrase("task {task}, after a failed check", task=task),
            "api": phrase("task {task}", task=task),
        }[self.request.origin]
        yield _duration(self.seconds)
        if self.usage.cost_usd:
            yield phrase("{text}", text=dollars(self.usage.cost_usd))
        elif self.usage.tokens:
            yield tokens(self.usage.tokens)
        if self.changed_files and not self.delivery:
            yield phrase("edited {files}", files=listed(sorted(self.changed_files)))


def _changes(delivery: Delivery) -> Iterator[Phrase]:
    turn = sized(listed(list(delivery.files)), delivery.insertions, delivery.deletions)
    if total := delivery.total:
        if delivery.files:
            yield phrase("This turn: {changes}", changes=turn)
        whole = sized(counted_files(total.files), total.insertions, total.deletions)
        yield phrase(
            "On branch `{branch}`, in all: {changes}", branch=delivery.branch, changes=whole
        )
    elif delivery.files:
        yield phrase("On branch `{branch}`: {changes}", branch=delivery.branch, changes=turn)


def _delivered(delivery: Delivery) -> Iterator[Phrase]:
    yield from _changes(delivery)
    if delivery.withheld:
        yield phrase(
            "Not committed, because they may hold secrets: {files}",
            files=listed(list(delivery.withheld)),
        )
    if delivery.repositories:
        yield phrase(
            "Not committed, because they are repositories of their own: {files}",
            files=listed(list(delivery.repositories)),
        )
    yield from delivery.notes


def _how_to_get(delivery: Delivery, task: str, machine: str) -> Iterator[Phrase]:
    if delivery.total.files if delivery.total else delivery.files:
        apply = phrase("`imbridge apply {task}`", task=task)
        if machine:
            apply = phrase("{command} on {machine}", command=apply, machine=machine)
        yield (
            phrase("To get it, say `pr`, or the owner runs {command}.", command=apply)
            if delivery.has_remote
            else phrase("To get it, the owner runs {command}.", command=apply)
        )


def sized(files: Phrase | str, added: int, removed: int) -> Phrase:
    return phrase("{files} (+{added} −{removed})", files=files, added=added, removed=removed)


def counted_files(count: int) -> Phrase:
    return phrase("1 file") if count == 1 else phrase("{count} files", count=count)


def listed(names: list[str]) -> Phrase | str:
    shown = ", ".join(names[:_MOST_NAMES])
    if more := len(names[_MOST_NAMES:]):
        return phrase("{names} and {count} more", names=shown, count=more)
    return shown


def _duration(seconds: float) -> Phrase:
    minutes, rest = divmod(max(1, round(seconds)), 60)
    if minutes:
        return phrase("{minutes} min {seconds} s", minutes=minutes, seconds=rest)
    return phrase("{seconds} s", seconds=rest)
