"""Time and memory at the usual size and at ten times that, each on a bridge of its own."""

import asyncio
import statistics
from collections.abc import Awaitable, Callable, Sequence

import click

from bench import contenders, speed
from bench.contenders import store_tasks, throwaway_owner
from bench.scale import crowd_around_a_bridge
from bench.servers import TimedTelegram
from bench.workspace import source_file
from tests.owner import Owner

FACTOR = 10

Figures = dict[str, float]


async def conversation(prepare: Callable[[Owner, TimedTelegram], None]) -> Figures:
    """The speed benchmark's, in a copy at `contained`."""

    def set_up(owner: Owner, chat: TimedTelegram, model_url: str) -> Sequence[str]:
        prepare(owner, chat)
        return contenders.imbridge_contained(owner, chat, model_url)

    figures = await speed.measure(speed.Contender(set_up))
    return {f"{row.title}, {row.unit}": figures[row] for row in speed.ROWS}


async def with_files(count: int) -> Figures:
    def prepare(owner: Owner, chat: TimedTelegram) -> None:
        for number in range(count):
            file = source_file(owner.project, number)
            file.parent.mkdir(exist_ok=True)
            file.write_text(f"value = {number}\n" * 60)
        # Git reads a file every time if it is as new as the index.
        owner.sh("sleep 1; git add -A; git -c gc.auto=0 commit -qm Generate; git gc -q; sync")

    return await conversation(prepare)


async def with_tasks(count: int) -> Figures:
    return await conversation(lambda owner, chat: store_tasks(owner, chat, count))


async def with_requests(count: int) -> Figures:
    """Telegram's quotas set the time until all are answered, so this takes the bridge's own."""
    with throwaway_owner() as owner:
        async with crowd_around_a_bridge(owner) as crowd:
            burst = await crowd.burst(count)
    return {"the bridge's CPU, ms": 1000 * burst.cpu_seconds, "its RSS, MB": burst.megabytes}


KINDS: dict[str, tuple[int, Callable[[int], Awaitable[Figures]]]] = {  # with the usual size
    "files": (5000, with_files),
    "tasks": (1000, with_tasks),
    "requests": (200, with_requests),
}


def compare(kind: str, rounds: int, share: float) -> bool:
    """Whether nothing grew faster than the work."""
    usual, measure = KINDS[kind]
    sizes = (size := max(1, round(usual * share)), size * FACTOR)
    samples = [[asyncio.run(measure(size)) for size in sizes] for _ in range(rounds)]
    click.echo(f"{f'{kind}, median of {rounds}':<42}{sizes[0]:>9,}{sizes[1]:>9,}    ratio")
    ratios = []
    for title in samples[0][0]:
        small, large = (statistics.median(pair[n][title] for pair in samples) for n in (0, 1))
        ratios.append(large / small)
        click.echo(f"  {title:<40}{small:9.0f}{large:9.0f}{ratios[-1]:9.1f}")
    return max(ratios) <= FACTOR


@click.command(help=__doc__)
@click.argument("kinds", nargs=-1, type=click.Choice(list(KINDS)))
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
@click.option("--share", default=1.0, type=click.FloatRange(0), help="Of each size, for a trial.")
def main(kinds: tuple[str, ...], rounds: int, share: float) -> None:
    if missed := [kind for kind in kinds or KINDS if not compare(kind, rounds, share)]:
        raise click.ClickException(f"Something grew faster than the {' and the '.join(missed)}.")


if __name__ == "__main__":
    main()
