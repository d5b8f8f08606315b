"""Pull requests over Gitea's REST API."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import quote

from yarl import URL

from adapters.forges import logs, wire
from adapters.forges.rest import Rest
from imbridge.ports.forge import (
    Comment,
    FailedCheck,
    Forbidden,
    ForgeAddress,
    NotFound,
    PullRequest,
    Repository,
)

_TESTING_SECONDS = 50  # while Gitea is still trying the merge, it says the same as for a conflict


@dataclass(frozen=True, slots=True)
class _Pull(wire.Pull):
    mergeable: bool = True
    draft: bool = False


@dataclass(frozen=True, slots=True)
class _LineNote(wire.Note):
    position: int = 0  # the line in the new file
    original_position: int = 0  # or in the old one


class Gitea:
    """Implements `Forge`."""

    def __init__(self, address: ForgeAddress) -> None:
        self._origin = str(URL(address.site).origin())
        root = f"{address.site}/api/v1/repos/{quote(address.repository)}"
        self._api = Rest(root, {"Authorization": f"token {address.token}"}, ("limit", 50))
        self._on_lines: dict[tuple[int, int], list[_LineNote]] = {}
        self._unmergeable: dict[int, tuple[tuple[str, str], float]] = {}  # which commits, and since

    async def repository(self) -> Repository:
        return (await self._api.get(wire.Repo, "")).value()

    async def find(self, head_branch: str) -> PullRequest | None:
        """Gitea's own look-up needs the base, and may answer with an old, closed one."""

        def among(listed: list[wire.Pull]) -> PullRequest | None:
            pulls = map(wire.Pull.value, listed)
            own = (p for p in pulls if p.head_branch == head_branch and not p.fork_ref)
            return max(own, key=lambda pull: pull.number, default=None)

        return among(await self._api.pages(wire.Pull, "/pulls", state="open")) or among(
            await self._api.get(list[wire.Pull], "/pulls", state="closed", sort="recentupdate")
        )

    async def open(
        self, head_branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        title = f"WIP: {title}" if draft else title
        new = {"head": head_branch, "base": base_branch, "title": title, "body": body}
        return (await self._api.post(wire.Pull, "/pulls", new)).value()

    async def get(self, number: int) -> PullRequest:
        pull = await self._api.get(_Pull, f"/pulls/{number}")
        if pull.mergeable or pull.draft or pull.state != "open":
            self._unmergeable.pop(number, None)
            return pull.value()
        heads, now = (pull.head.sha, pull.base.sha), asyncio.get_running_loop().time()
        if self._unmergeable.setdefault(number, (heads, now))[0] != heads:
            self._unmergeable[number] = heads, now
        return replace(
            pull.value(), conflicts=now > self._unmergeable[number][1] + _TESTING_SECONDS
        )

    async def comments(self, number: int) -> list[Comment]:
        general = await self._api.get(list[wire.Note], f"/issues/{number}/comments")  # no pages
        dated = [note.dated("comment") for note in general]
        for review in await self._api.pages(wire.Review, f"/pulls/{number}/reviews"):
            dated += review.dated()
            for note in await self._notes_of(number, review):
                line = note.position or note.original_position
                dated.append(replace(note, line=line).dated("line"))
        return wire.oldest_first(dated)

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        path = f"/commits/{quote(pull.head_commit, safe='')}/status"
        statuses = await self._api.pages(wire.Status, path, within="statuses")
        checks = [status.value() for status in statuses if status.failed]
        jobs = {}
        if any("/actions/runs/" in check.url for check in checks):
            with suppress(NotFound, Forbidden):  # before 1.25, there is no way to a job's log
                jobs = await self._jobs_by_page(pull.head_commit)
        return [
            replace(check, url=self._whole(check.url), job=jobs.get(_page(check.url)))
            for check in checks
        ]

    async def log(self, job: int) -> str:
        return logs.plain(await self._api.tail(f"/actions/jobs/{job}/logs"))

    async def close(self) -> None:
        await self._api.close()

    def _whole(self, url: str) -> str:
        return self._origin + url if url.startswith("/") else url

    async def _notes_of(self, number: int, review: wire.Review) -> list[_LineNote]:
        """Gitea has no ETags here, so a review's comments are read only when they are more."""
        if not (review.is_published and review.comments_count):
            return []
        key = review.id, review.comments_count
        if key not in self._on_lines:
            path = f"/pulls/{number}/reviews/{review.id}/comments"
            self._on_lines[key] = await self._api.get(list[_LineNote], path)
        return self._on_lines[key]

    async def _jobs_by_page(self, commit: str) -> dict[str, int]:
        pages = self._api.pages
        runs = await pages(wire.Run, "/actions/runs", within="workflow_runs", head_sha=commit)
        return {
            _page(job.html_url): job.id
            for run in runs
            for job in await pages(wire.Run, f"/actions/runs/{run.id}/jobs", within="jobs")
            if job.html_url
        }


def _page(url: str) -> str:
    """A status links to its job by a relative address, and the job to itself by a whole one."""
    return url.partition("/actions/runs/")[2]
