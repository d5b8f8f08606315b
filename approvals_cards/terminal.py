"""A card for a terminal: text that cannot move the cursor, and keys in place of buttons."""

from dataclasses import replace
from itertools import count

from approvals_cards.card import Button, Card, Fact
from approvals_cards.invisible import make_visible

_KEYS = {"approve": "y", "grant": "a", "deny": "n"}
_LETTERS = "bcdefghijk"  # none of those
_WORDS = {
    "approve": ("yes", "approve", "同意", "允许"),
    "deny": ("no", "deny", "拒绝"),
}


def visible(card: Card) -> Card:
    """The card with every control character spelt out, and line breaks only in its body."""
    card = card.compact()
    return Card(
        title=_line(card.title),
        body=make_visible(card.body),
        syntax=card.syntax,
        facts=tuple(Fact(_line(fact.label), _line(fact.value)) for fact in card.facts),
        notes=tuple(map(_line, card.notes)),
        status=_line(card.status),
        buttons=tuple(replace(button, label=_line(button.label)) for button in card.buttons),
        typed=_line(card.typed),
    )


def keys(card: Card) -> dict[str, Button]:
    """What to type for each button: `y`, `a`, `n`, or a choice's number."""
    # Beside the choices "2" and "4", a 2 would be ambiguous, so those get letters instead.
    numeric = any(button.label.strip().isdigit() for button in card.buttons)
    marks = iter(_LETTERS) if numeric else map(str, count(1))
    return {_KEYS.get(button.role) or next(marks): button for button in card.buttons}


def pressed(card: Card, line: str) -> Button | None:
    """The button that a whole line names, by its key, its label or a plain yes or no."""
    word = line.strip().casefold()
    named = (
        button
        for button in card.buttons
        if word == button.label.casefold() or word in _WORDS.get(button.role, ())
    )
    return keys(card).get(word) or next(named, None)


def legend(card: Card) -> str:
    return "   ".join(f"[{key}] {button.label}" for key, button in keys(card).items())


def render(card: Card) -> str:
    """Plain text. Every line of the body has a margin, so none can pass for the card's own."""
    card = visible(card)
    body = card.body.removesuffix("\n").split("\n") if card.body else []
    lines = (
        *(f"  | {line}" for line in body),
        *(f"{fact.label}: {fact.value}" for fact in card.facts),
        *card.notes,
        card.status,
        legend(card),
        card.typed,
    )
    return "\n".join((f"== {card.title}", *filter(None, lines)))


def _line(text: str) -> str:
    return make_visible(text).replace("\n", " ↵ ")
