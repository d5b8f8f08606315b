"""Labels for buttons that hold only a few words."""

from collections.abc import Sequence

from approvals_cards.card import Button

_LONGEST_LEGIBLE = 30  # phones cut off longer ones


def short_labels(buttons: Sequence[Button]) -> tuple[list[str], list[str]]:
    """The labels, and the lines that give them in full if one had to be cut."""
    labels = [button.label for button in buttons]
    if all(len(label) <= _LONGEST_LEGIBLE and label.strip() for label in labels):
        return labels, []
    numbered = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
    most = _LONGEST_LEGIBLE
    return [each if len(each) <= most else f"{each[: most - 1]}…" for each in numbered], numbered
