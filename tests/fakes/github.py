"""A stand-in for GitHub Enterprise Server's REST API, written from its documentation."""

import time

from aiohttp import web

from tests.fakes.served_forge import BOT, ServedForge

_DOCS = "https://docs.github.com/rest"
_REVIEWS = {"approve": "APPROVED", "reject": "CHANGES_REQUESTED", "draft": "PENDING"}


def _error(status, message, *errors, headers=None):
    body = {"message": message, "documentation_url": _DOCS, "status": str(status)}
    body |= {"errors": [{"resource": "PullRequest", **each} for each in errors]} if errors else {}
    return web.json_response(body, status=status, headers=headers)


class FakeGitHub(ServedForge):
    kind, repository = "github", "acme/shop"
    api_prefix, ref_prefix, usual_page = "/api/v3/", "refs/pull", 30
    fine_grained = False  # such a token cannot read check runs

    def routes(self):
        root = f"{self.api_prefix}repos/{self.repository}"
        return [
            web.get(root, self._repository),
            web.get(f"{root}/pulls", self._list),
            web.post(f"{root}/pulls", self._create),
            web.get(f"{root}/pulls/{{number}}", self._get),
            web.get(f"{root}/issues/{{number}}/comments", self._notes("comment")),
            web.get(f"{root}/pulls/{{number}}/comments", self._notes("line")),
            web.get(f"{root}/pulls/{{number}}/reviews", self._notes(*_REVIEWS)),
            web.get(f"{root}/commits/{{commit}}/check-runs", self._check_runs),
            web.get(f"{root}/commits/{{commit}}/status", self._statuses),
            web.get(f"{root}/actions/runs", self._runs),
            web.get(f"{root}/actions/runs/{{job}}/jobs", self._jobs),
            web.get(f"{root}/actions/jobs/{{job}}/logs", self._log),
        ]

    def link(self, number):
        return f"{self.url}/{self.repository}/pull/{number}"

    def protected_message(self):
        return "error: GH006: Protected branch update failed for $ref."

    def refusal(self, request):
        if request.headers.get("Authorization") not in (
            f"Bearer {self.token}",
            f"token {self.token}",
        ):
            return _error(401, "Bad credentials")
        if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            return _error(400, "Bad Request")
        if self.limited_for:
            reset = int(time.time() + self.limited_for)
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
            return _error(403, "API rate limit exceeded for user ID 1.", headers=headers)
        reads_checks = request.path.endswith("/check-runs")
        if (self.read_only and request.method != "GET") or (self.fine_grained and reads_checks):
            return _error(403, "Resource not accessible by personal access token")
        return None

    def log_of(self, job):
        lines = [
            "##[group]Run tests",
            *job.log.splitlines(),
            "##[error]Process completed with exit code 1.",
            *["Post job cleanup."] * 60,
        ]
        return "\ufeff" + "".join(f"2026-01-05T10:00:00.1234567Z {line}\n" for line in lines)

    async def _repository(self, request):
        rights = {"admin": False, "push": not self.read_only, "pull": True}
        return self.json(request, {"id": 1, "default_branch": "main", "permissions": rights})

    async def _list(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        pulls = [self._shown(record) for record in reversed(self.records)]
        pulls = [pull for pull in pulls if state in ("all", pull["state"])]
        if ":" in head:  # without its owner, it is ignored
            pulls = [pull for pull in pulls if pull["head"]["label"] == head]
        return self.page(request, pulls)

    async def _create(self, request):
        new, branches = await request.json(), await self.branches()
        title, body, head, base = new["title"], new.get("body", ""), new["head"], new["base"]
        for name in ("head", "base"):
            if new[name] not in branches:
                return _error(422, "Validation Failed", {"field": name, "code": "invalid"})
        if (same := self.open_from(head)) and same.base == base:
            fault = f"A pull request already exists for acme:{head}."
        elif not await self.read("rev-list", f"{base}..{head}"):
            fault = f"No commits between {base} and {head}"
        elif len(title) > 256 or len(body) > 65536:
            fault = "title or body is too long"
        else:
            record = await self.add(title, body, head, base, BOT, new.get("draft", False))
            return web.json_response(self._shown(record), status=201)
        return _error(422, "Validation Failed", {"code": "custom", "message": fault})

    async def _get(self, request):
        record = self.record(request)
        state = "dirty" if record.conflicts else "clean"
        return self.json(request, self._shown(record) | {"mergeable_state": state})

    def _shown(self, record):
        owner, repository = (record.author, 2) if record.fork else ("acme", 1)
        return {
            "id": 9000 + record.number,
            "number": record.number,
            "html_url": self.link(record.number),
            "state": "open" if record.state == "open" else "closed",
            "merged_at": "2026-01-05T10:00:00Z" if record.state == "merged" else None,
            "title": record.title,
            "body": record.body or None,
            "draft": record.draft,
            "user": {"login": record.author},
            "head": {
                "label": f"{owner}:{record.head}",
                "ref": record.head,
                "sha": record.commit,
                "repo": {"id": repository},
            },
            "base": {"ref": record.base, "sha": record.base_commit, "repo": {"id": 1}},
        }

    def _notes(self, *kinds):
        def shown(note):
            common = {"id": note.id, "user": {"login": note.author}, "body": note.text}
            if note.kind in _REVIEWS:
                submitted = {} if note.kind == "draft" else {"submitted_at": note.at}
                return common | {"state": _REVIEWS[note.kind]} | submitted
            place = {"path": note.path, "line": note.line} if note.path else {}
            return common | {"created_at": note.at} | place

        async def listing(request):
            notes = self.record(request).notes
            return self.page(request, [shown(note) for note in notes if note.kind in kinds])

        return listing

    def _run(self, job):
        link = f"{self.url}/{self.repository}/actions/runs/{job.id}/job/{job.id}"
        return {"id": job.id, "name": job.name, "conclusion": "failure", "html_url": link}

    async def _check_runs(self, request):
        extra = {"app": {"slug": "github-actions"}, "output": {"title": None, "summary": None}}
        latest = {job.name: job for job in self.jobs if job.commit == request.match_info["commit"]}
        runs = [self._run(job) | extra for job in latest.values()]
        passed = {"id": 1, "name": "lint", "conclusion": "success", "html_url": None} | extra
        return self.page(request, [passed, *runs], "check_runs")

    async def _statuses(self, request):
        waiting = {"id": 1, "context": "deploy", "state": "pending", "description": None}
        return self.page(request, [waiting], "statuses")

    async def _runs(self, request):
        runs = [self._run(job) for job in self.jobs if job.commit == request.query["head_sha"]]
        return self.page(request, runs, "workflow_runs")

    async def _jobs(self, request):
        return self.page(request, [self._run(self.job(request))], "jobs")

    async def _log(self, request):
        location = f"{self.elsewhere}/logs?job={self.job(request).id}&sig=a%2Fb"
        return web.Response(status=302, headers={"Location": location})
