"""imbridge beside untether and a bare relay, all with the real Claude Code on loopback."""

import asyncio
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import click

from bench import contenders
from bench.contenders import Running, running, throwaway_owner
from bench.servers import TimedModel, TimedTelegram
from tests.owner import Owner
from tests.team import run, say


@dataclass(frozen=True)
class Row:
    title: str
    unit: str = "ms"


START = Row("start to first poll")
IDLE = Row("idle RSS of the bridge", "MB")
NEW_TASK = Row("mention to model request, new task")
FOLLOW_UP = Row("the same, follow-up")
ANSWER = Row("last token to answer posted")
CARD = Row("tool request to card posted")
CLICK = Row("click to tool running")
COMPARED = (START, IDLE, NEW_TASK, FOLLOW_UP, ANSWER, CARD, CLICK)
IDLE_IN_ALL = Row("idle RSS with child processes", "MB")
IDLE_SHARE = Row("idle PSS with child processes", "MB")
USED = Row("RSS of the bridge after the turns", "MB")
USED_SHARE = Row("PSS with child processes after them", "MB")
ROWS = (*COMPARED, IDLE_IN_ALL, IDLE_SHARE, USED, USED_SHARE)

TARGETS = {  # as ratios to untether, in the order of COMPARED
    "in-place": (0.25, 0.55, 0.19, 0.85, 0.06, 0.10, 0.65),
    "contained": (0.28, 0.55, 0.23, 0.85, 0.15, 0.10, 0.75),
}

_NEAR_THE_FLOOR = 2  # ms
_SPARE_SECONDS = 600
_FOLLOW_UPS = 5  # one alone varies by more than the contenders differ

Figures = dict[Row, float]


@dataclass(frozen=True)
class Contender:
    set_up: Callable[[Owner, TimedTelegram, str], Sequence[str]]
    approve: str = "Approve"  # its button
    spare: bool = True  # whether it starts an agent in advance


CONTENDERS = {
    "in-place": Contender(contenders.imbridge),
    "contained": Contender(contenders.imbridge_contained),
    "untether": Contender(contenders.untether, "✅ Approve", spare=False),
    "floor": Contender(contenders.floor),
    "worktree": Contender(contenders.imbridge_worktree),
    "no-spare": Contender(contenders.imbridge_without_spare, spare=False),
}
_USUAL = ("in-place", "contained", "untether", "floor")


class Conversation:
    """A new task, follow-ups, and a command that needs approval."""

    def __init__(self, chat: TimedTelegram, model: TimedModel, bridge: Running) -> None:
        self._chat = chat
        self._model = model
        self._bridge = bridge
        self.figures: Figures = {}

    async def hold(self, approve: str, *, spare: bool = False) -> None:
        chat, bridge, figures = self._chat, self._bridge, self.figures
        self._note(START, bridge.started, await chat.until(lambda: chat.first_poll))
        async with asyncio.timeout(_SPARE_SECONDS):  # while a large copy is written, all seems idle
            while spare and not bridge.has_claude():
                await bridge.comes_to_rest()
        await bridge.comes_to_rest()
        figures[IDLE], figures[IDLE_IN_ALL] = bridge.megabytes(), bridge.megabytes_with_children()
        figures[IDLE_SHARE] = bridge.proportional_megabytes_with_children()
        self._note(ANSWER, *await self._ask(NEW_TASK, "First answer."))
        follow_ups = []
        for number in range(_FOLLOW_UPS):
            await self._ask(FOLLOW_UP, f"Answer {number}.")
            follow_ups.append(figures[FOLLOW_UP])
        figures[FOLLOW_UP] = statistics.median(follow_ups)
        await self.approve(approve)
        figures[USED] = bridge.megabytes()
        figures[USED_SHARE] = bridge.proportional_megabytes_with_children()

    async def _ask(self, row: Row, answer: str) -> tuple[float, float]:
        """Returns when the model wrote its last token, and when the chat showed the answer."""
        sent = await self._mention(say(answer))
        shown = await self._chat.shows(rf"(?<!SAY\{{){answer}")
        exchange = self._model.first_with(say(answer))
        self._note(row, sent, exchange.asked)
        await self._bridge.comes_to_rest()
        return exchange.answered, shown.at

    async def approve(self, label: str, number: int = 0) -> None:
        chat, prompt = self._chat, run(f"sh clock.sh {number}")
        chat.shown.clear()
        await self._mention(prompt)
        card = await chat.shows_buttons(label)
        self._note(CARD, self._model.first_with(prompt).answered, card.at)
        await self._bridge.comes_to_rest()
        clicked = time.time()
        await chat.click(chat.approver, card.message, label)
        result = await chat.shows(r"DONE \d{19}")  # progress may show the first digits
        self._note(CLICK, clicked, int(re.search(r"DONE (\d+)", result.text)[1]) / 1e9)
        await self._bridge.comes_to_rest()

    async def _mention(self, text: str) -> float:
        sent = time.time()
        await self._chat.mention(self._chat.approver, text)
        return sent

    def _note(self, row: Row, start: float, end: float) -> None:
        self.figures[row] = 1000 * (end - start)


