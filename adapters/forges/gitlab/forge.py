"""Merge requests over GitLab's REST API."""

import re
from urllib.parse import quote

from adapters.forges import logs
from adapters.forges.gitlab import wire
from adapters.forges.rest import Rest
from imbridge.ports.forge import Comment, FailedCheck, ForgeAddress, PullRequest, Repository

# GitLab carries out a line such as "/merge" or "/approve", with the token's rights.
_QUICK_ACTION = re.compile(r"^(?=[ \t]*/\w+(\s|$))[ \t]*", re.MULTILINE)
_SECTION = re.compile(r"section_(start|end):\d+:\S+\r")
_CLEAN_UP = re.compile(r"section_start:\d+:(upload_artifacts_on_failure|cleanup_file_variables)")


class GitLab:
    """Implements `Forge`."""

    def __init__(self, address: ForgeAddress) -> None:
        root = f"{address.site}/api/v4/projects/{quote(address.repository, safe='')}"
        self._api = Rest(root, {"Authorization": f"Bearer {address.token}"}, ("per_page", 100))

    async def repository(self) -> Repository:
        return (await self._api.get(wire.Project, "")).value()

    async def find(self, head_branch: str) -> PullRequest | None:
        listed = await self._api.pages(
            wire.MergeRequest, "/merge_requests", source_branch=head_branch, state="all"
        )
        own = (pull for pull in map(wire.MergeRequest.value, listed) if not pull.fork_ref)
        return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)

    async def open(
        self, head_branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        new = {
            "source_branch": head_branch,
            "target_branch": base_branch,
            "title": f"Draft: {title}" if draft else title,
            # GitLab drops each carriage return before it looks for actions.
            "description": _QUICK_ACTION.sub(r"\g<0>\\", body.replace("\r", "")),
        }
        return (await self._api.post(wire.MergeRequest, "/merge_requests", new)).value()

    async def get(self, number: int) -> PullRequest:
        return (await self._merge_request(number)).value()

    async def comments(self, number: int) -> list[Comment]:
        path = f"/merge_requests/{number}/notes"
        notes = await self._api.pages(wire.Note, path, order_by="created_at", sort="desc")
        return [comment for note in reversed(notes) if (comment := note.value())]

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        """By the head pipeline, which may run on a merge of the head commit, not on that itself."""
        request = await self._merge_request(pull.number)
        pipeline = request.head_pipeline
        if not pipeline or pipeline.status == "success":
            return []
        jobs = []
        if pipeline.project_id == request.target_project_id:  # not a fork's
            path = f"/pipelines/{pipeline.id}/jobs"
            jobs = await self._api.pages(wire.Job, path, scope="failed")
        checks = [
            FailedCheck(f"job {job.id}", job.name, job.web_url, job.failure_reason, job.id)
            for job in jobs
            if not job.allow_failure
        ]
        if pipeline.status == "failed" and not checks:  # a child pipeline, or an outside service
            summary = pipeline.yaml_errors or ""
            return [FailedCheck(f"pipeline {pipeline.id}", "pipeline", pipeline.web_url, summary)]
        return checks

    async def log(self, job: int) -> str:
        log = _CLEAN_UP.split(await self._api.tail(f"/jobs/{job}/trace"))[0]
        return logs.plain(_SECTION.sub("", log))

    async def close(self) -> None:
        await self._api.close()

    async def _merge_request(self, number: int) -> wire.MergeRequest:
        return await self._api.get(wire.MergeRequest, f"/merge_requests/{number}")
