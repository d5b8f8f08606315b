"""A repository of its own for each test, on the real Gitea."""

import asyncio
import secrets
from itertools import count

import aiohttp

from tests.fakes.chat import DEADLINE
from tests.fakes.forge import REVIEWER, HostedRepository, Pull
from tests.fakes.gitea_server import OWNER, gitea

_PAGE = 50  # the most that Gitea gives


class GiteaRepository(HostedRepository):
    kind = "gitea"

    async def __aenter__(self):
        server = self._server = await asyncio.to_thread(gitea)
        name = f"shop-{secrets.token_hex(4)}"
        self.url, self.token, self.repository = server.url, server.tokens[OWNER], f"{OWNER}/{name}"
        self.bare = server.folder / f"repositories/{self.repository}.git"
        self._root = f"/repos/{self.repository}"
        self._http = aiohttp.ClientSession(
            headers={"Authorization": f"token {server.tokens[REVIEWER]}"}
        )
        await self.call("POST", f"/admin/users/{OWNER}/repos", name=name, private=True)
        return self

    async def __aexit__(self, *error):
        await self._http.close()

    async def call(self, method, path, *, not_yet=(), **body):
        """As the reviewer. Gitea does much in the background, and refuses until that is done."""
        async with asyncio.timeout(2 * DEADLINE):
            while True:
                url = f"{self.url}/api/v1{path}"
                async with self._http.request(method, url, json=body or None) as response:
                    if response.status not in not_yet:
                        assert response.ok, (response.status, await response.text())
                        return await response.json(content_type=None)
                await asyncio.sleep(0.1)

    async def publish(self, checkout):
        await super().publish(checkout)
        while (await self.call("GET", self._root))["empty"]:
            await asyncio.sleep(0.1)

    async def pulls(self):
        listed, path = [], f"{self._root}/pulls?state=all&sort=oldest&limit={_PAGE}"
        for page in count(1):
            listed += await self.call("GET", f"{path}&page={page}")
            if len(listed) < page * _PAGE:
                break
        return [await self._pull(each) for each in listed]

    async def open_as_colleague(self, branch, title, body="", *, fork=False):
        head = branch
        if fork:
            forked = await self.call("POST", f"{self._root}/forks", name=secrets.token_hex(4))
            await self.call("DELETE", f"{self._root}/branches/{branch}")
            head = f"{forked['owner']['login']}:{branch}"
        new = {"head": head, "base": "main", "title": title, "body": body}
        return await self._pull(await self.call("POST", f"{self._root}/pulls", **new))

    async def comment(self, number, text):
        await self.call("POST", f"{self._root}/issues/{number}/comments", body=text)

    async def review(self, number, text="", *, approve=False, lines=()):
        await self.call(
            "POST",
            f"{self._root}/pulls/{number}/reviews",
            event="APPROVED" if approve else "REQUEST_CHANGES",
            body=text,
            comments=[{"path": path, "new_position": n, "body": said} for path, n, said in lines],
        )

    async def fail_check(self, number, name, log):
        """As an outside service reports it, with the log's end as the description."""
        commit = (await self.call("GET", f"{self._root}/pulls/{number}"))["head"]["sha"]
        status = {"context": name, "description": log[-255:], "target_url": "https://ci.example/1"}
        await self.call("POST", f"{self._root}/statuses/{commit}", state="failure", **status)

    async def merge(self, number):
        path = f"{self._root}/pulls/{number}/merge"
        await self.call("POST", path, not_yet=(405, 409), Do="merge")

    async def close(self, number):
        await self.call("PATCH", f"{self._root}/pulls/{number}", state="closed")

    async def protect(self, branch):
        await self.call("POST", f"{self._root}/branch_protections", rule_name=branch)

    async def _pull(self, pull):
        return Pull(
            *(pull["number"], pull["html_url"], "merged" if pull["merged"] else pull["state"]),
            *(pull["title"], pull["body"], pull["head"]["label"], pull["base"]["ref"]),
            pull["draft"],
            *await self.changes(pull["merge_base"], pull["head"]["sha"]),
        )
