"""What a runner adds to a card and to a click, and how one bridge bears many runners."""

import asyncio
import logging
import statistics
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import click
import psutil
import tomlkit

from bench.cards import PATIENCE, BusyTelegram
from bench.contenders import (
    MEGABYTE,
    Running,
    imbridge_config,
    offer_scripted_agent,
    running,
    throwaway_owner,
)
from bench.servers import TimedModel, TimedTelegram
from bench.speed import CARD, CLICK, Conversation
from imbridge.audit import records
from imbridge.cli.logs import configure_logging
from imbridge.control.client import NotRunning, order
from imbridge.fleet.worker.joining import join
from tests.fleet.teams import RUNNER, invitation, split
from tests.owner import IMBRIDGE, Owner
from tests.team import run, say
from tests.tools import free_port

TARGET_MS, TARGET_MEGABYTES = 25, 60
_IDLE_SECONDS = 30
_STARTING_AT_ONCE = 4


def line(title: str, value: float, unit: str, digits: int = 0) -> None:
    click.echo(f"  {title:<52}{value:8.{digits}f} {unit}")


async def until_online(bridge: Owner, count: int) -> None:
    while True:
        try:
            machines = (await asyncio.to_thread(order, bridge.home, "status"))["machines"]
        except NotRunning:
            machines = []
        if sum(each["state"] == "online" for each in machines) >= count:
            return
        await asyncio.sleep(0.1)


async def join_runner(bridge: Owner, runner: Owner, name: str) -> None:
    invited = invitation(bridge.home, name, (RUNNER,))
    await asyncio.to_thread(order, bridge.home, "runners")
    await join(invited, runner.home)


@asynccontextmanager
async def with_claude(remote: bool) -> AsyncIterator[tuple[Conversation, Running]]:
    """Gives the process that runs the agent. A runner's link is encrypted."""
    async with AsyncExitStack() as stack:
        enter, owner = stack.enter_async_context, stack.enter_context(throwaway_owner())
        chat, model = await enter(TimedTelegram()), await enter(TimedModel().serving())
        config, bridge = imbridge_config(owner, chat, model.url) | {"limits": {}}, owner
        if remote:
            bridge = stack.enter_context(throwaway_owner())
            config, runners_own = split(config, free_port(), lease_seconds=30)
            config["fleet"]["url"] = f"tls://{config['fleet']['listen']}"
            owner.write(tomlkit.dumps(runners_own))
        bridge.write(tomlkit.dumps(config))
        process = await enter(running(bridge, (IMBRIDGE, "connect")))
        await chat.until(lambda: chat.first_poll)
        if remote:
            await until_online(bridge, 0)
            await join_runner(bridge, owner, "laptop")
            process = await enter(running(owner, (IMBRIDGE, "runner", "start")))
            await until_online(bridge, 1)
        await process.comes_to_rest()
        yield Conversation(chat, model, process), process


async def measure_delays(rounds: int, cards: int) -> bool:
    samples = {(remote, row): [] for remote in (False, True) for row in (CARD, CLICK)}
    idle, used = [], []
    for remote in (False, True) * rounds:
        async with with_claude(remote) as (conversation, process):
            idle += [process.megabytes()] * remote
            for number in range(cards + 1):  # the first one starts the task
                await conversation.approve("Approve", number)
                for row in (CARD, CLICK):
                    samples[remote, row] += [conversation.figures[row]] * bool(number)
            used += [process.megabytes()] * remote
    click.echo(f"Claude Code, {rounds * cards} cards each way; median (quartiles)")
    added = []
    for row in (CARD, CLICK):
        here, there = (statistics.quantiles(samples[remote, row]) for remote in (False, True))
        added.append(there[1] - here[1])
        cells = "".join("{1:6.0f} ({0:.0f}-{2:.0f})".format(*each) for each in (here, there))
        click.echo(f"  {row.title:<30} local, remote:{cells} ms, added {added[-1]:.0f}")
    line("RSS of an idle runner", max(idle), "MB")
    line("the same, after its turns", max(used), "MB")
    return max(added) <= TARGET_MS and max(idle) < TARGET_MEGABYTES


class Hub:
    """The bridge and its server, as the operating system sees them."""

    def __init__(self, bridge: Running) -> None:
        self._bridge = bridge

    @property
    def server(self) -> psutil.Process:
        return next(each for each in self._bridge.family() if each.name() == "nats-server")

    def megabytes(self) -> list[float]:
        return [p.memory_info().rss / MEGABYTE for p in (self._bridge.process, self.server)]

    def cpu_seconds(self) -> list[float]:
        return [sum(p.cpu_times()[:2]) for p in (self._bridge.process, self.server)]


