"""From what the core wants to say to what a chat is sent. Secrets are masked here, for all."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from approvals_cards import Card, Fact
from imbridge.i18n import as_spans, as_text
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.settings import Language
from imbridge.ports.text import Block, Code, Document, Paragraph, Span
from imbridge.text import markdown
from imbridge.text.masking import Masker


@dataclass(frozen=True, slots=True)
class Markdown:
    """Text to be rendered as Markdown."""

    text: str


@dataclass(frozen=True, slots=True)
class Streamed:
    """Text that is still being written, of which the end is shown."""

    text: str
    tail: int  # characters


@dataclass(frozen=True, slots=True)
class Bullet:
    """One item of a list."""

    said: Phrase


@dataclass(frozen=True, slots=True)
class Footer:
    """The small line of figures below an answer."""

    items: tuple[Phrase, ...]


Piece = Phrase | Markdown | Streamed | Bullet | Footer | Code
_Parse = Callable[[str], Document]
_QUICKLY: _Parse = partial(markdown.parse, quickly=True)


def length(piece: Piece) -> int:
    """About how many characters it has, found without rendering it."""
    match piece:
        case Markdown(text) | Streamed(text) | Code(text):
            return len(text)
        case _:
            return len(str(piece.said if isinstance(piece, Bullet) else piece))


@dataclass(frozen=True, slots=True)
class Composer:
    """Translates and masks what is sent to one chat."""

    language: Language
    masker: Masker

    def text(self, said: Phrase | str) -> str:
        return self._clean(as_text(said, self.language))

    def document(self, pieces: Iterable[Piece], parse: _Parse = _QUICKLY) -> Document:
        return Document(tuple(block for piece in pieces for block in self._blocks(piece, parse)))

    def settled(self, unfinished: str) -> str:
        """As much of a growing text as will stay the same, however it goes on."""
        return self.masker.mask_settled(unfinished).encode(errors="replace").decode()

    def file(self, content: bytes) -> bytes:
        return self.masker.mask_bytes(content)

    def card(self, card: Card, *, was_masked: bool = False) -> Card:
        """`was_masked` says that a secret was masked in a body that is sent apart."""
        mask = self.masker.mask
        masked = replace(
            card,
            title=mask(card.title),
            body=mask(card.body),
            facts=tuple(Fact(fact.label, mask(fact.value)) for fact in card.facts),
            notes=tuple(map(mask, card.notes)),
            status=mask(card.status),
            buttons=tuple(replace(button, label=mask(button.label)) for button in card.buttons),
            footer=mask(card.footer),
        )
        if masked == card and not was_masked:
            return card
        note = self.text(phrase("Something on this card looks like a secret, and is masked."))
        return replace(masked, notes=(*masked.notes, note))

    def _blocks(self, piece: Piece, parse: _Parse) -> Iterator[Block]:
        match piece:
            case Phrase():
                yield Paragraph(self._spans(piece))
            case Bullet(said):
                yield Paragraph(self._spans(said), depth=1, marker="•")
            case Footer(items):
                yield Paragraph((Span(" · ".join(map(self.text, items)), italic=True),))
            case Code(text):
                yield replace(piece, text=self._clean(text))
            case Markdown(text):
                yield from parse(self._clean(text)).blocks
            case Streamed(text, tail):
                safe = self.masker.mask_unfinished(text)
                cut = "…" if len(safe) > tail else ""
                yield from parse(cut + safe[-tail:]).blocks

    def _spans(self, said: Phrase) -> tuple[Span, ...]:
        spans = as_spans(said, self.language)
        return tuple(replace(span, text=self._clean(span.text)) for span in spans)

    def _clean(self, text: str) -> str:
        """A file's name can hold lone surrogates, which no platform can be sent."""
        return self.masker.mask(text).encode(errors="replace").decode()
