from contextlib import closing
from dataclasses import dataclass

import pytest

from imbridge.store import Store
from tests.conversation import reply_to
from tests.fakes.forge import HostedRepository, hosted
from tests.inprocess.team import InProcessTeam
from tests.team import eventually, say, task_of

BRANCH = "fix/cart"


@dataclass
class Shop:
    """A team whose project is on a forge."""

    team: InProcessTeam
    host: HostedRepository
    task: str = ""
    thread: object = None  # the first answer, to which people reply
    branch = BRANCH

    @property
    def pull_requests(self):
        return self.team._bridge.pull_requests

    async def start_task(self, text=""):
        """Its branch is pushed too, as the publish card would have it."""
        await self.team.start()
        self.thread = await reply_to(self.team, self.team.sender, f"{text} {say('Done')}", "Done")
        self.task = task_of(self.thread)
        await self.host.push_as_colleague(BRANCH, {"cart.py": "one\ntwo\n"})

    async def open(self, title="Fix the cart", body=""):
        with closing(Store(self.team.owner.home)) as store:
            ((request, _),) = store.inbox.conversation(self.task, 1)
        return await self.pull_requests.open(
            request, self.host.remote_url, BRANCH, "main", title, body
        )

    async def with_pull_request(self):
        await self.start_task()
        await self.open()
        await self.team.hears("is open")

    async def push(self, text):
        commit = await self.host.push_as_colleague(BRANCH, {"cart.py": text})
        self.pull_requests.pushed(self.task, commit)

    async def polled(self):
        """Wait until a whole round has begun and ended. Only a stand-in counts its requests."""
        requests = self.host.requests
        requests.clear()
        await eventually(lambda: any(requests.count(each) > 2 for each in requests))
        await self.team.settle()

    def told(self, text):
        return sum(text in message.text for message in self.team.chat.posted)


@pytest.fixture
async def shop(request, team, tmp_path):
    async with hosted(getattr(request, "param", "github"), tmp_path) as host:
        await host.publish(team.with_git().project)
        team.settings["forge"] = host.settings(poll_seconds=0.3 if host.kind == "gitea" else 0.05)
        yield Shop(team, host)
        await team.stop()
