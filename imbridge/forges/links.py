"""Start a task from the pull request that its first request links."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from imbridge.audit import AuditLog
from imbridge.common.values import Request, Task
from imbridge.config.forges import repository_at
from imbridge.config.model import ForgeSettings
from imbridge.delivery.outbox import Outbox
from imbridge.forges.clients import ForgeClients, Target
from imbridge.forges.news import News, NewsReader
from imbridge.forges.pull_requests import opened
from imbridge.plugins import forge_plugin
from imbridge.ports.forge import Forbidden, NotFound, PullRequest
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store
from imbridge.store.pull_requests import StoredPullRequest
from imbridge.util.clock import Clock

_EARLIER_REQUESTS = 10


def linked(forge: ForgeSettings | None, text: str) -> set[tuple[str, int]]:
    """The pull requests on this forge that a text links: repository in lower case, and number."""
    if not (forge and forge.kind):
        return set()
    site, path = re.escape(forge.api_url), re.escape(forge_plugin(forge.kind).pull_path)
    pattern = rf"{site}/([\w.+/-]{{1,255}}?)/{path}/(\d{{1,9}})(?!\w)"
    found = re.findall(pattern, text, re.ASCII | re.IGNORECASE)
    return {(repository.lower(), int(number)) for repository, number in found}


class LinkedPullRequests:
    """Makes a linked pull request the task's base, and the one that `pr` adds to."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        clients: ForgeClients,
        reader: NewsReader,
        outboxes: Mapping[str, Outbox],
        clock: Clock,
    ) -> None:
        self._store = store
        self._audit = audit
        self._clients = clients
        self._reader = reader
        self._outboxes = outboxes
        self._clock = clock

    async def adopt(self, task: Task, request: Request, *, has_copy: bool) -> Task:
        """The task, with its base if it starts from one. Raises `Problem` if the forge fails."""
        forge = self._clients.settings(task.project, task.id)
        links = linked(forge, request.text)
        if not (forge and links and self._is_start(task, request, forge)):
            return task
        remotes = await self._clients.remotes(task.project, task.id)
        machine = self._clients.machine_of(task.id)
        own = [
            (remote, Target(task.project, forge, repository, machine), number)
            for remote in sorted(remotes, key=lambda name: name != "origin")
            if (repository := repository_at(forge, remotes[remote]))
            for name, number in links
            if name == repository.lower()
        ]
        if not own:
            return task
        remote, target, number = own[0]
        if len({(each.repository, number) for _, each, number in own}) > 1:
            return self._as_usual(task, request, phrase("several pull requests are linked"))
        if not has_copy:
            return self._as_usual(task, request, phrase("this project works in the owner's folder"))
        found, news = await self._look_up(target, number)
        if found.state != "open":
            return self._as_usual(task, request, phrase("that pull request is no longer open"))
        return self._start_from(task, request, remote, target, found, news)

    def _is_start(self, task: Task, request: Request, forge: ForgeSettings) -> bool:
        """An earlier request may be one whose look-up failed."""
        if task.base or task.resume or self._store.pull_requests.get(task.id):
            return False
        requests = [each for each, _ in self._store.inbox.conversation(task.id, _EARLIER_REQUESTS)]
        so_far = takewhile(lambda each: each.id != request.id, requests)
        return all(
            each.origin in ("person", "api")
            and each.kind in ("work", "plan")
            and linked(forge, each.text)
            for each in (*so_far, request)
        )

    async def _look_up(self, target: Target, number: int) -> tuple[PullRequest, list[News]]:
        news: list[News] = []
        try:
            with self._clients.asking(target) as forge:
                found = await forge.get(number)
                with suppress(Forbidden, NotFound):  # the watcher tells of these
                    news += await self._reader.comments(forge, number, ())
                    news += await self._reader.checks(forge, await forge.failed_checks(found), ())
        except Problem as problem:
            raise Problem(
                phrase(
                    "The linked pull request could not be read, so nothing was started. {reason}",
                    reason=problem.reason,
                )
            ) from problem
        return found, news

    def _as_usual(self, task: Task, request: Request, why: Phrase) -> Task:
        notice = phrase("The task does not start from a pull request, because {why}.", why=why)
        self._outboxes[request.address.chat].send(request.address, notice, task=task.id)
        return task

    def _start_from(
        self,
        task: Task,
        request: Request,
        remote: str,
        target: Target,
        found: PullRequest,
        news: list[News],
    ) -> Task:
        """What has been said so far goes to the agent, but not to the chat."""
        store, pulls = self._store, self._store.pull_requests
        pull = StoredPullRequest(
            *(task.id, task.project, request.member, request.address),
            *(target.site, target.repository, found.head_branch, found.base_branch),
            adopted=True,
        )
        pull = opened(pull, target, found, self._clock.now())
        if pull.from_fork:
            notice = phrase(
                "This task starts from pull request {label}. Its branch is in a fork, so `pr` "
                "opens another one.",
                label=pull.label,
            )
        else:
            notice = phrase(
                "This task starts from pull request {label}, and `pr` adds to its branch "
                "`{branch}`.",
                label=pull.label,
                branch=pull.head_branch,
            )
        # `model NAME` may have changed the task since it was read.
        task = replace(
            store.tasks.get(task.id) or task, base=f"{remote}/{found.fork_ref or found.head_branch}"
        )
        with store.transaction():
            store.tasks.save(task)
            pulls.save(pull)
            pulls.add_news(task.id, "description", self._reader.description(found))
            for each in news:
                pulls.add_news(task.id, each.key, each.quote)
            self._outboxes[request.address.chat].send(request.address, notice, task=task.id)
        self._audit.try_append(
            "pull_request", action="adopted", task=task.id, person=request.member.id, url=pull.url
        )
        return task
