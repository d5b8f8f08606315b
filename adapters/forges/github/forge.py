"""Pull requests over GitHub's REST API."""

from dataclasses import dataclass
from urllib.parse import quote

from yarl import URL

from adapters.forges import logs, wire
from adapters.forges.rest import Rest
from imbridge.ports.forge import (
    Comment,
    FailedCheck,
    Forbidden,
    ForgeAddress,
    PullRequest,
    Repository,
)

_ERROR_MARK = "##[error]"


@dataclass(frozen=True, slots=True)
class _Output:
    title: str | None = None
    summary: str | None = None


@dataclass(frozen=True, slots=True)
class _App:
    slug: str = ""


@dataclass(frozen=True, slots=True)
class _CheckRun(wire.Run):
    output: _Output = _Output()
    app: _App | None = None


def api_root(site: str) -> str:
    url = URL(site)
    if url.host == "github.com" or (url.host or "").endswith(".ghe.com"):
        return f"https://api.{url.host}"
    return f"{site}/api/v3"


class GitHub:
    """Implements `Forge`."""

    def __init__(self, address: ForgeAddress) -> None:
        self._owner = address.repository.partition("/")[0]
        self._reads_check_runs = True  # a fine-grained token cannot, but it can read Actions
        headers = {
            "Authorization": f"Bearer {address.token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": "imbridge",
        }
        root = f"{api_root(address.site)}/repos/{quote(address.repository)}"
        self._api = Rest(root, headers, ("per_page", 100))

    async def repository(self) -> Repository:
        return (await self._api.get(wire.Repo, "")).value()

    async def find(self, head_branch: str) -> PullRequest | None:
        head = f"{self._owner}:{head_branch}"
        listed = await self._api.get(list[wire.Pull], "/pulls", head=head, state="all")
        # A `head` that GitHub cannot place is ignored, and all pull requests are listed.
        pulls = [p for p in map(wire.Pull.value, listed) if p.head_branch == head_branch]
        own = (pull for pull in pulls if not pull.fork_ref)
        return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)

    async def open(
        self, head_branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        new = {"head": head_branch, "base": base_branch, "title": title, "body": body}
        return (await self._api.post(wire.Pull, "/pulls", {**new, "draft": draft})).value()

    async def get(self, number: int) -> PullRequest:
        return (await self._api.get(wire.Pull, f"/pulls/{number}")).value()

    async def comments(self, number: int) -> list[Comment]:
        general = await self._api.pages(wire.Note, f"/issues/{number}/comments")
        reviews = await self._api.pages(wire.Review, f"/pulls/{number}/reviews")
        on_lines = await self._api.pages(wire.Note, f"/pulls/{number}/comments")
        return wire.oldest_first(
            [
                *(note.dated("comment") for note in general),
                *(each for review in reviews for each in review.dated()),
                *(note.dated("line") for note in on_lines),
            ]
        )

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        commit = f"/commits/{quote(pull.head_commit, safe='')}"
        checks = []
        if self._reads_check_runs:
            try:
                checks = await self._check_runs(commit)
            except Forbidden:  # each refusal counts against the rate limit
                self._reads_check_runs = False
        if not self._reads_check_runs:
            checks = await self._jobs(pull.head_commit)
        statuses = await self._api.pages(wire.Status, f"{commit}/status", within="statuses")
        return checks + [status.value() for status in statuses if status.failed]

    async def log(self, job: int) -> str:
        log = logs.plain(await self._api.tail(f"/actions/jobs/{job}/logs"))
        before, mark, after = log.rpartition(_ERROR_MARK)  # what follows it is the clean-up
        return before + after.partition("\n")[0] if mark else log

    async def close(self) -> None:
        await self._api.close()

    async def _check_runs(self, commit: str) -> list[FailedCheck]:
        runs = await self._api.pages(_CheckRun, f"{commit}/check-runs", within="check_runs")
        return [
            FailedCheck(
                f"run {run.id}",
                run.name or "",
                run.html_url or "",
                "\n".join(filter(None, (run.output.title, run.output.summary))),
                job=run.id if run.app and run.app.slug == "github-actions" else None,
            )
            for run in runs
            if run.failed
        ]

    async def _jobs(self, commit: str) -> list[FailedCheck]:
        pages = self._api.pages
        runs = await pages(wire.Run, "/actions/runs", within="workflow_runs", head_sha=commit)
        return [
            FailedCheck(f"run {job.id}", job.name or "", job.html_url or "", job=job.id)
            for run in runs
            if run.failed or run.conclusion is None
            for job in await pages(wire.Run, f"/actions/runs/{run.id}/jobs", within="jobs")
            if job.failed
        ]
