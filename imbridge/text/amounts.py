"""Costs and token counts, as people read them."""

from imbridge.ports.phrase import Phrase, phrase


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def tokens(count: int) -> Phrase:
    return phrase("{count} tokens", count=f"{count:,}")
