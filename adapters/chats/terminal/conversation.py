"""A person at a terminal: they type at any time, and a key answers the card that they saw."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prompt_toolkit.formatted_text import StyleAndTextTuples
from rich.console import Console
from rich.text import Text

from adapters.chats.terminal import drawing, owner, parts
from adapters.chats.terminal.prompt import InputLine
from approvals_cards import Card, terminal
from imbridge.ports.chat import Click, Listener, Message
from imbridge.ports.text import Document

_PROGRESS_LINES = 8
_SECONDS_TO_STOP = 15


class Conversation:
    """The `Screen` for an interactive terminal."""

    def __init__(self, open_cards: dict[str, Card]) -> None:
        self._open_cards = open_cards
        self._console = Console()
        self._prompt = InputLine(
            above=self._status,
            on_begin=self._began_typing,
            on_line=self._entered,
            on_interrupt=self._interrupted,
        )
        self._events: asyncio.Queue[Message | Click] = asyncio.Queue()
        self._stirred = asyncio.Event()  # work may have begun or gone on
        self._working = False
        self._progress = ""
        self._last_drawn: Card | None = None
        self._seen: Card | None = None  # the card that was waiting when this line was begun

    async def listen(self, listener: Listener) -> None:
        tasks = [
            asyncio.create_task(job)
            for job in (self._converse(listener), self._pass_on(listener), self._watch(listener))
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _converse(self, listener: Listener) -> None:
        await self._prompt.run()
        await self._events.join()
        if self._busy:
            await listener.accept(owner.message("stop"))
        listener.nobody_left()
        with suppress(TimeoutError):
            await asyncio.wait_for(listener.settle(), _SECONDS_TO_STOP)

    async def _pass_on(self, listener: Listener) -> None:
        while True:
            event = await self._events.get()
            try:
                if isinstance(event, Message):
                    await listener.accept(event)
                elif notice := await listener.click(event):
                    self.say(notice)
            finally:
                self._events.task_done()
                self._stirred.set()

    async def _watch(self, listener: Listener) -> None:
        while True:
            await self._stirred.wait()
            self._stirred.clear()
            self._working = True
            self._prompt.refresh()
            if not await listener.settle():
                self._progress = ""
            self._working = False
            self._prompt.refresh()

    @property
    def _busy(self) -> bool:
        unseen = self._stirred.is_set() or not self._events.empty()
        return self._working or unseen or bool(self._open_cards)

    @property
    def _waiting(self) -> Card | None:
        """The newest open card, which is the lowest on the screen."""
        return next(reversed(self._open_cards.values()), None)

    def _began_typing(self) -> None:
        self._seen = self._waiting

    def _entered(self, line: str) -> None:
        seen, waiting = self._seen, self._waiting
        with self._printing() as console:
            console.print(Text.assemble(("> ", "bold cyan"), (parts.printable(line), "bold")))
        if seen and (button := terminal.pressed(seen, line)):
            self._events.put_nowait(owner.click(button))
        elif waiting and terminal.pressed(waiting, line):
            self.say("This card came after you began typing. Read it, then answer again.")
        else:
            self._events.put_nowait(owner.message(line))

    def _interrupted(self) -> None:
        if self._busy:
            self._events.put_nowait(owner.message("stop"))
        else:
            self.say("Nothing is running. Ctrl-D ends.")

    def _status(self) -> StyleAndTextTuples:
        if card := self._waiting:
            keys = "/".join(terminal.keys(card)) or "your answer"
            lines = [("ansiyellow", f"A card is waiting. Type {keys}, then Enter.")]
        elif self._working:
            progress = [line for line in self._progress.split("\n") if line.strip()]
            shown = (*progress[:-_PROGRESS_LINES][:1], *progress[-_PROGRESS_LINES:])
            lines = [("ansibrightblack", line) for line in (*shown, "Working. Ctrl-C stops.")]
        else:
            lines = []
        return [(style, f"{line}\n") for style, line in lines]

    @contextmanager
    def _printing(self) -> Iterator[Console]:
        with self._prompt.suspended(), self._console:
            yield self._console
            self._console.line()

    def say(self, text: str) -> None:
        with self._printing() as console:
            console.print(Text(parts.printable(text), "dim"), soft_wrap=True)

    def answer(self, document: Document) -> None:
        with self._printing() as console:
            for block, soft_wrap in drawing.blocks(document):
                console.print(block, soft_wrap=soft_wrap)

    def progress(self, document: Document) -> None:
        self._progress = parts.plain(document).expandtabs()
        self._stirred.set()
        self._prompt.refresh()

    def card(self, card: Card) -> None:
        with self._printing() as console:
            console.print(drawing.panel(card))
        self._last_drawn = card

    def cards_changed(self) -> None:
        """When the keys pass to an earlier card, draw it again so that it is the one in sight."""
        waiting, drawn = self._waiting, self._last_drawn
        if waiting and drawn and waiting.buttons != drawn.buttons:
            self.card(waiting)
        self._stirred.set()
        self._prompt.refresh()
