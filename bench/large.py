"""The bridge's memory, and how soon it answers a click, while a task handles large files."""

import asyncio
import re
import time
from collections.abc import Awaitable
from pathlib import Path

import click
import tomlkit

from bench.contenders import Running, running, throwaway_owner
from bench.servers import TimedTelegram
from tests.fakes.chat import Posted
from tests.owner import IMBRIDGE, Owner

_PATIENCE = 900  # seconds
_BETWEEN_CLICKS = 0.05
_TEXT = "base64 /dev/urandom | head -c {size} > {name}"
_BINARY = "head -c {size} /dev/urandom > {name}"
_SCRIPTS = {
    "small.sh": _TEXT.format(size=4_800_000, name="data.txt"),
    "large.sh": _TEXT.format(size=300 * 10**6, name="data.txt"),
    "text.sh": _TEXT.format(size=49 * 10**6, name="a.log") + "; imbridge-chat send-file a.log",
    "binary.sh": _BINARY.format(size=49 * 10**6, name="b.log") + "; imbridge-chat send-file b.log",
}
# A title, a message, and what the chat then shows. Peak memory only rises, so the largest is last.
STEPS = (
    ("a command that does nothing", "!echo ready", "ready"),
    ("delivering a 4.8 MB change", "!sh small.sh", "On branch"),
    ("its diff", "diff", ".diff"),
    ("delivering a 300 MB change", "!sh large.sh", "On branch"),
    ("its diff, which is refused", "diff", "larger than"),
    ("send-file, 49 MB of text", "!sh text.sh", "a.log"),
    ("send-file, 49 MB of random bytes", "!sh binary.sh", "b.log"),
)


def set_up(owner: Owner, chat: TimedTelegram) -> None:
    for name, script in _SCRIPTS.items():
        (owner.project / name).write_text(script)
    owner.sh("touch data.txt; echo '*.log' > .gitignore; git add -A; git commit -qm Scripts")
    rules = [{"action": "allow", "command": ["sh"]}, {"action": "ask", "command": ["true"]}]
    project = {"path": str(owner.project), "agent": "shell", "sandbox": "required", "rules": rules}
    owner.write(
        tomlkit.dumps(
            {
                "chats": {"telegram": chat.settings()},
                "projects": {"shop": project},
                "approvals": {"timeout_seconds": 2 * _PATIENCE},
            }
        )
    )


def peak_megabytes(bridge: Running) -> float:
    status = Path(f"/proc/{bridge.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


async def slowest_click(chat: TimedTelegram, card: Posted, step: Awaitable[object]) -> float:
    """Someone who may not decide the card clicks it again and again, and is told so each time."""
    work, slowest = asyncio.ensure_future(step), 0.0
    while not work.done():
        told, began = len(chat.notices), time.perf_counter()
        await chat.click(chat.sender, card, "Approve")
        await chat.until(lambda: len(chat.notices) > told)  # noqa: B023
        slowest = max(slowest, time.perf_counter() - began)
        await asyncio.sleep(_BETWEEN_CLICKS)
    await work
    return slowest


async def say(chat: TimedTelegram, text: str, reply: str) -> None:
    before = len(chat.posted)
    await chat.direct(chat.sender, text)
    await chat.until(
        lambda: any(reply in m.text and "Working" not in m.text for m in chat.posted[before:]),
        _PATIENCE,
    )
    await asyncio.sleep(1)  # the bridge still has to note that it was sent


async def measure() -> None:
    with throwaway_owner() as owner:
        async with TimedTelegram() as chat:
            set_up(owner, chat)
            async with running(owner, (IMBRIDGE, "connect")) as bridge:
                await chat.mention(chat.approver, "!true")
                card = (await chat.shows_buttons("Approve")).message
                click.echo(f"{'':<36}{'slowest click':>14}{'peak RSS so far':>18}")
                for title, text, reply in STEPS:
                    seconds = await slowest_click(chat, card, say(chat, text, reply))
                    memory = peak_megabytes(bridge)
                    click.echo(f"{title:<36}{1000 * seconds:>11.0f} ms{memory:>15.0f} MB")


@click.command(help=__doc__)
def main() -> None:
    asyncio.run(measure())


if __name__ == "__main__":
    main()
