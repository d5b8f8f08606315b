"""How soon a click is acknowledged, while many cards wait and large answers are rendered."""

import asyncio
import statistics
import time
from collections import Counter
from itertools import cycle

import click
import tomlkit

from bench.contenders import offer_scripted_agent, running, throwaway_owner
from tests.fakes.chat import Posted
from tests.fakes.telegram import FakeTelegram
from tests.owner import IMBRIDGE, Owner
from tests.team import run, tool

TARGET = 0.1  # seconds, at the 99th percentile
BETWEEN_CLICKS = 0.05
CARDS_PER_PERSON = 10
PATIENCE = 900
ANSWERS = {
    "tables.md": ("|" + "a|" * 256 + "\n|" + "-|" * 256 + "\n" + "|a\n" * 256 + "\n") * 6,
    "list.md": "".join(f"- item {number:05}, with **bold** text\n" for number in range(3000)),
}


class BusyTelegram(FakeTelegram):
    """Each person has a group of their own, so that no room's quota holds back the cards."""

    def __init__(self, cards: int) -> None:
        super().__init__()
        self.people = [self.user(number) for number in range(-(-cards // CARDS_PER_PERSON))]
        self.writers = [self.user(len(self.people) + number) for number in range(4)]
        self.cards: list[Posted] = []
        self.answers: Counter[str] = Counter()  # by room
        self.delays: list[float] = []
        self._clicked_at: dict[str, float] = {}

    def settings(self) -> dict:
        return {**super().settings(), "senders": [*self.people, *self.writers]}

    def push(self, **content) -> None:
        if query := content.get("callback_query"):
            self._clicked_at[query["id"]] = time.perf_counter()
        super().push(**content)

    def keep(self, message: Posted) -> None:
        if message.buttons:
            self.cards.append(message)
        self.answers[message.room] += message.file is not None
        super().keep(message)

    def _other(self, method: str, fields: dict) -> object:
        if method == "answerCallbackQuery":
            self.delays.append(time.perf_counter() - self._clicked_at[fields["callback_query_id"]])
        return super()._other(method, fields)


def set_up(owner: Owner, chat: BusyTelegram, cards: int) -> None:
    for name, text in ANSWERS.items():
        (owner.project / name).write_text(f"\n\n{text}")
    offer_scripted_agent(owner)
    project = {"path": str(owner.project), "agent": "scripted", "workspace": "in-place"}
    project |= {"sandbox": "off", "rules": [{"action": "ask", "command": ["true"]}]}
    config = {
        "chats": {"telegram": chat.settings()},
        "projects": {"shop": project},
        "approvals": {"timeout_seconds": 2 * PATIENCE},
        "limits": {"waiting_turns": 2 * cards, "requests_per_minute": 10**6},
    }
    owner.write(tomlkit.dumps(config))


async def raise_cards(chat: BusyTelegram, count: int) -> None:
    for number, person in zip(range(count), cycle(chat.people)):
        await chat.mention(person, f"new: {run('true')}", room=f"-10020000{person}")
        if number % 50 == 49:  # or the last would be refused as too old, on a slow machine
            await chat.until(lambda: len(chat.cards) >= number - 50, PATIENCE)  # noqa: B023
    await chat.until(lambda: len(chat.cards) == count, PATIENCE)


async def ask_for_answers(chat: BusyTelegram, writer: str) -> None:
    for number, name in enumerate(cycle(ANSWERS), 1):
        await chat.direct(writer, tool("Read", file_path=name))
        await chat.until(lambda: chat.answers[writer] >= number, PATIENCE)  # noqa: B023


async def click_steadily(chat: BusyTelegram, count: int) -> None:
    """No click waits for the one before, so a stall delays all that fall into it."""
    for card, label in zip(chat.cards[:count], cycle(("Approve", "Deny"))):
        await chat.click(chat.approver, card, label)
        await asyncio.sleep(BETWEEN_CLICKS)
    await chat.until(lambda: len(chat.delays) == count, PATIENCE)


async def measure(waiting: int, clicks: int) -> float:
    with throwaway_owner() as owner:
        async with BusyTelegram(waiting + clicks) as chat:
            set_up(owner, chat, waiting + clicks)
            async with running(owner, (IMBRIDGE, "connect")) as bridge:
                await chat.until(lambda: chat.connections)
                await raise_cards(chat, waiting + clicks)
                writing = [asyncio.create_task(ask_for_answers(chat, w)) for w in chat.writers]
                await chat.until(chat.answers.total, PATIENCE)
                await click_steadily(chat, clicks)
                answers, megabytes = chat.answers.total(), bridge.megabytes()
                for each in writing:
                    each.cancel()
                await asyncio.wait(writing)
    if Counter(text for _, text in chat.notices).keys() - {"Approved.", "Denied."}:
        raise click.ClickException("Not every click decided its card.")
    if chat.violations:
        raise click.ClickException(f"Telegram's limits were broken: {chat.violations[:10]}")
    p99 = statistics.quantiles(chat.delays, n=100, method="inclusive")[-1]
    click.echo(f"{clicks} clicks, at least {waiting} cards waiting, {answers} large answers")
    for title, seconds in (
        ("median", statistics.median(chat.delays)),
        ("99th percentile", p99),
        ("slowest", max(chat.delays)),
    ):
        click.echo(f"  {title:<20}{1000 * seconds:6.0f} ms")
    click.echo(f"  {'RSS of the bridge':<20}{megabytes:6.0f} MB")
    return p99


@click.command(help=__doc__)
@click.option("--waiting", default=500, type=click.IntRange(0), show_default=True)
@click.option("--clicks", default=400, type=click.IntRange(2), show_default=True)
def main(waiting: int, clicks: int) -> None:
    if asyncio.run(measure(waiting, clicks)) > TARGET:
        raise click.ClickException(f"The target of {1000 * TARGET:.0f} ms was missed.")


if __name__ == "__main__":
    main()
