"""Print rows in columns."""

from collections.abc import Iterable, Sequence

import click

from approvals_cards import make_visible


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Names come from the chat and from agents, so none may steer the terminal or add a row."""
    lines = [heads, *([make_visible(" ".join(str(c).split())) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