def since(
    now: Callable[[], list[float]], before: list[float], title: str, unit: str, factor: float
) -> None:
    for name, value, earlier in zip(("bridge", "server"), now(), before, strict=True):
        line(f"{title}: {name}", factor * (value - earlier), unit, 2)


async def start_runners(stack: AsyncExitStack, bridge: Owner, count: int) -> None:
    project = {"agent": "scripted", "workspace": "in-place", "sandbox": "off"}
    for number in range(count):
        runner = stack.enter_context(throwaway_owner())
        offer_scripted_agent(runner)
        projects = {"shop": project | {"path": str(runner.project)}}
        limits = {"parallel_tasks": 1, "spare_agents": 0}
        runner.write(tomlkit.dumps({"projects": projects, "limits": limits}))
        began = time.perf_counter()
        await join_runner(bridge, runner, f"runner-{number}")
        if number in (0, count - 1):
            line(f"inviting and joining runner {number + 1}", time.perf_counter() - began, "s", 2)
        await stack.enter_async_context(running(runner, (IMBRIDGE, "runner", "start")))
        await until_online(bridge, number + 1 - _STARTING_AT_ONCE)
    await until_online(bridge, count)


async def one_turn_each(chat: BusyTelegram, people: list[str]) -> None:
    """All at once. Each runner has one slot, which its turn holds until all have one."""
    cards = len(chat.cards) + len(people)
    answers = sum("Finished." in message.text for message in chat.posted) + len(people)
    for person in people:
        await chat.direct(person, f"WAIT{{3}} {run('true')} {say('Finished.')}")
    await chat.until(lambda: len(chat.cards) >= cards, PATIENCE)
    for card in chat.cards[-len(people) :]:
        await chat.click(card.room, card, "Approve")
        await asyncio.sleep(0.05)
    await chat.until(lambda: sum("Finished." in m.text for m in chat.posted) >= answers, PATIENCE)


async def measure_many(count: int) -> bool:
    click.echo(f"One bridge, {count} runners with scripted agents")
    async with AsyncExitStack() as stack:
        enter, owner = stack.enter_async_context, stack.enter_context(throwaway_owner())
        chat = await enter(BusyTelegram(10 * count))
        rules = [{"action": "ask", "command": ["true"]}]
        config = {
            "chats": {"telegram": chat.settings() | {"approvers": chat.people}},
            "projects": {"shop": {"runners": RUNNER, "agent": "scripted", "rules": rules}},
            "fleet": {"listen": (listen := f"127.0.0.1:{free_port()}"), "url": f"tls://{listen}"},
            "limits": {"waiting_turns": 2 * count},
        }
        owner.write(tomlkit.dumps(config))
        hub = Hub(await enter(running(owner, (IMBRIDGE, "connect"))))
        await chat.until(lambda: chat.connections)
        await asyncio.sleep(1)
        empty = hub.megabytes()
        await start_runners(stack, owner, count)
        since(hub.megabytes, empty, "memory for each runner", "MB", 1 / count)
        before = hub.cpu_seconds()
        await asyncio.sleep(_IDLE_SECONDS)
        since(hub.cpu_seconds, before, "idle CPU for each", "ms/s", 1000 / count / _IDLE_SECONDS)
        before = hub.cpu_seconds()
        for _ in range(3):
            await one_turn_each(chat, chat.people)
        since(hub.cpu_seconds, before, "CPU for a turn with a card", "ms", 1000 / 3 / count)
        line("click acknowledged, 99th percentile", 1000 * _p99(chat.delays), "ms")
        hub.server.kill()
        began = time.perf_counter()
        await one_turn_each(chat, chat.people)
        line("a turn each, right after kill -9 of the server", time.perf_counter() - began, "s")
        turns = [r for r in records(owner.home.audit_log) if r.kind == "turn"]
    used = {turn.fields["machine"] for turn in turns if turn.fields["outcome"] == "answered"}
    line("runners that worked", len(used), f"of {count}")
    return len(used) == count and all(turn.fields["outcome"] == "answered" for turn in turns)


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]


@click.command(help=__doc__)
@click.option("--rounds", default=3, type=click.IntRange(0), show_default=True)
@click.option("--cards", default=8, type=click.IntRange(2), show_default=True)
@click.option("--runners", default=100, type=click.IntRange(0), show_default=True)
def main(rounds: int, cards: int, runners: int) -> None:
    configure_logging(str, json=False, level=logging.ERROR)
    met = [asyncio.run(measure_delays(rounds, cards))] if rounds else []
    met += [asyncio.run(measure_many(runners))] if runners else []
    if not all(met):
        raise click.ClickException("A target was missed.")


if __name__ == "__main__":
    main()
