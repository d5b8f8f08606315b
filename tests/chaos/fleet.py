"""The storm, with the work on two runners whose links, machines and server fail as well."""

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
from tests.chaos.jobs import SCRIPT
from tests.chaos.promises import breaches
from tests.chaos.storm import Storm
from tests.fakes.platforms import fake_chat
from tests.fleet.machine import Machine, free_port, need_nats
from tests.fleet.teams import invitation
from tests.team import Team, eventually

LEASE_SECONDS = 2
_RELEASE_SECONDS = 0.5  # from a decision on the bridge until its command has begun


async def run_fleet_storm(folder, faults, seed):
    """Returns a tally of what happened, and the breaches."""
    need_nats()
    port = free_port()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        machines = [await enter(Machine(name, folder / name, port)) for name in "ab"]
        team = await enter(Team(folder, await enter(fake_chat("telegram"))))
        team.config["fleet"] = {"listen": f"127.0.0.1:{port}", "lease_seconds": LEASE_SECONDS}
        storm = FleetStorm(team, faults, random.Random(seed), machines)
        await storm.run()
        team.file("started", "".join((m.project / "started").read_text() for m in machines))
        return storm.tally(), storm.breaches + storm.late_calls() + await breaches(team, storm.jobs)


class FleetStorm(Storm):
    weights = {  # noqa: RUF012 - it is only read
        "cut link": 20,
        "half-open link": 20,
        "half-open link, then cut": 15,
        "sleep": 15,
        "kill -9 of the runner": 8,
        "SIGTERM to the runner": 3,
        "kill -9 of the server": 12,
        "kill -9": 6,
        "SIGTERM": 1,
    }

    def __init__(self, team, faults, chance, machines):
        super().__init__(team, faults, chance)
        self._machines = machines
        self._sleeps = []  # when each began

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
                job = self.jobs[int(number)]
                person = f"{job.chat.name}:{job.user}"
                # A machine can fall asleep between releasing a call and starting it.
                asleep = any(0 < at - released[person] < _RELEASE_SECONDS for at in self._sleeps)
                if float(began) > ended.get(person, float("inf")) and not asleep:
                    found.append(f"Job {number} began on {machine.name} after its turn had ended.")
        return found

    async def start(self):
        team = self.team
        rules = team.settings["rules"]
        team.settings.clear()
        team.settings |= {"agent": "shell", "runners": ["a", "b"], "rules": rules}
        team.write_config()
        invited = [invitation(team.owner.home, machine.name) for machine in self._machines]
        await team.start()
        for machine, invite in zip(self._machines, invited, strict=True):
            for name in ("allowed.sh", "asks.sh"):
                (machine.project / name).write_text(f'echo "$1 $(date +%s.%N)" >> times{SCRIPT}')
            for name in ("started", "times"):
                (machine.project / name).touch()
            await join(invite, Home(None, machine.state))
        await asyncio.gather(*(machine.start() for machine in self._machines))

    async def finish(self):
        await super().finish()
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
                await self._restart_bridge(signal.SIGKILL if "9" in fault else signal.SIGTERM)

    async def _restart_bridge(self, number):
        family = psutil.Process(self.team.process.pid).children(recursive=True)
        await self.end_bridge(number)
        await self._none_left(lambda: [*filter(_is_alive, family)], "the bridge")
        await self.team.start()

    async def _outage(self, machine, seconds, cut=False):
        await asyncio.sleep(seconds)
        if seconds > LEASE_SECONDS:
            await self._none_left(machine.processes, "its runner's lease")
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
        await self._none_left(machine.processes, "its runner")

    async def _none_left(self, processes, owner):
        with suppress(TimeoutError):
            await eventually(lambda: not processes(), deadline=20)
        for process in processes():
            with suppress(psutil.NoSuchProcess):
                self.breaches.append(f"{process.cmdline()} outlived {owner}.")
                process.kill()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != "zombie"
    return False


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
