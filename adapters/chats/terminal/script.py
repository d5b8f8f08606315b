"""Piped input: one line at a time, each worked off before the next, with plain text out."""

import asyncio
import os
import re
import sys
from contextlib import suppress

from adapters.chats.terminal import owner, parts
from approvals_cards import Button, Card, terminal
from imbridge.ports.chat import Listener
from imbridge.ports.text import Document

_LONGEST_LINE = 2**20  # bytes
_TYPED_DECISION = re.compile(r"/?(approve|deny|同意|允许|拒绝)\s", re.IGNORECASE)


class Script:
    """The `Screen` for piped input."""

    def __init__(self, open_cards: dict[str, Card]) -> None:
        self._open_cards = open_cards
        self._unread = b""

    async def listen(self, listener: Listener) -> None:
        person_needed = False
        while (line := await self._read_line()) is not None:
            if not line:
                continue
            if not (person_needed and await self._answer_card(listener, line)):
                await listener.accept(owner.message(line))
            person_needed = await listener.settle()
        listener.nobody_left()
        await listener.settle()

    async def _answer_card(self, listener: Listener, line: str) -> bool:
        """True if the line was a click. Any other line leaves nobody to approve what waits."""
        if waiting := next(iter(self._open_cards.items()), None):
            if button := terminal.pressed(waiting[1], line):
                await self._click(listener, waiting[0], button)
                return True
            if not _TYPED_DECISION.match(line):
                await self._deny_all(listener)
        return False

    async def _deny_all(self, listener: Listener) -> None:
        """The agent may ask again after each denial. A question stops this: it gets the line."""
        denied: set[str] = set()
        while waiting := [each for each in self._open_cards.items() if each[0] not in denied]:
            message_id, card = waiting[0]
            roles = {button.role: button for button in card.buttons}
            if not {"approve", "deny"} <= roles.keys():
                return
            denied.add(message_id)
            await self._click(listener, message_id, roles["deny"], unattended=True)
            if not await listener.settle():
                return

    async def _click(
        self, listener: Listener, message_id: str, button: Button, *, unattended: bool = False
    ) -> None:
        # To the back, so that the next answer is for the next card even before this one closes.
        self._open_cards[message_id] = self._open_cards.pop(message_id)
        if notice := await listener.click(owner.click(button, unattended=unattended)):
            self.say(notice)

    async def _read_line(self) -> str | None:
        too_long = False
        while b"\n" not in self._unread and (more := await _read_input()):
            if len(self._unread) > _LONGEST_LINE:
                too_long, self._unread = True, b""
            self._unread += more
        if not self._unread:
            return None
        line, _, self._unread = self._unread.partition(b"\n")
        if too_long or len(line) > _LONGEST_LINE:
            self.say("A line of more than 1 MiB was left out.")
            return ""
        return line.decode("utf-8-sig", errors="replace").strip()

    def say(self, text: str) -> None:
        _print(parts.printable(text))

    def answer(self, document: Document) -> None:
        _print(parts.plain(document))

    def progress(self, document: Document) -> None:
        """A transcript has no use for it."""

    def card(self, card: Card) -> None:
        _print(terminal.render(card))

    def cards_changed(self) -> None:
        """The next line finds them as they are then."""


def _print(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.buffer.flush()


async def _read_input() -> bytes:
    """Without a thread, which a read would keep alive past the end of the program."""
    if sys.stdin is None:
        return b""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    with suppress(PermissionError):  # files and /dev/null cannot be watched, and never block
        loop.add_reader(sys.stdin, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(sys.stdin)
    return os.read(sys.stdin.fileno(), 2**16)
