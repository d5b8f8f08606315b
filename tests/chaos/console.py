"""People who work from the console."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from imbridge.control.client import order
from tests.chaos.jobs import Job
from tests.console.devices import Console, Device

_SCREENS = ("/", "/tasks", "/health", "/audit", "/spending")
_MOST_VISITS = 15


@dataclass
class ConsoleJob(Job):
    """The task is started there, and its card decided there if the console allows that."""

    console: Console | None = None
    device: Device | None = None
    refusal: str | None = None
    voted: bool = False
    statuses: list[int] = field(default_factory=list)

    @property
    def kind(self):
        return "console"

    @property
    def results(self):
        return [self.refusal] if self.refusal else super().results

    @property
    def replies(self):
        """Signing in may be refused as well, which is no result of the command."""
        replies = super().replies
        echoes = (at for at, each in enumerate(replies) if "from the console" in each.text)
        return replies[next(echoes, len(replies)) :]

    async def ask(self):
        home = self.console.team.owner.home
        link = (await asyncio.to_thread(order, home, "console", person=self.person))["link"]
        self.sent = await self.chat.direct(self.user, "whoami")
        reply = self._noted(await self.console.use(link))
        if reply.status == 200:
            self.device = Device(self.console, re.search(r'"token": "(.*)"', reply.body)[1])
            if line := re.search(r"confirm \w{6}", self._noted(await self.device.get("/")).text):
                await self.chat.direct(self.user, line[0])
            form = {"where": f"{self.chat.name}:{self.sent.room} {self.project}", "key": "1"}
            reply = self._noted(await self.device.post("/new", text=self.command, **form))
        if reply.status == 200:  # again, as a browser does that had no reply
            self._noted(await self.device.post("/new", text=self.command, **form))
        else:
            self.refusal = "refused by the console"

    async def tend(self):
        await super().tend()
        with suppress(aiohttp.ClientError):  # the bridge is down
            if self.device and len(self.statuses) < _MOST_VISITS:
                self._noted(await self.device.get(_SCREENS[len(self.statuses) % len(_SCREENS)]))

    async def decide(self, card):
        with suppress(aiohttp.ClientError):
            vote = await self.device.post("/vote", token=card.first_buttons[self.button])
            if self._noted(vote).status == 200:
                self.voted = True
                return
        await super().decide(card)

    def _noted(self, reply):
        self.statuses.append(reply.status)
        return reply
