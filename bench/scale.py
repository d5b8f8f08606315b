"""imbridge under load, with the real Claude Code and a Telegram that enforces its quotas."""

import asyncio
import re
import statistics
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import click
import tomlkit

from bench import contenders
from bench.contenders import MEGABYTE, Running, running, throwaway_owner
from bench.servers import TimedTelegram
from imbridge.audit.anchor import Anchor, Head, write_anchor
from imbridge.audit.record import NO_HASH, records, seal
from tests.fakes import anthropic_mock
from tests.fakes.chat import Posted
from tests.fakes.telegram import FakeTelegram
from tests.owner import IMBRIDGE, Owner
from tests.team import run, say

PEOPLE = 20
TOOL_CALL_EVERY = 5  # requests; the call is one that needs no card
ANSWER = re.compile(r"(?:DONE )?answer-(\d+)\b")
PATIENCE = 1800  # seconds


class CountingTelegram(FakeTelegram):
    def __init__(self) -> None:
        super().__init__()
        self.people = [self.user(number) for number in range(PEOPLE)]
        self.answers: Counter[tuple[str, int]] = Counter()  # by room and request

    def settings(self) -> dict:
        return {**super().settings(), "senders": self.people}

    def keep(self, message: Posted) -> None:
        if found := ANSWER.match(message.text):
            self.answers[message.room, int(found[1])] += 1
        super().keep(message)


@dataclass(frozen=True)
class Burst:
    turns: int  # so far
    seconds: float
    messages: int
    cpu_seconds: float  # the bridge's own
    megabytes: float
    own_megabytes: float  # without the pages of files, which the kernel drops and reads again
    megabytes_in_all: float  # PSS, with the agents
    open_files: int


class Crowd:
    def __init__(self, owner: Owner, chat: CountingTelegram, bridge: Running) -> None:
        self._owner = owner
        self._chat = chat
        self._bridge = bridge
        self._asked: Counter[tuple[str, int]] = Counter()

    async def burst(self, count: int) -> Burst:
        """Everyone starts a new task, and then all the requests arrive at once."""
        chat, bridge = self._chat, self._bridge
        if self._asked:
            await self._start_afresh()
        await bridge.comes_to_rest()
        began, cpu, written = time.monotonic(), bridge.own_cpu_seconds(), self._writes()
        for number in range(len(self._asked), len(self._asked) + count):
            person, answer = chat.people[number % PEOPLE], f"answer-{number}"
            calls_tool = number // PEOPLE % TOOL_CALL_EVERY == TOOL_CALL_EVERY - 1
            self._asked[person, number] = 1
            await chat.direct(person, run(f"echo {answer}") if calls_tool else say(answer))
        await chat.until(lambda: len(chat.answers) >= len(self._asked), PATIENCE)
        seconds = time.monotonic() - began
        await bridge.comes_to_rest()
        self._check()
        memory = bridge.process.memory_info()
        return Burst(
            len(self._asked),
            seconds,
            self._writes() - written,
            bridge.own_cpu_seconds() - cpu,
            memory.rss / MEGABYTE,
            (memory.rss - memory.shared) / MEGABYTE,
            bridge.proportional_megabytes_with_children(),
            bridge.process.num_fds(),
        )

    async def _start_afresh(self) -> None:
        chat = self._chat
        posted = len(chat.posted)
        for person in chat.people:
            await chat.direct(person, "new")
        await chat.until(lambda: len(chat.posted) >= posted + PEOPLE)

    def _writes(self) -> int:
        return self._chat.calls["sendMessage"] + self._chat.calls["editMessageText"]

    def _check(self) -> None:
        chat = self._chat
        if wrong := (chat.answers - self._asked) + (self._asked - chat.answers):
            raise click.ClickException(f"Not answered exactly once: {list(wrong)[:10]}")
        if chat.violations:
            raise click.ClickException(f"Telegram's limits were broken: {chat.violations[:10]}")
        turns = sum(record.kind == "turn" for record in records(self._owner.home.audit_log))
        if turns != len(self._asked):
            raise click.ClickException(f"{len(self._asked)} requests had {turns} turns.")


