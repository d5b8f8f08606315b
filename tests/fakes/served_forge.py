"""What the GitHub and GitLab stand-ins share: a real repository, its pull requests, and faults."""

import asyncio
import hashlib
import itertools
import json
import secrets
import subprocess
from abc import abstractmethod
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import BasicAuth, web

from tests.fakes.forge import REVIEWER, HostedRepository, Pull

BOT = "bot"


@dataclass
class Record:
    number: int
    title: str
    body: str
    head: str
    base: str
    author: str
    draft: bool = False
    fork: bool = False
    state: str = "open"
    commit: str = ""
    base_commit: str = ""
    conflicts: bool = False
    notes: list = field(default_factory=list)


@dataclass
class Note:
    id: int
    at: str
    text: str
    kind: str = "comment"  # or "approve", "reject", "line"
    path: str = ""
    line: int = 0
    author: str = REVIEWER


@dataclass
class Job:
    id: int
    commit: str
    name: str
    log: str


class ServedForge(HostedRepository):
    api_prefix = ref_prefix = usual_page = None

    def __init__(self, folder):
        super().__init__(folder)
        self.token = secrets.token_hex(20)
        self.bare = self.folder / "shop.git"
        self.records, self.jobs = [], []
        self.requests = []  # (method, path, status), of the API alone
        self.tokens_elsewhere = []  # the Authorization header of each request to the other host
        self.limited_for = 0  # if set, every request meets a rate limit of so many seconds
        self.read_only = False
        self.moved_to = None  # an address to which every request is redirected
        self.down = False
        self._faults = deque()
        self._ids = itertools.count(1000)

    @abstractmethod
    def routes(self): ...

    @abstractmethod
    def link(self, number): ...

    @abstractmethod
    def refusal(self, request):
        """The answer to a request that has a bad token, lacks a right or meets the rate limit."""

    @abstractmethod
    def protected_message(self): ...

    async def __aenter__(self):
        await self.read("init", "-q", "--bare", "-b", "main")
        app = web.Application(client_max_size=64 * 2**20, middlewares=[self._guard])
        app.add_routes(self.routes())
        app.router.add_route("*", f"/{self.repository}.git/{{rest:.*}}", self._serve_git)
        other = web.Application()
        other.router.add_route("*", "/{rest:.*}", self._serve_elsewhere)
        self._runners = []
        self.url, self.elsewhere = await self._serve(app), await self._serve(other)
        return self

    async def __aexit__(self, *error):
        for runner in self._runners:
            await runner.cleanup()

    def fail_next_write(self, fault):
        """ "lost": it is carried out, and the connection is cut. "error": a 502 comes instead.
        "hang": it is carried out, and never answered."""
        self._faults.append(fault)

    async def pulls(self):
        await self.refresh()
        return [await self._pull(record) for record in self.records]

    async def open_as_colleague(self, branch, title, body="", *, fork=False):
        record = await self.add(title, body, branch, "main", REVIEWER)
        if fork:
            record.fork = True
            await self.read("branch", "-D", branch)
        return await self._pull(record)

    async def comment(self, number, text):
        self.note(number, text)

    async def review(self, number, text="", *, approve=False, lines=()):
        self.note(number, text, "approve" if approve else "reject")
        for path, line, said in lines:
            self.note(number, said, "line", path, line)

    async def fail_check(self, number, name, log):
        await self.refresh()
        self.jobs.append(Job(next(self._ids), self.records[number - 1].commit, name, log))

    async def merge(self, number):
        await self.refresh()
        record = self.records[number - 1]
        tree = await self.read("merge-tree", "--write-tree", record.base, record.commit)
        parents = ("-p", record.base, "-p", record.commit)
        commit = await self.read("commit-tree", *parents, "-m", f"Merge {record.head}", tree)
        record.state = "merged"
        await self.read("update-ref", f"refs/heads/{record.base}", commit)

    async def close(self, number):
        self.records[number - 1].state = "closed"

    async def protect(self, branch):
        hook = self.bare / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        refuse = f'refs/heads/{branch}) echo "{self.protected_message()}"; exit 1'
        hook.write_text(f"#!/bin/sh\nwhile read _ _ ref; do case $ref in {refuse};; esac; done\n")
        hook.chmod(0o755)

    def note(self, number, *details):
        key = next(self._ids)
        at = datetime.fromtimestamp(1_700_000_000 + key, UTC).strftime("%FT%TZ")
        self.records[number - 1].notes.append(Note(key, at, *details))

    async def add(self, *details):
        self.records.append(record := Record(len(self.records) + 1, *details))
        await self.refresh()
        return record

    def open_from(self, head):
        own = (r for r in self.records if r.head == head and not r.fork)
        return next((record for record in own if record.state == "open"), None)

    async def refresh(self):
        """Open pull requests follow their branches."""
        branches = await self.branches()
        for record in self.records:
            if record.state == "open" and not record.fork and record.head in branches:
                record.base_commit = branches[record.base]
                if record.commit != branches[record.head]:
                    ref = f"{self.ref_prefix}/{record.number}/head"
                    await self.read("update-ref", ref, branches[record.head])
                    record.commit = branches[record.head]

    def record(self, request):
        if not 0 < (number := int(request.match_info["number"])) <= len(self.records):
            raise web.HTTPNotFound()
        return self.records[number - 1]

    def job(self, request):
        return next(job for job in self.jobs if job.id == int(request.match_info["job"]))

    def json(self, request, value, headers=None):
        body = json.dumps(value)
        etag = f'W/"{hashlib.sha256(body.encode()).hexdigest()[:32]}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
        return web.json_response(text=body, headers={"ETag": etag, **(headers or {})})

    def page(self, request, items, within=None):
        size = min(int(request.query.get("per_page", self.usual_page)), 100)
        page = int(request.query.get("page", 1))
        part = items[(page - 1) * size : page * size]
        link = {"Link": f'<{request.url.update_query(page=page + 1)}>; rel="next"'}
        value = {"total_count": len(items), within: part} if within else part
        return self.json(request, value, link if len(items) > page * size else None)

    async def _pull(self, record):
        return Pull(
            *(record.number, self.link(record.number), record.state, record.title, record.body),
            *(record.head, record.base, record.draft),
            *await self.changes(record.base_commit, record.commit),
        )

    async def _serve(self, app):
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        self._runners.append(runner)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    @web.middleware
    async def _guard(self, request, handler):
        if self.moved_to:
            raise web.HTTPTemporaryRedirect(self.moved_to + request.raw_path)
        if not request.path.startswith(self.api_prefix):
            return await handler(request)
        fault = self._faults.popleft() if self._faults and request.method != "GET" else None
        if self.down or fault == "error":
            response = web.Response(status=502, text="<html>Bad Gateway</html>")
        elif (response := self.refusal(request)) is None:
            try:
                response = await handler(request)
            except web.HTTPNotFound:
                response = web.json_response({"message": "404 Not Found"}, status=404)
        self.requests.append((request.method, request.path, response.status))
        if fault == "lost":
            request.transport.abort()
        elif fault == "hang":
            await asyncio.Event().wait()
        return response

    async def _serve_elsewhere(self, request):
        """Another host, such as the one that keeps GitHub's logs."""
        self.tokens_elsewhere.append(request.headers.get("Authorization"))
        if "job" not in request.query:
            raise web.HTTPNotFound()
        job = next(job for job in self.jobs if job.id == int(request.query["job"]))
        return web.Response(text=self.log_of(job))

    async def _serve_git(self, request):
        header = request.headers.get("Authorization")
        if not header or BasicAuth.decode(header).password != self.token:
            text = "Invalid username or token.\n"
            return web.Response(status=401, text=text, headers={"WWW-Authenticate": "Basic"})
        pushing = "git-receive-pack" in request.path_qs
        if pushing and self.read_only:
            return web.Response(status=403, text="Write access to repository not granted.\n")
        content = await request.read()
        env = {
            "PATH": "/usr/bin:/bin",
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": f"/{self.bare.name}/{request.match_info['rest']}",
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
            "CONTENT_LENGTH": str(len(content)),
            "REMOTE_USER": BOT,
        }
        done = await asyncio.to_thread(
            subprocess.run, ["git", "http-backend"], env=env, input=content, capture_output=True
        )
        if pushing:
            await self.refresh()
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(
            status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body
        )
