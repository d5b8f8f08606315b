"""Keep people asking and clicking, and break the bridge and its chats meanwhile."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.chaos.cards import LeftCards
from tests.team import eventually, is_unbuilt_sandbox

_FAULTS_PER_JOB = 2
_MOST_OPEN_JOBS = 5
_SPARE_JOBS = 3  # the first may still meet the effects of the last fault
_PATIENCE_SECONDS = 120


class Storm:
    """A subclass has the `weights` of its faults, and the methods `new_job` and `plain_job`."""

    weights: dict[str, int]

    def __init__(self, team, faults, chance):
        self.team = team
        self.chance = chance
        self.breaches = []
        # Each kind comes once for sure, so that a short run has them all.
        more = chance.choices([*self.weights], self.weights.values(), k=faults)
        self.faults = [*self.weights, *more][:faults]
        chance.shuffle(self.faults)
        self.jobs = [self.new_job(number) for number in range(-(-faults // _FAULTS_PER_JOB))]
        self._spare_jobs = [self.plain_job(len(self.jobs) + n) for n in range(_SPARE_JOBS)]
        self._cards = LeftCards(team.chats)
        self._open = []
        team.config["approvals"]["timeout_seconds"] = 30
        team.config["limits"]["message_age_seconds"] = 3600
        for job in self.jobs + self._spare_jobs:
            team.config["chats"][job.chat.name]["approvers"].append(job.user)

    def new_job(self, number):
        raise NotImplementedError

    def plain_job(self, number):
        """One that finishes unless a fault hits it."""
        raise NotImplementedError

    def any_command(self):
        """A job's button, and how long its command takes."""
        button = self.chance.choice([None, None, "Approve", "Approve", "Deny"])
        return button, self.chance.choice([0, 0, 0.1, 0.4])

    async def run(self):
        """The bridge has been started. It has ended when this returns."""
        async with asyncio.TaskGroup() as group:
            tending = group.create_task(self._keep_tending())
            for step, fault in enumerate(self.faults):
                job = self.jobs[step // _FAULTS_PER_JOB]
                if not job.sent:
                    await self._until_open_jobs_are(_MOST_OPEN_JOBS - 1)
                    await self._ask(job)
                await asyncio.sleep(self.chance.uniform(0, 0.2))
                await self.inflict(fault, job.chat)
            await self.calm()
            await self._until_open_jobs_are(0)
            await self._ask_until_one_has_finished()
            tending.cancel()
        self.breaches += await self._cards.breaches(self.jobs)
        await self.end_bridge(signal.SIGTERM)

    async def calm(self):
        for chat in self.team.chats:
            chat.mend()

    def tally(self):
        seen = Counter(f"faults: {fault}" for fault in self.faults)
        for job in self.jobs:
            seen[f"requests: {job.results[0] if job.results else 'never taken'}"] += 1
            seen[f"requests by kind: {job.kind}"] += 1
            seen[f"requests by platform: {job.chat.name}"] += 1
            seen[f"results posted more than once: {job.chat.name}"] += len(job.results) > 1
            seen["cards"] += len(job.cards)
        seen["cards that kept their buttons until a click"] = self._cards.clicked
        return seen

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

    async def start_again(self):
        await self.team.start()

    async def _restart(self, number):
        await self.end_bridge(number)
        await self.start_again()

    async def end_bridge(self, number):
        team = self.team
        family = psutil.Process(team.process.pid).children(recursive=True)
        team.process.send_signal(number)
        status = await asyncio.wait_for(team.process.wait(), _PATIENCE_SECONDS)
        self._cards.note_end_of_bridge()
        if status not in (0, -signal.SIGKILL):
            self.breaches.append(f"The bridge exited with {status}.")
        await self.none_left(
            lambda: {*team.processes(), *filter(_is_alive, family)}, f"the bridge's {number.name}"
        )

    async def none_left(self, processes, owner):
        with suppress(TimeoutError):
            await eventually(lambda: not processes(), deadline=20)
        for process in processes():
            with suppress(psutil.NoSuchProcess):  # it has ended since it was listed
                self.breaches.append(f"{process.cmdline()} outlived {owner}.")
                process.kill()

    async def _ask(self, job):
        job.asked_at = time.monotonic()
        await job.ask()
        self._open.append(job)

    async def _ask_until_one_has_finished(self):
        """The seed does not set the timing, so in a short run a fault can hit every job."""
        for spare in self._spare_jobs:
            if any("finished" in job.results for job in self.jobs):
                return
            self.jobs.append(spare)
            await self._ask(spare)
            await self._until_open_jobs_are(0)

    async def _until_open_jobs_are(self, most):
        def few_enough():
            self._open = [job for job in self._open if not job.is_done]
            return sum(job.is_owed_a_result for job in self._open) <= most

        try:
            await eventually(few_enough, _PATIENCE_SECONDS)
        except TimeoutError:  # they are named in the end, and must not hold up every later job
            self._open = []

    async def _keep_tending(self):
        while True:
            for job in list(self._open):
                await job.tend()
            await asyncio.sleep(0.1)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return (
            process.is_running()
            and process.status() != "zombie"
            and not is_unbuilt_sandbox(process)
        )
    return False
