"""The storm, with work on runners whose links, machines and server fail as well."""

import asyncio
import os
import random
import signal
import time
from contextlib import AsyncExitStack, suppress
from datetime import datetime

import psutil

from imbridge.common.paths import Home
from imbridge.fleet.worker.joining import join
from tests.chaos.jobs import RULES, SCRIPT, Job
from tests.chaos.promises import breaches
from tests.chaos.storm import Storm
from tests.fakes.platforms import fake_chat
from tests.fleet.machine import Machine, need_nats
from tests.fleet.teams import invitation
from tests.held_port import held_port
from tests.team import Team

RUNNER_FAULTS = {
    "cut link": 20,
    "half-open link": 20,
    "half-open link, then cut": 15,
    "sleep": 15,
    "kill -9 of the runner": 8,
    "SIGTERM to the runner": 3,
    "kill -9 of the server": 12,
}
LEASE_SECONDS = 2
_RELEASE_SECONDS = 0.5  # from a decision on the bridge until its command has begun


async def run_fleet_storm(folder, faults, seed):
    """Returns a tally of what happened, and the breaches."""
    need_nats()
    async with AsyncExitStack() as stack:
        enter, port = stack.enter_async_context, stack.enter_context(held_port())
        machines = [await enter(Machine(name, folder / name, port)) for name in "ab"]
        team = await enter(Team(folder, await enter(fake_chat("telegram"))))
        team.config["projects"].clear()
        storm = FleetStorm(team, faults, random.Random(seed), machines, port)
        storm.invite()
        await storm.start()
        await storm.run()
        found = storm.breaches + storm.late_calls()
        return storm.tally(), found + await breaches(team, storm.jobs, storm.marks())


class FleetStorm(Storm):
    """The project `remote` is on each of the machines."""

    weights = RUNNER_FAULTS | {"kill -9": 6, "SIGTERM": 1}

    def __init__(self, team, faults, chance, machines, port):
        super().__init__(team, faults, chance)
        self._machines = machines
        self._invitations = []
        self._sleeps = []  # when each began
        names = [machine.name for machine in machines]
        team.config["fleet"] = {"listen": f"127.0.0.1:{port}", "lease_seconds": LEASE_SECONDS}
        team.config["projects"]["remote"] = {"agent": "shell", "runners": names, "rules": RULES}
        for machine in machines:
            machine.config["projects"] = {"remote": machine.settings}
            for name in ("allowed.sh", "asks.sh"):
                (machine.project / name).write_text(f'echo "$1 $(date +%s.%N)" >> times{SCRIPT}')
            for name in ("started", "times"):
                (machine.project / name).touch()

    def new_job(self, number):
        return Job(number, self.team.chat, "remote", *self.any_command())

    def plain_job(self, number):
        return Job(number, self.team.chat, "remote", None, 0)

    def marks(self):
        return [machine.project / "started" for machine in self._machines]

    def late_calls(self):
        """No command begins once its turn has been reported as over."""

        def moment(record):
            return datetime.fromisoformat(record["time"]).timestamp()

        ended = {turn["person"]: moment(turn) for turn in self.team.audit("turn")}
        people = {call["call"]: call["person"] for call in self.team.audit("call")}
        released = {call["person"]: moment(call) for call in self.team.audit("call")}
        released |= {people[each["call"]]: moment(each) for each in self.team.audit("decision")}
        found = []
        for machine in self._machines:
            for number, began in map(
                str.split, (machine.project / "times").read_text().splitlines()
            ):
                person = self.jobs[int(number)].person
                # A machine can fall asleep between releasing a call and starting it.
                asleep = any(0 < at - released[person] < _RELEASE_SECONDS for at in self._sleeps)
                if float(began) > ended.get(person, float("inf")) and not asleep:
                    found.append(f"Job {number} began on {machine.name} after its turn had ended.")
        return found

    def invite(self):
        self.team.write_config()
        self._invitations = [invitation(self.team.owner.home, m.name) for m in self._machines]

    async def start(self):
        await self.team.start()
        for machine, invite in zip(self._machines, self._invitations, strict=True):
            await join(invite, Home(None, machine.state))
        await asyncio.gather(*(machine.start() for machine in self._machines))

    async def run(self):
        await super().run()
        for machine in self._machines:
            await self._end_runner(machine, signal.SIGTERM)
            if "Traceback" in machine.log:
                self.breaches.append(f"The log of {machine.name} has a traceback.")

    async def inflict(self, fault, chat):
        machine = self.chance.choice(self._machines)
        is_long = self.chance.random() < 0.25
        seconds = LEASE_SECONDS * (1.6 if is_long else self.chance.uniform(0, 0.3))
        match fault:
            case "cut link":
                await machine.wire.cut()
                await self._outage(machine, seconds)
            case "half-open link" | "half-open link, then cut":
                machine.wire.stall(*self.chance.choice([["up"], ["down"], ["up", "down"]]))
                await self._outage(machine, seconds, cut="cut" in fault)
            case "sleep":
                await self._sleep(machine, seconds)
            case "kill -9 of the runner" | "SIGTERM to the runner":
                await self._end_runner(machine, signal.SIGKILL if "9" in fault else signal.SIGTERM)
                machine.settings["sandbox"] = self.chance.choice(["required", "off"])
                await machine.start()
            case "kill -9 of the server":
                for process in psutil.Process(self.team.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        if process.name() == "nats-server":
                            process.kill()
            case _:
                await super().inflict(fault, chat)

    async def _outage(self, machine, seconds, cut=False):
        await asyncio.sleep(seconds)
        if seconds > LEASE_SECONDS:
            await self.none_left(machine.processes, "its runner's lease")
        if cut:
            await machine.wire.cut()
        machine.wire.heal()

    async def _sleep(self, machine, seconds):
        self._sleeps.append(time.time())
        os.kill(machine.process.pid, signal.SIGSTOP)
        stopped = machine.processes()
        _send(stopped, signal.SIGSTOP)
        await asyncio.sleep(seconds)
        _send(stopped, signal.SIGCONT)
        os.kill(machine.process.pid, signal.SIGCONT)

    async def _end_runner(self, machine, number):
        if (status := await machine.end(number)) not in (0, -signal.SIGKILL):
            self.breaches.append(f"Runner {machine.name} exited with {status}.")
        await self.none_left(machine.processes, "its runner")


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