async def measure(contender: Contender) -> Figures:
    with throwaway_owner() as owner:
        async with (
            TimedTelegram() as chat,
            TimedModel().serving() as model,
            running(owner, contender.set_up(owner, chat, model.url)) as bridge,
        ):
            conversation = Conversation(chat, model, bridge)
            await conversation.hold(contender.approve, spare=contender.spare)
            return conversation.figures


def report(samples: dict[str, list[Figures]]) -> None:
    click.echo(f"{'median (range)':<40}{''.join(f'{name:>18}' for name in samples)}")
    for row in ROWS:
        cells = (_with_range([figures[row] for figures in each]) for each in samples.values())
        click.echo(f"{f'{row.title}, {row.unit}':<40}{''.join(f'{cell:>18}' for cell in cells)}")
    for name in TARGETS:
        if {name, "untether"} <= samples.keys():
            compare(name, samples)


def compare(name: str, samples: dict[str, list[Figures]]) -> None:
    """Each round gives a ratio, so that a slow spell of the machine is on both sides of it."""
    click.echo(f"\n{f'{name} to untether':<40}median (quartiles)  target")
    for row, target in zip(COMPARED, TARGETS[name], strict=True):
        values = {each: [figures[row] for figures in samples[each]] for each in samples}
        ratios = [a / b for a, b in zip(values[name], values["untether"], strict=True)]
        low, ratio, high = quartiles(ratios)
        medians = {each: statistics.median(values[each]) for each in values}
        if ratio <= target:
            verdict = "met"
        elif row.unit == "ms" and medians.get("floor", 0) > target * medians["untether"]:
            above = medians[name] - medians["floor"]
            verdict = "met" if above <= _NEAR_THE_FLOOR else "MISSED"
            verdict += f": the target is below the floor, and this is {above:+.1f} ms from that"
        else:
            verdict = f"MISSED by {(ratio - target) * medians['untether']:.1f} {row.unit}"
        click.echo(f"{row.title:<40}{ratio:6.2f} ({low:.2f}-{high:.2f}){target:8.2f}  {verdict}")


def quartiles(values: list[float]) -> list[float]:
    return statistics.quantiles(values, method="inclusive") if len(values) > 1 else values * 3


def _with_range(values: list[float]) -> str:
    return f"{statistics.median(values):.0f} ({min(values):.0f}-{max(values):.0f})"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CONTENDERS)))
@click.option("--rounds", default=11, type=click.IntRange(1), show_default=True)
def main(names: tuple[str, ...], rounds: int) -> None:
    order = list(names or _USUAL)
    samples: dict[str, list[Figures]] = {name: [] for name in order}
    # Round 0 is not counted: it fills the page cache and writes the bytecode.
    for number in range(rounds + 1):
        for name in order:
            click.echo(f"round {number} of {rounds}: {name}", err=True)
            figures = asyncio.run(measure(CONTENDERS[name]))
            if number:
                samples[name].append(figures)
        order.append(order.pop(0))
    report(samples)


if __name__ == "__main__":
    main()
