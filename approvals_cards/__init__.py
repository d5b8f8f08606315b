"""The card as a value, and a pure renderer for each platform."""

from approvals_cards.card import Button, Card, CardTooLarge, Fact, Link, Mention
from approvals_cards.invisible import make_visible

__all__ = ["Button", "Card", "CardTooLarge", "Fact", "Link", "Mention", "make_visible"]
