"""Run a project's `check` for a task, remember the result, and word it."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape

from imbridge.common.values import Task
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Piece
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.text import Code
from imbridge.ports.work import Checked
from imbridge.store.checks import StoredChecks
from imbridge.turn.context import TurnContext

_LINES = {"passed": 3, "failed": 15, "not run": 0}  # of the output, for people
_LONGEST_LINE = 200


class Checks:
    """Says whether a task's files pass the project's `check`."""

    def __init__(self, config: LiveConfig, stored: StoredChecks) -> None:
        self._config = config
        self._stored = stored

    def command(self, task: Task) -> str:
        """Empty if the project has none."""
        settings = self._config.project_of(task.id, task.project)
        return settings.check if settings else ""

    def retries(self, project: str) -> int:
        settings = self._config.now.projects.get(project)
        return settings.check_retries if settings else 0

    def latest(self, task: str) -> Checked | None:
        """It may be of other files than the task has now: compare its `tree`."""
        return self._stored.latest(task)

    def of_tree(self, turn: TurnContext, tree: str) -> Checked | None:
        """The latest result, if it is of today's command on those files."""
        latest, command = self.latest(turn.task.id), self.command(turn.task)
        return latest if latest and (latest.command, latest.tree) == (command, tree) else None

    async def run(self, turn: TurnContext) -> Checked | None:
        """None if there is no `check`. Only while the turn hosts its runtime."""
        if not (command := self.command(turn.task)):
            return None
        checked = await turn.runtime.check(command, self._config.now.limits.check_seconds)
        # Masked now, because it is stored, and may be published.
        checked = replace(checked, output=turn.outbox.composer.text(checked.output))
        self._stored.save(turn.task.id, checked)
        if checked.outcome != "not run":
            turn.transcript.checked(checked.outcome == "passed", checked.output)
        return checked


def verdict(checked: Checked) -> Phrase:
    values = {"command": checked.command, "why": checked.why or ""}
    return {
        "passed": phrase("✓ Check passed: `{command}`", **values),
        "failed": phrase("✗ Check failed: `{command}`. {why}", **values),
        "not run": phrase("Check not run: `{command}`. {why}", **values),
    }[checked.outcome]


def for_people(checked: Checked) -> Iterator[Piece]:
    yield verdict(checked)
    lines = [line.rstrip() for line in checked.output.splitlines() if line.strip()]
    if last := lines[max(0, len(lines) - _LINES[checked.outcome]) :]:
        ends = (line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in last)
        yield Code("\n".join(ends))


def for_the_agent(checked: Checked) -> str:
    """The output is a quote, since any of the project's code can have written it."""
    return (
        f"The project's check failed after your turn: {checked.command}\n{checked.why}\n"
        f"<quoted>\n{escape(checked.output, quote=False)}\n</quoted>\n"
        "If your work is the cause, fix it, without weakening the tests. Otherwise change nothing, "
        "and say so. People will see your earlier answer too, so add only what is new."
    )
