"""The console in Chromium at a phone's size, on a bridge that has many tasks."""

import asyncio
import os
import re
import statistics
from contextlib import closing

import click
import tomlkit
from playwright.async_api import Page

from bench.contenders import offer_scripted_agent, running, store_tasks, throwaway_owner
from bench.servers import TimedTelegram
from imbridge.store import Store
from tests.console.browser import Browser, running_chromium
from tests.owner import IMBRIDGE, Owner
from tests.team import say
from tests.tools import free_port

TARGET_BYTES = 100_000
TARGET_SECONDS = 0.2  # at the 95th percentile
BETWEEN_ROUNDS = 0.3
# `shown` resolves in the frame that first shows the element, with the time of day in seconds.
WATCH = """([selector, text]) => { window.shown = new Promise((resolve) => {
    const look = () => [...document.querySelectorAll(selector)].some(
        (each) => each.textContent.includes(text)) ? resolve(Date.now() / 1000)
        : requestAnimationFrame(look);
    look();
})}"""
TAP = "(id) => { const at = Date.now() / 1000; document.getElementById(id).click(); return at; }"
SEARCH = """(words) => {
    const at = Date.now() / 1000, field = document.getElementById("q");
    field.value = words;
    field.focus();
    field.form.requestSubmit();
    return at;
}"""


def set_up(owner: Owner, chat: TimedTelegram, tasks: int) -> None:
    offer_scripted_agent(owner)
    project = {"path": str(owner.project), "agent": "scripted", "workspace": "in-place"}
    config = {
        "chats": {"telegram": chat.settings()},
        "projects": {"shop": project},
        "limits": {"requests_per_minute": 10**6},
        "console": {"port": free_port()},
    }
    owner.write(tomlkit.dumps(config))
    store_tasks(owner, chat, tasks)


async def first_screen(page: Page) -> tuple[int, int]:
    """In bytes: as sent, with headers, and unpacked."""
    await page.reload(wait_until="load")
    await page.locator("#heading").wait_for()
    sizes = await page.evaluate(
        """["navigation", "resource"].flatMap((kind) => performance.getEntriesByType(kind))
            .map((each) => [each.transferSize, each.decodedBodySize])"""
    )
    return sum(sent for sent, _ in sizes), sum(unpacked for _, unpacked in sizes)


async def open_list(page: Page) -> float:
    await page.locator("#tab-cards").tap()
    await page.locator(".empty").wait_for()
    await page.evaluate(WATCH, [".rows li", "report-"])
    tapped = await page.evaluate(TAP, "tab-tasks")
    return await page.evaluate("shown") - tapped


async def search_list(page: Page, number: int) -> float:
    """For one of the oldest, so that every task is looked at."""
    await page.evaluate(WATCH, [".rows li", words := f"report-{number:06}"])
    typed = await page.evaluate(SEARCH, words)
    return await page.evaluate("shown") - typed


async def follow_event(page: Page, chat: TimedTelegram, owner: Owner, number: int) -> float:
    """From the time in the event's record."""
    await page.evaluate(WATCH, ["#transcript .said", answer := f"answer-{number}."])
    await chat.direct(chat.approver, f"WAIT{{{BETWEEN_ROUNDS}}}{say(answer)}")
    shown = await page.evaluate("shown")
    with closing(Store(owner.home)) as store:
        events = store.events.after(page.url.rpartition("/")[2])
    await chat.shows(re.escape(answer))
    return shown - next(each.at for each in events if each.text == answer)


async def measure(tasks: int, rounds: int) -> tuple[tuple[int, int], dict[str, list[float]]]:
    with throwaway_owner() as owner, running_chromium(owner.account.parent) as address:
        async with TimedTelegram() as chat:
            set_up(owner, chat, tasks)
            async with running(owner, (IMBRIDGE, "connect")) as bridge, Browser(address) as browser:
                await chat.until(lambda: chat.connections)
                printed = await asyncio.to_thread(owner.run, "console", "--as", chat.approver)
                page = await browser.page()
                await page.goto(re.search(r"http://\S+", printed.stdout)[0])
                await page.locator("#use-link").tap()
                await page.locator("#heading").wait_for()
                sizes = await first_screen(page)
                await bridge.comes_to_rest()
                times = {"the list opens": [await open_list(page) for _ in range(rounds)]}
                times["a search"] = [await search_list(page, each) for each in range(rounds)]

                await chat.direct(chat.approver, say("begun"))
                await chat.shows("begun")
                await page.locator("#tab-tasks").tap()
                await page.locator(".rows a", has_text="begun").tap()
                await page.locator(".said").wait_for()
                times["an event is shown"] = [
                    await follow_event(page, chat, owner, each) for each in range(rounds)
                ]
    return sizes, times


@click.command(help=__doc__)
@click.option("--tasks", default=10_000, type=click.IntRange(200, 100_000), show_default=True)
@click.option("--rounds", default=40, type=click.IntRange(2, 100), show_default=True)
def main(tasks: int, rounds: int) -> None:
    click.echo(f"{tasks:,} tasks, {rounds} rounds, load {os.getloadavg()[0]:.1f} before the start")
    (sent, unpacked), times = asyncio.run(measure(tasks, rounds))
    click.echo(f"  {'the first screen':<20}{sent / 1000:6.0f} kB, {unpacked / 1000:.0f} unpacked")
    missed = ["the first screen"] * (sent > TARGET_BYTES)
    for title, seconds in times.items():
        median = statistics.median(seconds)
        p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        click.echo(f"  {title:<20}{1000 * median:6.0f} ms, {1000 * p95:.0f} at the 95th percentile")
        missed += [title] * (p95 > TARGET_SECONDS)
    if missed:
        raise click.ClickException(f"Targets were missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
