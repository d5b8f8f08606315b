"""The storm with everything switched on: six chats, copies, a forge, the console and a runner."""

import asyncio
import random
import struct
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

from tests.chaos import promises, publishing
from tests.chaos.console import ConsoleJob
from tests.chaos.fleet import RUNNER_FAULTS, FleetStorm
from tests.chaos.jobs import RULES, SCRIPT, Job, result_in
from tests.chaos.publishing import PullJob
from tests.console.devices import Console
from tests.fakes.forge import hosted
from tests.fakes.platforms import PLATFORMS, fake_chat
from tests.fleet.machine import Machine, need_nats
from tests.held_port import held_port
from tests.small_disk import small_disk
from tests.team import Team

# Seven and six have no common factor, so each kind meets each platform in turn.
_KINDS = ("console", "pull request", "contained", "remote", "copy", "shop", "pull request")
_JUMPS = (-86_400, -900, -5, 5, 900, 3000, 86_400)  # seconds
_CATCH_UP_SECONDS = 2.5  # the bridge looks at its disk every two


async def run_storm(folder, faults, seed):
    """Returns a tally of what happened, and the breaches."""
    need_nats()
    async with AsyncExitStack() as stack:
        enter, port = stack.enter_async_context, stack.enter_context(held_port())
        chats = {name: fake_chat(name) for name in PLATFORMS}
        chats["dingtalk"].repeats_events = False
        chats["matrix"].rate_limits = False  # one event in five seconds, for all rooms together
        forge, *_ = await asyncio.gather(*map(enter, (hosted("gitea", folder), *chats.values())))
        machine = await enter(Machine("a", folder / "a", port))
        team = Team(folder, *chats.values())
        storm = WholeStorm(team, faults, random.Random(seed), [machine], port)
        stack.push_async_callback(storm.console.close)
        storm.console.settings["port"] = stack.enter_context(held_port())
        await storm.add_projects(forge)
        storm.invite()
        storm.disk = stack.enter_context(small_disk(team, megabytes=24 + faults // 10))
        storm.add_clock(folder / "clock")
        await enter(team)

        before, main = storm.owners_files(), (await forge.branches())["main"]
        await storm.start()
        await storm.run()
        found = storm.breaches + storm.console_errors() + storm.needless_failures()
        found += await promises.breaches(
            team, storm.jobs, storm.marks(), storm.answered_on_a_full_disk
        )
        found += await publishing.breaches(forge, storm.jobs, main)
        changed = {name for name, _ in before.items() ^ storm.owners_files().items()}
        found += [f"The owner's {name} has changed." for name in sorted(changed)]
        tally = storm.tally()
        tally["pull requests"] = len(await forge.pulls())
        return tally, found


class WholeStorm(FleetStorm):
    """A full disk and a wrong clock last for some seconds, during which other faults come."""

    weights = {  # noqa: RUF012 - it is only read
        "kill -9": 60,
        "kill -9, and again while starting": 10,
        "SIGTERM": 10,
        "SIGHUP": 20,
        "freeze": 50,
        "cut": 130,
        "duplicate": 170,
        "throttle": 120,
        "error": 120,
        "drop": 150,
        "full disk": 25,
        "full disk, and its reserve": 10,
        "clock jump": 40,
        **RUNNER_FAULTS,
    }

    def __init__(self, team, faults, chance, machines, port):
        self.console = Console(team)
        super().__init__(team, faults, chance, machines, port)
        self.disk = None
        self._clock = None
        self._in_place = {}
        self._full = []  # from when until when
        self._full_since = None
        self._lasting = {}  # the task that ends each

    def new_job(self, number):
        kind, chats = _KINDS[number % len(_KINDS)], self.team.chats
        chat, (button, seconds) = chats[number % len(chats)], self.any_command()
        if kind == "console":  # on Telegram, a button's token is what the console's form sends
            return ConsoleJob(number, chats[0], "copy", "Approve", seconds, console=self.console)
        if kind == "pull request":
            return PullJob(number, chat, self.chance.choice(["copy", "contained"]), None, seconds)
        return Job(number, chat, kind, button, seconds)

    async def add_projects(self, forge):
        """`shop` is worked on in place. The other two are one repository, with unfinished work."""
        team, folder = self.team, self.team.owner.account / "in-place"
        folder.mkdir()
        for each in (team.project, folder):
            for name in ("allowed.sh", "asks.sh"):
                (each / name).write_text(SCRIPT)
            (each / "started").touch()
        await forge.publish(team.with_git().project)
        team.file("README.md", "Unfinished.\n")
        team.file("private.txt", "Private.\n")
        shared = team.settings | {"rules": RULES, "forge": forge.settings(poll_seconds=30)}
        self._in_place = {"path": str(folder), "agent": "shell", "workspace": "in-place"}
        self._in_place["rules"] = RULES
        team.config["projects"] |= {
            "shop": self._in_place,
            "copy": shared,
            "contained": shared | {"level": "contained"},
        }

    def add_clock(self, file):
        self._clock = file
        file.write_bytes(struct.pack("d", 0))
        self.team.prefix += [sys.executable, "-P", Path(__file__).with_name("skewed.py"), file]

    def marks(self):
        copies = self.team.tasks_folder.glob("*/workspace/started")
        return [*super().marks(), Path(self._in_place["path"], "started"), *copies]

    def owners_files(self):
        """The bridge may add objects to the repository, and branches of its own."""
        project, git = self.team.project, self.team.project / ".git"
        files = [each for each in project.rglob("*") if git not in each.parents]
        files += [git / name for name in ("HEAD", "index", "config")]
        files += [each for each in Path(self._in_place["path"]).iterdir() if each.name != "started"]
        found = {str(each): each.read_bytes() for each in files if each.is_file()}
        return found | {"branch": self.team.git("rev-parse", "main")}

    def console_errors(self):
        visitors = [job for job in self.jobs if isinstance(job, ConsoleJob)]
        return [f"The console failed {job.person}." for job in visitors if 500 in job.statuses]

    def needless_failures(self):
        def has_cause(job, reply):
            return any(start < reply.at and job.asked_at < end for start, end in self._full)

        return [
            f"Job {job.number} of {job.person} failed with room on the disk: {reply.text}"
            for job in self.jobs
            for reply in job.replies
            if result_in(reply) == "disk full" and not has_cause(job, reply)
        ]

    def answered_on_a_full_disk(self, job):
        answers = (each for each in job.replies if result_in(each) not in (None, "interrupted"))
        return any(start < each.at < end for each in answers for start, end in self._full)

    def tally(self):
        seen = super().tally()
        seen["votes in the console"] = sum(getattr(job, "voted", False) for job in self.jobs)
        seen["requests also reported as interrupted"] = sum(
            "interrupted" in job.results and len(set(job.results)) > 1 for job in self.jobs
        )
        return seen

    async def start_again(self):
        self._in_place["sandbox"] = self.chance.choice(["required", "required", "off"])
        await super().start_again()

    async def inflict(self, fault, chat):
        match fault:
            case "full disk":
                self._fill(self.disk.fill)
                self._end_later("disk", self._free)
            case "full disk, and its reserve":
                # No restart falls into this, since docs/reliability.md promises nothing of one.
                await self._ended("disk")
                self._fill(self.disk.fill_the_reserve_too)
                await asyncio.sleep(self.chance.uniform(0.2, 1))
                self._free()
                await asyncio.sleep(_CATCH_UP_SECONDS)
            case "clock jump":
                self._set_clock(self.chance.choice(_JUMPS))
                self._end_later("clock", lambda: self._set_clock(0))
            case _:
                await super().inflict(fault, chat)

    async def calm(self):
        await super().calm()
        await asyncio.gather(*self._lasting.values())

    def _fill(self, fill):
        self._full_since = self._full_since or time.monotonic()
        fill()

    def _free(self):
        self.disk.free()
        self._full.append((self._full_since, time.monotonic() + _CATCH_UP_SECONDS))
        self._full_since = None

    def _end_later(self, name, end):
        async def later(seconds):
            await asyncio.sleep(seconds)
            end()

        if earlier := self._lasting.get(name):
            earlier.cancel()
        self._lasting[name] = asyncio.create_task(later(self.chance.uniform(0.5, 4)))

    async def _ended(self, name):
        if ending := self._lasting.get(name):
            await ending

    def _set_clock(self, ahead):
        with self._clock.open("r+b") as file:
            file.write(struct.pack("d", ahead))
