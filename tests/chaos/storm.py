"""Keep people asking and clicking on three platforms, and break things meanwhile."""

import asyncio
import random
import signal
from collections import Counter
from contextlib import suppress

import psutil

from tests.chaos.jobs import SCRIPT, Job
from tests.chaos.promises import breaches
from tests.fakes.platforms import fake_chat
from tests.team import Team, eventually

WEIGHTS = {
    "kill -9": 6,
    "kill -9, and again while starting": 1,
    "SIGTERM": 1,
    "SIGHUP": 2,
    "freeze": 5,
    "cut": 15,
    "duplicate": 25,
    "throttle": 15,
    "error": 15,
    "drop": 15,
}
_FAULTS_PER_JOB = 2
_MOST_OPEN_JOBS = 5
_PATIENCE_SECONDS = 120


async def run_storm(folder, faults, seed):
    """Returns a tally of what happened, and the breaches."""
    async with (
        fake_chat("telegram") as telegram,
        fake_chat("slack") as slack,
        fake_chat("dingtalk") as dingtalk,
        Team(folder, telegram, slack, dingtalk) as team,
    ):
        dingtalk.repeats_events = False
        storm = Storm(team, faults, random.Random(seed))
        await storm.run()
        return storm.tally(), storm.breaches + await breaches(team, storm.jobs)


class Storm:
    weights = WEIGHTS

    def __init__(self, team, faults, chance):
        self.team = team
        self.breaches = []
        self.faults = chance.choices(list(self.weights), self.weights.values(), k=faults)
        self.jobs = [
            Job(
                number,
                chance.choice(team.chats),
                chance.choice([None, None, "Approve", "Approve", "Deny"]),
                chance.choice([0, 0, 0.1, 0.4]),
            )
            for number in range(-(-faults // _FAULTS_PER_JOB))
        ]
        self.chance = chance
        self._open = []

    async def run(self):
        self._set_up()
        await self.start()
        clicking = asyncio.create_task(self._keep_clicking())
        try:
            for step, fault in enumerate(self.faults):
                job = self.jobs[step // _FAULTS_PER_JOB]
                if not job.sent:
                    await self._until_open_jobs_are(_MOST_OPEN_JOBS - 1)
                    await job.ask()
                    self._open.append(job)
                await asyncio.sleep(self.chance.uniform(0, 0.2))
                await self.inflict(fault, job.chat)
            await self._until_open_jobs_are(0)
        finally:
            clicking.cancel()
        await self.finish()

    async def start(self):
        await self.team.start()

    async def finish(self):
        await self.end_bridge(signal.SIGTERM)

    def tally(self):
        seen = Counter(f"faults: {fault}" for fault in self.faults)
        for job in self.jobs:
            seen[f"requests: {job.results[0] if job.results else 'never taken'}"] += 1
            seen["results posted more than once"] += len(job.results) > 1
            cards = [message for message in job.messages if message.first_buttons]
            if cards:
                seen["cards"] += 1
                seen["cards posted more than once"] += len(cards) > 1
                seen["cards whose last copy kept its buttons"] += bool(cards[-1].buttons)
        return seen

    def _set_up(self):
        team = self.team
        for name in ("allowed.sh", "asks.sh"):
            team.file(name, SCRIPT)
        team.file("started", "")
        team.settings["rules"] = [{"action": "allow", "command": "sh allowed.sh"}]
        team.config["approvals"]["timeout_seconds"] = 30
        team.config["limits"]["message_age_seconds"] = 3600
        for job in self.jobs:
            team.config["chats"][job.chat.name]["approvers"].append(job.user)

    async def inflict(self, fault, chat):
        team = self.team
        match fault:
            case "kill -9" | "SIGTERM":
                await self._restart(signal.SIGTERM if fault == "SIGTERM" else signal.SIGKILL)
            case "kill -9, and again while starting":
                await self.end_bridge(signal.SIGKILL)
                await team.launch()
                await asyncio.sleep(self.chance.uniform(0, 3))
                await self._restart(signal.SIGKILL)
            case "SIGHUP":
                team.process.send_signal(signal.SIGHUP)
            case "freeze":
                team.process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(self.chance.uniform(0, 0.5))
                team.process.send_signal(signal.SIGCONT)
            case "cut":
                await chat.cut()
            case "duplicate":
                await chat.redeliver()
            case _:
                chat.fail(fault)

    async def _restart(self, number):
        await self.end_bridge(number)
        self.team.settings["sandbox"] = self.chance.choice(["required", "off"])
        await self.team.start()

    async def end_bridge(self, number):
        team = self.team
        team.process.send_signal(number)
        status = await asyncio.wait_for(team.process.wait(), _PATIENCE_SECONDS)
        if status not in (0, -signal.SIGKILL):
            self.breaches.append(f"The bridge exited with {status}.")
        with suppress(TimeoutError):
            await eventually(lambda: not team.processes(), deadline=20)
        for process in team.processes():
            with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
                self.breaches.append(f"{process.cmdline()} outlived the bridge's {number.name}.")
                process.kill()

    async def _until_open_jobs_are(self, most):
        def few_enough():
            self._open = [job for job in self._open if not job.results]
            return sum(job.is_owed_a_result for job in self._open) <= most

        with suppress(TimeoutError):  # those with no result are named in the end
            await eventually(few_enough, _PATIENCE_SECONDS)

    async def _keep_clicking(self):
        while True:
            for job in list(self._open):
                await job.click()
            await asyncio.sleep(0.1)
