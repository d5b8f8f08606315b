"""The console as a program sees it, over plain HTTP."""

import html
import re
from dataclasses import dataclass

import aiohttp

from tests.tools import free_port


@dataclass
class Reply:
    status: int
    body: str
    headers: dict

    @property
    def text(self):
        """What a person would read."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.body)).split())

    def token(self, label):
        """Of the first card's button."""
        return re.search(rf'name="token" value="([^"]*)"[^>]*>{label}<', self.body)[1]


class Device:
    def __init__(self, console, token=None):
        self.console = console
        self.token = token

    @property
    def headers(self):
        signed_in = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return {"Origin": self.console.url, **signed_in}

    async def request(self, method, path, headers=None, **options):
        headers = {name: v for name, v in {**self.headers, **(headers or {})}.items() if v}
        url = self.console.url + path
        async with self.console.http.request(method, url, headers=headers, **options) as response:
            return Reply(response.status, await response.text(), response.headers)

    async def get(self, path, **query):
        return await self.request("GET", f"/ui{path}", params=query)

    async def post(self, path, **form):
        return await self.request("POST", f"/ui{path}", data=form)

    async def reads(self, path, **query):
        reply = await self.get(path, **query)
        assert reply.status == 200, reply.text
        return reply.text

    async def votes(self, label, text=""):
        return await self.post("/vote", token=(await self.get("/")).token(label), text=text)

    async def stream(self, **query):
        url = f"{self.console.url}/ui/stream"
        return await self.console.http.get(url, params=query, headers=self.headers)

    async def id(self):
        return re.search(r"/devices/(\w+)/revoke", (await self.get("/more")).body)[1]

    async def confirmation(self):
        return re.search(r"confirm \w{6}", await self.reads("/"))[0]


class Console:
    def __init__(self, team):
        self.team = team
        self.settings = team.config["console"] = {"port": free_port()}
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        self.stranger = Device(self)

    @property
    def url(self):
        return f"http://localhost:{self.settings['port']}"

    async def close(self):
        await self.http.close()

    async def link(self, user):
        return (await self.team.control("console", person=f"{user.chat.name}:{user.id}"))["link"]

    async def use(self, link):
        return await self.stranger.post("/sign-in", code=link.partition("#")[2])

    async def sign_in(self, user, *, confirmed=False):
        reply = await self.use(await self.link(user))
        device = Device(self, re.search(r'"token": "(.*)"', reply.body)[1])
        if confirmed:
            await self.confirm(user, await device.confirmation())
        return device

    async def confirm(self, user, line):
        await user.writes(line)
        await self.team.hears("can now decide cards")
