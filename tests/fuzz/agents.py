"""Play a turn's messages to an agent's adapter, and check all that it hands to the core."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from pydantic import TypeAdapter

from imbridge.ports.agent import Finished, Folders, Launch, Prompt
from imbridge.ports.calls import Decision, Fetch, Run
from imbridge.ports.phrase import Problem

NOWHERE = Path("/nonexistent")
_adapter = cache(TypeAdapter)


class Process:
    """Answers the bridge's first request with `output`, and then ends."""

    stderr_tail = ""

    def __init__(self, output):
        self.stdin, self.stdout = self, asyncio.StreamReader()
        self._output = output
        self._playing = None

    def write(self, line):
        self._playing = self._playing or asyncio.create_task(self._play(self._output))

    async def _play(self, data):
        try:
            for line in data.splitlines():
                self.stdout.feed_data(line + b"\n")
                for _ in range(12):  # the adapter gets to answer a request before the next line
                    await asyncio.sleep(0)
        finally:
            self.stdout.feed_eof()

    def is_closing(self):
        return False

    async def wait(self):
        return 1

    async def stop(self):
        await self._playing


class Host:
    """Denies a fetch, leaves the card for a command that holds "wait" open, and allows the rest."""

    def __init__(self):
        self.given = []
        self.open_cards = 0

    async def decide(self, call):
        self.given.append(call)
        if isinstance(call.action, Run) and "wait" in str(call.action.command):
            self.open_cards += 1
            try:
                await asyncio.Future()
            finally:
                self.open_cards -= 1
        return Decision(not isinstance(call.action, Fetch), "No.")

    async def ask(self, question):
        self.given.append(question)
        return "An answer."

    async def review_plan(self, plan):
        self.given.append(Prompt(plan))
        return Decision(False)


def play(start, output):
    """`start(process, launch)` opens the session. Returns what the core was given."""
    return asyncio.run(_play(start, output))


async def _play(start, output):
    faults, host = [], Host()
    asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
    launch = Launch(Folders(NOWHERE, NOWHERE, NOWHERE), SimpleNamespace(sandboxed=False), host)
    async with asyncio.timeout(5):  # the agent's output has ended, so the turn must too
        session = start(Process(output), launch)
        try:
            with suppress(Problem):
                async for event in session.turn(Prompt("Go.")):
                    host.given.append(event)
        finally:
            await session.close()
    assert (faults, host.open_cards) == ([], 0)
    for value in host.given:
        # The core relies on the types that the port states.
        _adapter(type(value)).dump_python(value, warnings="error")
        if isinstance(value, Finished):
            amounts = value.usage.tokens, value.usage.cost_usd or 0
            assert all(0 <= amount < 2**63 for amount in amounts)
    return host.given
