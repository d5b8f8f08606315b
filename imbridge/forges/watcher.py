"""Read the open pull requests again and again, and tell each task's thread what is new."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from imbridge.audit import AuditLog
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Piece
from imbridge.delivery.outbox import Outbox
from imbridge.forges.clients import ForgeClients, Target, explained
from imbridge.forges.news import CHECK, News, NewsReader, shown
from imbridge.forges.pull_requests import PullRequests
from imbridge.ports.forge import Forbidden, ForgeError, NoAnswer, NotFound, PullRequest, RateLimited
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store
from imbridge.store.pull_requests import StoredPullRequest
from imbridge.util.background import Background
from imbridge.util.clock import Clock, monotonic

log = logging.getLogger(__name__)

_IDLE_SECONDS = 30  # with no forge, until a reload may have brought one
_RUNNER_SECONDS = 2  # until a runner has offered a forge
_PATIENCE_SECONDS = 600  # for an outage or a rate limit, before the thread is told
_REFUSED_SECONDS = 300  # between tries; GitHub bans a client that keeps being refused
_TROUBLE = "trouble"  # the key of the news that the pull request cannot be read


class Followups(Protocol):
    """What the tasks do about their pull requests."""

    def fix(self, pull: StoredPullRequest) -> Phrase | None:
        """A check has failed. Returns what to tell the thread, if the agent is to try by itself."""

    async def finish(self, pull: StoredPullRequest) -> None:
        """It is merged or closed. This is called until it has been marked as cleaned up."""


@dataclass(slots=True)
class _Reading:
    pull: PullRequest
    news: list[News] = field(default_factory=list)
    failing: set[str] | None = None  # the keys of its failed checks, if those could be read
    refusal: ForgeError | None = None  # of a part; the rest is told all the same


@dataclass(frozen=True, slots=True)
class _Failure:
    target: Target
    since: float
    retry_at: float


class PullRequestWatcher:
    """Polls, so no port is opened. What it has told is stored with the message that tells it."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        clients: ForgeClients,
        pull_requests: PullRequests,
        reader: NewsReader,
        followups: Followups,
        outboxes: Mapping[str, Outbox],
        clock: Clock,
    ) -> None:
        self._config = config
        self._store = store
        self._pulls = store.pull_requests
        self._audit = audit
        self._clients = clients
        self._pull_requests = pull_requests
        self._reader = reader
        self._followups = followups
        self._outboxes = outboxes
        self._clock = clock
        self._failures: dict[str, _Failure] = {}  # by task

    async def run(self) -> None:
        """Each project has a loop of its own, so that a slow forge holds up no other."""
        loops = Background()
        running: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                for name in self._config.now.projects:
                    if self._poll_seconds(name) and (name not in running or running[name].done()):
                        running[name] = loops.start(self._watch(name))
                await asyncio.sleep(_IDLE_SECONDS)
        finally:
            await loops.close()

    def _poll_seconds(self, project: str) -> float | None:
        """None if it has no forge, and no runner that could bring one."""
        configured = self._config.now.projects.get(project)
        awaited = _RUNNER_SECONDS if configured and configured.runners else None
        return min(
            (each.poll_seconds for each in self._clients.all_settings(project)), default=awaited
        )

    async def _watch(self, project: str) -> None:
        while seconds := self._poll_seconds(project):
            next_round = monotonic() + seconds
            for task in self._pulls.unfinished(project):  # one at a time, as GitHub asks
                try:
                    await self._visit(task)
                except (Problem, OSError) as problem:
                    log.warning("The pull request of task %s was not read: %s", task, problem)
            await asyncio.sleep(max(next_round - monotonic(), seconds / 10))

    async def _visit(self, task: str) -> None:
        if not (pull := self._pulls.get(task)) or not (target := self._target(pull)):
            return
        failure = self._failures.get(task)
        if failure and failure.target == target and monotonic() < failure.retry_at:
            return
        try:
            if pull.state == "opening":
                await self._pull_requests.look_up(task, target)
            elif pull.state == "open":
                self._tell(pull, target, await self._read(pull, target))
        except ForgeError as error:
            self._failed(pull, target, error)
            return
        self._failures.pop(task, None)
        if (pull := self._pulls.get(task)) and pull.state in ("merged", "closed"):
            await self._followups.finish(pull)

    def _target(self, pull: StoredPullRequest) -> Target | None:
        """None while the configuration has another forge, or keeps the project from that room.

        Also while the runner that has the token is offline, as a laptop often is.
        """
        project = self._config.project_of(pull.task, pull.project)
        if not (project and project.forge and project.forge.api_url == pull.site):
            return None
        in_room = not project.rooms or pull.address.room in project.rooms
        if not in_room or pull.address.chat not in self._outboxes:
            return None
        machine = self._clients.machine_of(pull.task)
        target = Target(pull.project, project.forge, pull.repository, machine)
        return target if self._clients.is_reachable(target) else None

    async def _read(self, pull: StoredPullRequest, target: Target) -> _Reading:
        known = self._pulls.known_news(pull.task)
        with self._clients.client(target) as forge:
            reading = _Reading(await forge.get(pull.number))
            try:
                reading.news += await self._reader.comments(forge, pull.number, known)
            except (Forbidden, NotFound) as error:
                reading.refusal = error
            if reading.pull.state != "open":
                return reading
            try:
                failed = await forge.failed_checks(reading.pull)
                reading.failing = {CHECK + check.id for check in failed}
                reading.news += await self._reader.checks(forge, failed, known)
            except (Forbidden, NotFound) as error:
                reading.refusal = error
        if reading.pull.conflicts and (key := f"conflicts {reading.pull.head_commit}") not in known:
            reading.news.append(News(key, self._conflicts(pull, reading.pull.base_branch)))
        return reading

    def _conflicts(self, pull: StoredPullRequest, base: str) -> Phrase:
        """`sync` follows what the task started from, which need not be this base."""
        task, project = (
            self._store.tasks.get(pull.task),
            self._config.project_of(pull.task, pull.project),
        )
        start = (task.base or project.base) if task and project else ""
        if base not in (start, start.partition("/")[2]):
            return phrase("It has conflicts with `{base}`.", base=base)
        return phrase(
            "It has conflicts with `{base}`. `sync` brings that branch's newer commits into the "
            "task, and `pr` pushes the result.",
            base=base,
        )

    def _tell(self, asked: StoredPullRequest, target: Target, reading: _Reading) -> None:
        found, task = reading.pull, asked.task
        stored = self._pulls.get(task)  # as it is after the wait for the forge
        if not stored or (stored.state, stored.url) != ("open", asked.url):
            return
        pull = replace(stored, base_branch=found.base_branch)
        if stored.pushed_commit == asked.pushed_commit:
            pull = replace(pull, head_commit=found.head_commit)
        with self._store.transaction():
            if reading.failing is not None:
                waiting = self._pulls.quotes(task)
                for key in (k for k in waiting if k.startswith(CHECK) and k not in reading.failing):
                    self._pulls.drop_quote(task, key)
            for each in reading.news:
                self._pulls.add_news(task, each.key, each.quote)
            if reading.news or found.state != "open":
                self._store.tasks.touch(task)
            if found.state != "open":
                pull = replace(pull, state=found.state, since=self._clock.now())
            if pull != stored:
                self._pulls.save(pull)
            if reading.news:
                lead = phrase("Pull request {label}: {url}", label=pull.label, url=pull.url)
                self._send(pull, lead, *shown(reading.news), *self._next_step(pull, reading.news))
            if pull.state != "open":
                self._ended(pull)
            else:
                refusal = reading.refusal
                self._tell_trouble(pull, explained(refusal, target) if refusal else None)

    def _next_step(self, pull: StoredPullRequest, news: Sequence[News]) -> list[Phrase]:
        if pull.state != "open" or not any(each.quote for each in news):
            return []
        failed = any(each.key.startswith(CHECK) for each in news)
        fixing = self._followups.fix(pull) if failed else None
        return [fixing or phrase("Say `address` to have the agent work on this.")]

    def _ended(self, pull: StoredPullRequest) -> None:
        if pull.state == "merged":
            end = phrase("Pull request {label} was merged: {url}", label=pull.label, url=pull.url)
        else:
            end = phrase(
                "Pull request {label} was closed without a merge: {url}",
                label=pull.label,
                url=pull.url,
            )
        # Not as the task's, since a reply to it would then continue the task.
        if outbox := self._outboxes.get(pull.address.chat):
            outbox.send(pull.address, end)
        self._audit.try_append("pull_request", action=pull.state, task=pull.task, url=pull.url)

    def _failed(self, pull: StoredPullRequest, target: Target, error: ForgeError) -> None:
        now, last = monotonic(), self._failures.get(pull.task)
        passing = isinstance(error, NoAnswer | RateLimited)
        failure = _Failure(
            target, last.since if last else now, now + _REFUSED_SECONDS * (not passing)
        )
        self._failures[pull.task] = failure
        if not last:
            log.warning("%s cannot be read for task %s: %s", target.site, pull.task, error)
        if self._pulls.get(pull.task) and (not passing or now > failure.since + _PATIENCE_SECONDS):
            with self._store.transaction():
                self._tell_trouble(pull, explained(error, target))

    def _tell_trouble(self, pull: StoredPullRequest, reason: Phrase | None) -> None:
        """Once, until it has passed."""
        was_told = _TROUBLE in self._pulls.known_news(pull.task)
        if reason and not was_told:
            self._pulls.add_news(pull.task, _TROUBLE)
            notice = phrase(
                "News of the pull request is held up, and follows once this is solved. {reason}",
                reason=reason,
            )
            self._send(pull, notice)
        elif was_told and not reason:
            self._pulls.forget_news(pull.task, _TROUBLE)

    def _send(self, pull: StoredPullRequest, *pieces: Piece) -> None:
        if outbox := self._outboxes.get(pull.address.chat):
            outbox.send(pull.address, *pieces, task=pull.task)
