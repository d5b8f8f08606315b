"""A card as an ordinary message, which people decide by typing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from approvals_cards import Card, Mention, make_visible
from imbridge.ports.chat import Chat
from imbridge.ports.text import Block, Code, Document, Paragraph, Span


def render(chat: Chat, card: Card) -> tuple[str, ...]:
    """The card has been masked."""
    return render_for(chat, card.mentions, Document(tuple(_blocks(card))))


def render_for(chat: Chat, people: Sequence[Mention], document: Document) -> tuple[str, ...]:
    """The document, with mentions of these people before its first paragraph."""
    first, *rest = document.blocks
    if isinstance(first, Paragraph):
        mentions = [s for p in people for s in (Span(p.name, mention=p.user_id), Span(" "))]
        first = replace(first, spans=(*mentions, *first.spans))
    return tuple(part.payload for part in chat.render(Document((first, *rest))))


def _blocks(card: Card) -> Iterator[Block]:
    """How to decide comes last, after all that has to be read."""
    yield Paragraph((Span(card.title, bold=True),))
    if card.body:
        yield Code(make_visible(card.body), card.syntax)
    facts = " · ".join(f"{fact.label}: {fact.value}" for fact in card.facts)
    yield Paragraph((Span("\n".join(filter(None, [*card.notes, facts, card.status]))),))
    if card.link:
        yield Paragraph((Span(card.link.label, link=card.link.url),))
    yield Paragraph((Span(card.typed, bold=True),))
