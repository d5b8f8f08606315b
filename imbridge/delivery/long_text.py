"""Decide what goes as messages and what as a file, so that rendering never takes long.

It runs on the event loop. A thread would not help, since both need the interpreter's lock.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from imbridge.delivery.compose import Composer, Markdown, Piece, length
from imbridge.ports.chat import Chat
from imbridge.ports.phrase import phrase
from imbridge.ports.split import plain
from imbridge.ports.text import Code, Document
from imbridge.store.outbox import OutboxEntry
from imbridge.text import markdown

# Past any of these, a text is sent as its start and a file.
_LONGEST = 16_000  # characters
_MOST_PARTS = 4
_START = 2_000  # characters


@dataclass(frozen=True, slots=True)
class Renderer:
    """Turns what the core says into one chat's messages."""

    chat: Chat
    composer: Composer

    def render(self, pieces: Iterable[Piece]) -> tuple[str, ...]:
        """For what is known to be short."""
        return self._parts(self.composer.document(pieces))

    def fill(self, entry: OutboxEntry, pieces: Sequence[Piece]) -> tuple[OutboxEntry, bytes | None]:
        """The entry with its messages, and the file that follows them."""
        if self.chat.abilities.any_length:
            document = self.composer.document(pieces, markdown.parse)
            return replace(entry, parts=self._parts(document)), None
        if sum(map(length, pieces)) <= _LONGEST:
            with suppress(markdown.TooMuchMarkup):
                parts = self._parts(self.composer.document(pieces, markdown.parse_quickly))
                if len(parts) <= _MOST_PARTS:
                    return replace(entry, parts=parts), None
        return self._with_file(entry, pieces)

    async def spell_out(self, text: str) -> tuple[str, ...]:
        """A text of any length as it is written, for when its file is refused."""
        parts: list[str] = []
        done = 0
        while done < len(text):
            piece = _whole_lines(text, done, _LONGEST)
            parts += self._parts(Document((Code(piece),)))
            done += len(piece)
            await asyncio.sleep(0)
        return tuple(parts)

    def _with_file(self, entry: OutboxEntry, pieces: Sequence[Piece]) -> tuple[OutboxEntry, bytes]:
        long: Sequence[Piece] = [piece for piece in pieces if isinstance(piece, Markdown)]
        notes = [piece for piece in pieces if not isinstance(piece, Markdown)]
        if not long or sum(map(length, notes)) > _LONGEST // 2:
            long, notes = pieces, []
        whole = "\n\n".join(map(self._source, long))
        start, first = self._start(whole)
        pointer = phrase("That is the start. The whole answer is in the file below.")
        parts = (*first, *self.render([pointer, *notes]))
        return replace(entry, parts=parts, file_name="answer.md", shown=len(start)), whole.encode()

    def _start(self, whole: str) -> tuple[str, tuple[str, ...]]:
        start = _whole_lines(whole, 0, _START)
        parts = self.render([Markdown(start)])
        return start, parts if len(parts) == 1 else self.render([Code(start)])

    def _source(self, piece: Piece) -> str:
        if isinstance(piece, Markdown):
            return self.composer.text(piece.text)
        return "\n".join(map(plain, self.composer.document([piece]).blocks))

    def _parts(self, document: Document) -> tuple[str, ...]:
        return tuple(part.payload for part in self.chat.render(document))


def _whole_lines(text: str, start: int, most: int) -> str:
    """At most this many characters, ending with a line if one ends in their second half."""
    end = start + most
    if end < len(text):
        end = text.rfind("\n", start + most // 2, end) + 1 or end
    return text[start:end]
