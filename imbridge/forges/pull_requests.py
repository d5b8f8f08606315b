"""Open a task's pull request, at most once, and remember it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.audit import AuditLog
from imbridge.common.values import Request, shortened
from imbridge.delivery.outbox import Outbox
from imbridge.forges.clients import ForgeClients, Target, explained
from imbridge.ports.forge import ForgeError, NoAnswer, PullRequest
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import Store
from imbridge.store.pull_requests import StoredPullRequest
from imbridge.util.clock import Clock

_LONGEST_TITLE = 240  # forges take 255 characters, and a draft's mark is added
_LONGEST_BODY = 60_000  # GitHub takes 65,536
_LOOK_UP_SECONDS = 300  # a forge may finish a request long after its answer was given up


class PullRequests:
    """The tasks' pull requests. Its methods raise `Problem`, with the cause in plain words."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        clients: ForgeClients,
        outboxes: Mapping[str, Outbox],
        clock: Clock,
    ) -> None:
        self._store = store
        self._audit = audit
        self._clients = clients
        self._outboxes = outboxes
        self._clock = clock
        self._opening = asyncio.Lock()  # GitHub wants what creates content one at a time

    def of(self, task_id: str) -> StoredPullRequest | None:
        """The task's pull request, while it is open."""
        pull = self._store.pull_requests.get(task_id)
        return pull if pull and pull.state == "open" else None

    def require_forge(self, project: str, remote_url: str, task: str = "") -> None:
        """Raises unless the project has a forge for this remote. It asks no server."""
        self._clients.target(project, remote_url, task)

    async def default_branch(self, project: str, remote_url: str, task: str = "") -> str:
        """This asks the forge, so it also shows whether the token works."""
        with self._clients.asking(self._clients.target(project, remote_url, task)) as forge:
            return (await forge.repository()).default_branch

    def pushed(self, task_id: str, commit: str) -> None:
        """Call it after each push to the pull request's branch."""
        if pull := self._store.pull_requests.get(task_id):
            pull, pulls = (
                replace(pull, head_commit=commit, pushed_commit=commit),
                self._store.pull_requests,
            )
            self._store.when_possible(partial(pulls.save, pull))
            # What the agent knew of is taken to be answered by this push.
            self._store.when_possible(partial(pulls.drop_heard_quotes, task_id))

    async def open(
        self,
        request: Request,
        remote_url: str,
        head_branch: str,
        base_branch: str,
        title: str,
        body: str,
    ) -> StoredPullRequest:
        """Open one from a branch that has been pushed, or find the one that it has, and tell the
        thread. Secrets in the title and the body are masked."""
        task = self._store.tasks.get(request.task)
        assert task  # a request keeps its task from being pruned
        target = self._clients.target(task.project, remote_url, task.id)
        masked = self._outboxes[request.address.chat].composer.text
        title, body = shortened(masked(title), _LONGEST_TITLE), masked(body)[:_LONGEST_BODY]
        intent = StoredPullRequest(
            *(task.id, task.project, request.member, request.address),
            *(target.site, target.repository, head_branch, base_branch),
        )
        async with self._opening:
            known = self.of(task.id)
            wanted = target.repository, head_branch, False
            if known and (known.repository, known.head_branch, known.from_fork) == wanted:
                return known
            with self._clients.asking(target) as forge:
                last = await forge.find(head_branch)
            if last and last.state == "open":
                return self._opened(intent, target, last)
            intent = replace(intent, number=last.number if last else 0, since=self._clock.now())
            with self._store.transaction(synced=True):
                self._store.pull_requests.remove(task.id)
                self._store.pull_requests.save(intent)
            return self._opened(intent, target, await self._create(intent, target, title, body))

    async def look_up(self, task_id: str, target: Target) -> None:
        """Settle an opening that a time-out or a crash has left in doubt. Raises `ForgeError`."""
        async with self._opening:
            intent = self._store.pull_requests.get(task_id)
            if not intent or intent.state != "opening":
                return
            if found := await self._find(intent, target):
                self._opened(intent, target, found)
            elif self._clock.now() > intent.since + _LOOK_UP_SECONDS:
                notice = phrase(
                    "`{branch}` was pushed, but no pull request was opened. `pr` tries again.",
                    branch=intent.head_branch,
                )
                with self._store.transaction():
                    self._store.pull_requests.remove(task_id)
                    if outbox := self._outboxes.get(intent.address.chat):
                        outbox.send(intent.address, notice, task=task_id)

    async def _create(
        self, intent: StoredPullRequest, target: Target, title: str, body: str
    ) -> PullRequest:
        branches = intent.head_branch, intent.base_branch
        try:
            with self._clients.client(target) as forge:
                return await forge.open(*branches, title, body, draft=target.settings.draft)
        except ForgeError as error:
            # A refusal, too, may mean that there is one: an earlier try has just got through.
            with suppress(ForgeError):
                if found := await self._find(intent, target):
                    return found
            if isinstance(error, NoAnswer):
                outcome = phrase(
                    "If the pull request was opened all the same, its link will appear here. "
                    "`pr` tries again, and never opens a second one."
                )
            else:
                self._store.pull_requests.remove(intent.task)
                outcome = phrase("The work is kept, and `pr` tries again.")
            reason = explained(error, target)
            raise Problem(phrase("{reason}\n{outcome}", reason=reason, outcome=outcome)) from error

    async def _find(self, intent: StoredPullRequest, target: Target) -> PullRequest | None:
        """It may have been merged or closed before the bridge heard of it."""
        with self._clients.client(target) as forge:
            found = await forge.find(intent.head_branch)
        return found if found and (found.state == "open" or found.number > intent.number) else None

    def _opened(
        self, intent: StoredPullRequest, target: Target, found: PullRequest
    ) -> StoredPullRequest:
        pull = opened(intent, target, found, self._clock.now())
        pull = replace(pull, pushed_commit=found.head_commit)
        notice = phrase("Pull request {label} is open: {url}", label=pull.label, url=pull.url)
        with self._store.transaction():
            self._store.pull_requests.remove(pull.task)
            self._store.pull_requests.save(pull)
            if outbox := self._outboxes.get(pull.address.chat):
                outbox.send(pull.address, notice, task=pull.task)
        self._audit.try_append(
            "pull_request", action="opened", task=pull.task, person=pull.member.id, url=pull.url
        )
        return pull


def opened(
    intent: StoredPullRequest, target: Target, found: PullRequest, now: float
) -> StoredPullRequest:
    """As "open" whatever the forge says, so that the watcher tells of a merge."""
    return replace(
        intent,
        state="open",
        since=now,
        number=found.number,
        label=f"{target.plugin.sign}{found.number}",
        url=found.url,
        base_branch=found.base_branch,
        head_commit=found.head_commit,
        from_fork=bool(found.fork_ref),
    )