@asynccontextmanager
async def crowd_around_a_bridge(owner: Owner) -> AsyncIterator[Crowd]:
    async with CountingTelegram() as chat, anthropic_mock.serve() as model_url:
        config = contenders.imbridge_config(owner, chat, model_url)
        config["limits"] = {"requests_per_minute": 10**6, "queued_requests": 10**6}
        owner.write(tomlkit.dumps(config))
        async with running(owner, (IMBRIDGE, "connect")) as bridge:
            await chat.until(lambda: chat.connections)
            yield Crowd(owner, chat, bridge)


async def send_bursts(owner: Owner, counts: tuple[int, ...]) -> None:
    click.echo(
        " requests   in all  seconds  messages  CPU ms/request   RSS MB  without files"
        "  PSS with agents  open files"
    )
    done = []
    async with crowd_around_a_bridge(owner) as crowd:
        for count in counts:
            done.append(burst := await crowd.burst(count))
            click.echo(
                f"{count:>9,}{burst.turns:>9,}{burst.seconds:>9.1f}{burst.messages:>10,}"
                f"{1000 * burst.cpu_seconds / count:>16.1f}{burst.megabytes:>9.1f}"
                f"{burst.own_megabytes:>15.1f}{burst.megabytes_in_all:>17.0f}{burst.open_files:>12}"
            )
    if len(late := done[len(done) // 2 :]) > 1:  # by then, caches have filled
        turns, megabytes = [b.turns for b in late], [b.own_megabytes for b in late]
        rise = 2000 * statistics.linear_regression(turns, megabytes).slope
        click.echo(f"From turn {turns[0]:,} on, without files: {rise:+.2f} MB in 2,000 turns")


async def start_up(owner: Owner) -> float:
    """Milliseconds to the first poll."""
    async with (
        TimedTelegram() as chat,
        anthropic_mock.serve() as model_url,
        running(owner, contenders.imbridge(owner, chat, model_url)) as bridge,
    ):
        return 1000 * (await chat.until(lambda: chat.first_poll) - bridge.started)


def compare_start_ups(owners: dict[str, Owner], rounds: int) -> None:
    samples: dict[str, list[float]] = {title: [] for title in owners}
    for _ in range(rounds + 1):
        for title, owner in owners.items():
            samples[title].append(asyncio.run(start_up(owner)))
    click.echo(f"start to first poll, median of {rounds} (range)")
    for title, (_, *times) in samples.items():
        spread = f"({min(times):.0f}-{max(times):.0f})"
        click.echo(f"  {title:<36}{statistics.median(times):6.0f} ms {spread}")


def write_audit_log(path: Path, count: int) -> None:
    """As `AuditLog` would, without opening and locking the file for each record."""
    fields = {"task": "k3x9", "person": "telegram:1001", "tool": "Bash", "input": "git status"}
    digest, now = NO_HASH, datetime.now(UTC)
    with path.open("wb") as log:
        for seq in range(1, count + 1):
            line, digest = seal(seq, now, "call", fields, digest)
            log.write(line)
        head = Head(count, digest, log.tell())
    write_anchor(path, Anchor(head, head), sync=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("counts", nargs=-1, required=True, type=click.IntRange(1))
def bursts(counts: tuple[int, ...]) -> None:
    """Send one bridge a burst of each size, from 20 people in direct messages.

    Fails unless each request has one turn and one answer, and no quota is broken.
    """
    with throwaway_owner() as owner, throwaway_owner() as newcomer:
        asyncio.run(send_bursts(owner, counts))
        size = owner.home.database.stat().st_size / MEGABYTE
        compare_start_ups({"no history": newcomer, f"this history, {size:.1f} MB": owner}, 5)


@main.command()
@click.option("--records", "count", default=10**6, type=click.IntRange(1), show_default=True)
def audit(count: int) -> None:
    """Start with a long audit log, and with none."""
    with throwaway_owner() as owner, throwaway_owner() as newcomer:
        owner.home.create()
        write_audit_log(owner.home.audit_log, count)
        size = owner.home.audit_log.stat().st_size / MEGABYTE
        compare_start_ups({"no records": newcomer, f"{count:,} records, {size:.0f} MB": owner}, 5)
        began = time.monotonic()
        if (verified := owner.run("audit", "verify")).returncode:
            raise click.ClickException(verified.stdout + verified.stderr)
        click.echo(f"imbridge audit verify: {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
