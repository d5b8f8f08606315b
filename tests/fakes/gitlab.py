"""A stand-in for GitLab's REST API, written from its documentation."""

import re

from aiohttp import web

from tests.fakes.served_forge import BOT, ServedForge

_SYSTEM_NOTES = {"approve": "approved this merge request", "reject": "requested changes"}


def _error(status, message):
    return web.json_response({"message": message}, status=status)


class FakeGitLab(ServedForge):
    kind, repository = "gitlab", "acme/web/shop"
    api_prefix, ref_prefix, usual_page = "/api/v4/", "refs/merge-requests", 20

    def routes(self):
        root = f"{self.api_prefix}projects/{{project}}"
        return [
            web.get(root, self._project),
            web.get(f"{root}/merge_requests", self._list),
            web.post(f"{root}/merge_requests", self._create),
            web.get(f"{root}/merge_requests/{{number}}", self._get),
            web.get(f"{root}/merge_requests/{{number}}/notes", self._notes),
            web.get(f"{root}/pipelines/{{job}}/jobs", self._jobs),
            web.get(f"{root}/jobs/{{job}}/trace", self._trace),
        ]

    def link(self, number):
        return f"{self.url}/{self.repository}/-/merge_requests/{number}"

    def protected_message(self):
        return "GitLab: You are not allowed to push code to protected branches on this project."

    def refusal(self, request):
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.token not in (bearer, request.headers.get("PRIVATE-TOKEN")):
            return _error(401, "401 Unauthorized")
        if self.limited_for:
            headers = {"Retry-After": str(self.limited_for), "RateLimit-Remaining": "0"}
            return web.Response(status=429, text="Retry later\n", headers=headers)
        if request.match_info.get("project") != self.repository:
            return _error(404, "404 Project Not Found")
        if self.read_only and request.method != "GET":
            lack = "The request requires higher privileges than provided by the access token."
            body = {"error": "insufficient_scope", "error_description": lack, "scope": "api"}
            return web.json_response(body, status=403)
        return None

    async def review(self, number, text="", **details):
        """A review's summary is a note of its own."""
        await super().review(number, **details)
        if text:
            self.note(number, text)

    async def _project(self, request):
        role = {"access_level": 20 if self.read_only else 30}
        rights = {"project_access": role, "group_access": None}
        return self.json(request, {"id": 1, "default_branch": "main", "permissions": rights})

    async def _list(self, request):
        pulls = [self._shown(record) for record in reversed(self.records)]
        for key in ("state", "source_branch"):
            if (wanted := request.query.get(key, "all")) != "all":
                pulls = [pull for pull in pulls if pull[key] == wanted]
        return self.page(request, pulls)

    async def _create(self, request):
        new, branches = await request.json(), await self.branches()
        title, head, base = new["title"], new["source_branch"], new["target_branch"]
        for name in ("source_branch", "target_branch"):
            if new[name] not in branches:
                return _error(400, {name: ["does not exist"]})
        if (same := self.open_from(head)) and same.base == base:
            fault = "Another open merge request already exists for this source branch"
            return _error(409, [f"{fault}: !{same.number}"])
        if len(title) > 255:
            return _error(400, {"title": ["is too long (maximum is 255 characters)"]})
        body = new.get("description", "").replace("\r", "")
        record = await self.add(title, body, head, base, BOT, title.startswith("Draft:"))
        if re.search(r"^/merge\s*$", body, re.MULTILINE | re.IGNORECASE):  # a quick action
            await self.merge(record.number)
        return web.json_response(self._shown(record), status=201)

    async def _get(self, request):
        record = self.record(request)
        first = next((job for job in self.jobs if job.commit == record.commit), None)
        pipeline = first and {
            "id": first.id,
            "project_id": 1,
            "sha": record.commit,
            "status": "failed",
            "web_url": f"{self.url}/{self.repository}/-/pipelines/{first.id}",
        }
        return self.json(request, self._shown(record) | {"head_pipeline": pipeline})

    def _shown(self, record):
        return {
            "id": 9000 + record.number,
            "iid": record.number,
            "web_url": self.link(record.number),
            "state": "opened" if record.state == "open" else record.state,
            "title": record.title,
            "description": record.body or None,
            "author": {"username": record.author},
            "source_branch": record.head,
            "target_branch": record.base,
            "source_project_id": 2 if record.fork else 1,
            "target_project_id": 1,
            "sha": record.commit,
            "has_conflicts": record.conflicts,
        }

    async def _notes(self, request):
        def shown(note):
            position = {"new_path": note.path, "new_line": note.line, "old_line": None}
            return {
                "id": note.id,
                "body": _SYSTEM_NOTES.get(note.kind, note.text),
                "author": {"username": note.author},
                "created_at": note.at,
                "system": note.kind in _SYSTEM_NOTES,
                "internal": note.kind == "draft",
            } | ({"position": position} if note.path else {})

        pushed = {"id": 1, "body": "added 1 commit", "author": {"username": BOT}, "system": True}
        notes = [pushed, *map(shown, self.record(request).notes)]
        return self.page(request, notes if request.query.get("sort") == "asc" else notes[::-1])

    async def _jobs(self, request):
        latest = {job.name: job for job in self.jobs if job.commit == self.job(request).commit}
        jobs = [
            {
                "id": job.id,
                "name": job.name,
                "status": "failed",
                "allow_failure": False,
                "failure_reason": "script_failure",
                "web_url": f"{self.url}/{self.repository}/-/jobs/{job.id}",
            }
            for job in latest.values()
        ]
        jobs.append({"id": 1, "name": "audit", "status": "failed", "allow_failure": True})
        jobs.append({"id": 2, "name": "lint", "status": "success", "allow_failure": False})
        scope = request.query.get("scope") or request.query.get("scope[]")
        return self.page(request, [job for job in jobs if scope in (None, job["status"])])

    async def _trace(self, request):
        def section(name, text):
            return f"section_start:1:{name}\r\x1b[0K{text}\nsection_end:2:{name}\r\x1b[0K"

        script = section("step_script", f"\x1b[32;1m$ make test\x1b[0;m\n{self.job(request).log}")
        clean_up = section("cleanup_file_variables", "Cleaning up project directory")
        return web.Response(text=f"{script}{clean_up}\x1b[31;1mERROR: Job failed: exit code 1\n")
