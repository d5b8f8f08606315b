"""Answers and cards in colour. Text only ever enters as `Text`, which rich reads no markup in."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from adapters.chats.terminal import parts
from approvals_cards import Card, terminal
from imbridge.ports.text import Code, Document, Paragraph

_LONGEST_HIGHLIGHTED = 20_000  # characters; lexers are slow, and run on the bridge's own loop
_ROLE_STYLES = {"approve": "bold green", "grant": "green", "deny": "bold red", "choice": "bold"}


def blocks(document: Document) -> Iterator[tuple[RenderableType, bool]]:
    """Each with whether to leave its wrapping to the terminal, so that code can be copied."""
    for previous, block in zip((None, *document.blocks), document.blocks, strict=False):
        if parts.starts_apart(block, previous):
            yield Text(), False
        if isinstance(block, Code):
            yield _code(parts.printable(block.text), block.syntax), True
        else:
            yield _paragraph(block), False


def panel(card: Card) -> Panel:
    """The title is inside, because a border would cut it short."""
    card = terminal.visible(card)
    details: list[RenderableType] = [Text(note, "yellow") for note in card.notes]
    if card.facts:
        rows = ((Text(f"{fact.label}  ", "dim"), Text(fact.value)) for fact in card.facts)
        details.insert(0, _columns(*rows))
    if card.status:
        details.append(Text(card.status))
    content: list[RenderableType] = [Text(card.title, "bold")]
    if card.body:
        content += Text(), _Folded(_code(card.body, card.syntax))
    for section in (details, _answers(card)):
        if section:
            content += Text(), *section
    return Panel(Group(*content), border_style="yellow")


@dataclass(frozen=True, slots=True)
class _Folded:
    """Marks each fold, so that a new command cannot pass for the rest of a long comment."""

    text: Text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.text.split(allow_blank=True):
            line.expand_tabs(4)
            rows = chop_cells(line.plain, max(2, options.max_width - 2))
            first, *rest = line.divide(accumulate(map(len, rows[:-1])))
            yield first
            yield from (Text.assemble(("↪ ", "dim"), row) for row in rest)


def _answers(card: Card) -> list[RenderableType]:
    buttons = [
        Text.assemble((f"[{key}]", _ROLE_STYLES[button.role]), f" {button.label}")
        for key, button in terminal.keys(card).items()
    ]
    choices = any(button.role == "choice" for button in card.buttons)
    lines = (Text("\n" if choices else "   ").join(buttons), Text(card.typed, "dim"))
    return [line for line in lines if line]


def _code(text: str, syntax: str) -> Text:
    text = text.removesuffix("\n")
    shown = Text(text)
    if syntax and len(text) <= _LONGEST_HIGHLIGHTED:
        coloured = Syntax(text, syntax, theme="ansi_dark", tab_size=0).highlight(text)
        # Only the colours are taken, so no lexer can drop or change a character.
        for span in coloured.spans:
            shown.stylize(span.style, span.start, span.end)
    return shown


def _paragraph(paragraph: Paragraph) -> RenderableType:
    text = Text()
    for span in paragraph.spans:
        style = Style(
            bold=span.bold or paragraph.heading,
            italic=span.italic,
            strike=span.strike,
            underline=bool(span.link),
            color="cyan" if span.code else None,
        )
        text.append(parts.span_text(span), style)
    margin = parts.margin(paragraph)
    return _columns((Text(margin, "dim"), text)) if margin else text


def _columns(*rows: tuple[Text, Text]) -> Table:
    table = Table.grid()
    table.add_column(overflow="fold")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
