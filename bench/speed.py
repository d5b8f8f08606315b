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
    target: float | None = None  # as a ratio to untether


START = Row("start to first poll", target=0.35)
IDLE = Row("idle RSS of the bridge", "MB", 0.65)
NEW_TASK = Row("mention to model request, new task", target=0.35)
FOLLOW_UP = Row("the same, follow-up", target=1.0)
ANSWER = Row("last token to answer posted", target=0.25)
CARD = Row("tool request to card posted", target=0.25)
CLICK = Row("click to tool running", target=1.0)
IDLE_IN_ALL = Row("idle RSS with child processes", "MB")
USED = Row("RSS of the bridge after the turns", "MB")
ROWS = (START, IDLE, NEW_TASK, FOLLOW_UP, ANSWER, CARD, CLICK, IDLE_IN_ALL, USED)

_FOLLOW_UPS = 5  # one alone varies by more than the contenders differ

Figures = dict[Row, float]


@dataclass(frozen=True)
class Contender:
    set_up: Callable[[Owner, TimedTelegram, str], Sequence[str]]
    approve: str = "Approve"  # its button


CONTENDERS = {
    "imbridge": Contender(contenders.imbridge),
    "untether": Contender(contenders.untether, "✅ Approve"),
    "floor": Contender(contenders.floor),
    "worktree": Contender(contenders.imbridge_worktree),
    "no-spare": Contender(contenders.imbridge_without_spare),
}


class Conversation:
    """A new task, follow-ups, and a command that needs approval."""

    def __init__(self, chat: TimedTelegram, model: TimedModel, bridge: Running) -> None:
        self._chat = chat
        self._model = model
        self._bridge = bridge
        self.figures: Figures = {}

    async def hold(self, approve: str) -> None:
        chat, bridge, figures = self._chat, self._bridge, self.figures
        self._note(START, bridge.started, await chat.until(lambda: chat.first_poll))
        await bridge.comes_to_rest()
        figures[IDLE], figures[IDLE_IN_ALL] = bridge.megabytes(), bridge.megabytes_with_children()
        self._note(ANSWER, *await self._ask(NEW_TASK, "First answer."))
        follow_ups = []
        for number in range(_FOLLOW_UPS):
            await self._ask(FOLLOW_UP, f"Answer {number}.")
            follow_ups.append(figures[FOLLOW_UP])
        figures[FOLLOW_UP] = statistics.median(follow_ups)
        await self.approve(approve)
        figures[USED] = bridge.megabytes()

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
            await conversation.hold(contender.approve)
            return conversation.figures


def report(samples: dict[str, list[Figures]]) -> None:
    def cell(name: str, row: Row) -> str:
        values = [figures[row] for figures in samples[name]]
        return f"{median(name, row):.0f} ({min(values):.0f}-{max(values):.0f})"

    def median(name: str, row: Row) -> float:
        return statistics.median(figures[row] for figures in samples[name])

    click.echo(f"{'median (range)':<40}{''.join(f'{name:>18}' for name in samples)}  ratio target")
    for row in ROWS:
        line = f"{f'{row.title}, {row.unit}':<40}"
        line += "".join(f"{cell(name, row):>18}" for name in samples)
        if row.target and {"imbridge", "untether"} <= samples.keys():
            ratio = median("imbridge", row) / median("untether", row)
            line += f"{ratio:7.2f}{row.target:7.2f} {'met' if ratio <= row.target else 'MISSED'}"
        click.echo(line)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CONTENDERS)))
@click.option("--rounds", default=5, type=click.IntRange(1), show_default=True)
def main(names: tuple[str, ...], rounds: int) -> None:
    order = list(names or CONTENDERS)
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
