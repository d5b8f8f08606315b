"""From markdown-it's tokens to a document.

Where CommonMark would drop words, the document keeps them. The parser's flat tokens are walked
without recursion, because emphasis can nest as deep as the text is long.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from operator import attrgetter
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token
from rich.cells import cell_len

from imbridge.ports.text import Block, Code, Document, Paragraph, Span
from imbridge.text.markdown import TooMuchMarkup
from imbridge.util.garbage import without_collections

# Past any of these limits the text is shown as written. A list level counts twice.
_LONGEST_FORMATTED = 100_000
_DEEPEST = 24
_WIDEST_PADDING = 40  # or one long cell would stretch every row

_WEB_ADDRESS = re.compile(r"https?://[^\s<>|]{1,500}", re.IGNORECASE)
_SYNTAX = re.compile(r"[\w+#-]{0,20}", re.ASCII)
_DUNDER = re.compile(r"__[a-z][a-z0-9_]{0,40}__")
_SURROGATE = re.compile("[\ud800-\udfff]")
_STYLE = attrgetter("bold", "italic", "strike", "code", "link")
_MARKS = re.compile(r"\*+|_+|~+|.?", re.DOTALL)


@dataclass(slots=True)
class _Budget:
    """Length does not bound the work: a table of 2 kB can have 65,000 cells."""

    steps: int

    def require(self, steps: int) -> None:
        if steps > self.steps:
            raise TooMuchMarkup

    def spend(self, steps: int) -> None:
        self.require(steps)
        self.steps -= steps


def _count_blocks(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
    """Is asked before each block and each row of a table, and matches nothing."""
    budget = state.env["budget"]
    budget.spend(len(state.tokens) - state.env.get("counted", 0))
    state.env["counted"] = len(state.tokens)
    budget.require(3 * state.src.count("|", state.bMarks[line], state.eMarks[line]))
    return False


def _count_marks(state: StateInline, _silent: bool) -> bool:
    """Is asked before each piece of a line, and matches nothing."""
    marks = _MARKS.match(state.src, state.pos, state.posMax)
    state.env["budget"].spend(len(marks[0]) if marks else 1)
    return False


def _beside_cjk(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """CommonMark wants a space beside `**` and punctuation; Chinese has none: `**备份。**再`."""

    def tokenize(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        before = state.src[start - 1 : start] or " "
        after = state.src[state.pos : state.pos + 1] or " "
        wide = any(east_asian_width(neighbour) in ("W", "F") for neighbour in (before, after))
        if wide and state.src[start] != "_":
            for delimiter in state.delimiters[known:]:
                delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
        return True

    return tokenize


def _dunder(state: StateInline, silent: bool) -> bool:
    """`__init__.py` is a file's name, not a bold word."""
    found = _DUNDER.match(state.src, state.pos, state.posMax)
    if found:
        state.pos = found.end()
        if not silent:
            state.push("text", "", 0).content = found[0]
    return bool(found)


_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST + 2})
_PARSER.enable(["table", "strikethrough"])
_PARSER.disable("reference")  # it would swallow any line like `[error]: timeout`
_PARSER.block.ruler.before("table", "count", _count_blocks, {"alt": ["blockquote", "list"]})
_PARSER.inline.ruler.before("text", "count", _count_marks)
_PARSER.inline.ruler.before("emphasis", "dunder", _dunder)
_PARSER.inline.ruler.at("emphasis", _beside_cjk(emphasis.tokenize))
_PARSER.inline.ruler.at("strikethrough", _beside_cjk(strikethrough.tokenize))


# Tokens that outlive a collection count as old, and bring on a full one, which stalls all.
@without_collections()
def parse_within(markdown: str, steps: int) -> Document:
    """Raises `TooMuchMarkup` if it takes more steps."""
    markdown = encodable(markdown)
    if len(markdown) <= _LONGEST_FORMATTED:
        tokens = _PARSER.parse(markdown, {"budget": _Budget(steps)})
        if all(token.level < _DEEPEST for token in tokens):
            return Document(tuple(_blocks(tokens, re.split(r"\r\n?|\n", markdown))))
    return Document((Code(markdown),))


def encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)  # no platform can be sent one


def _blocks(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[Block]:
    styles = [Paragraph(())]  # one for each open container
    firsts: list[tuple[str, int]] = []  # for each open list: its first number, its items so far
    marker = ""
    stream = iter(tokens)
    for token in stream:
        style = styles[-1]
        if marker and token.type not in ("paragraph_open", "heading_open", "inline"):
            yield replace(style, spans=(Span(marker),))
            marker = ""
        match token.type:
            case "inline":
                yield replace(style, spans=_spans(token), marker=marker)
                marker = ""
            case "heading_open":
                styles.append(replace(style, heading=True))
            case "blockquote_open":
                styles.append(replace(style, quoted=True))
            case "bullet_list_open" | "ordered_list_open":
                styles.append(replace(style, depth=style.depth + 1))
                firsts.append(("", 0))
            case "heading_close" | "blockquote_close":
                styles.pop()
            case "bullet_list_close" | "ordered_list_close":
                styles.pop()
                firsts.pop()
            case "list_item_open":
                first, count = firsts[-1]
                firsts[-1] = first or token.info, count + 1
                marker = _marker(token.info, first, count)
            case _:
                yield from _leaf(token, stream, style, lines)


def _marker(written: str, first: str, earlier_items: int) -> str:
    """A list written 1, 1, 1 is counted; other numbers are the writer's."""
    if not written:
        return "•"
    return f"{int(written) + earlier_items}." if written == first else f"{written}."


def _leaf(
    token: Token, stream: Iterator[Token], style: Paragraph, lines: Sequence[str]
) -> Iterator[Block]:
    match token.type:
        case "fence" | "code_block":
            syntax = token.info.strip()
            if not _SYNTAX.fullmatch(syntax):  # a file's name, or code on the fence's own line
                yield replace(style, spans=(Span(syntax, code=True),))
                syntax = ""
            yield Code(token.content.removesuffix("\n"), syntax)
        case "table_open":
            start, end = token.map or (0, 0)
            inside = takewhile(lambda inner: inner.type != "table_close", stream)
            yield _table(list(inside), lines[start:end])
        case "hr":
            yield replace(style, spans=(Span("———"),))


def _spans(inline: Token) -> tuple[Span, ...]:
    """Neighbours of one style are joined, so that a renderer sees `@` and `name` together."""
    spans = (span for span in _styled(inline.children or []) if span.text)
    return tuple(
        Span("".join(span.text for span in run), *style) for style, run in groupby(spans, _STYLE)
    )


def _styled(tokens: Sequence[Token]) -> Iterator[Span]:
    link = None
    open_tags: Counter[str] = Counter()
    links: list[tuple[Token, str | None]] = []  # each open link, and the address around it
    labelled = False  # some text carries the open link's address; an image has its own
    for index, token in enumerate(tokens):
        open_tags[token.tag] += token.nesting
        style = open_tags["strong"] > 0, open_tags["em"] > 0, open_tags["s"] > 0
        match token.type:
            case "text" | "text_special" | "code_inline":
                labelled = labelled or bool(token.content)
                yield Span(token.content, *style, code=token.type == "code_inline", link=link)
            case "softbreak" | "hardbreak":
                yield Span("\n", *style, link=link)
            case "link_open":
                links.append((token, link))
                link, labelled = _web_address(token), False
            case "link_close":
                opening, link = links.pop()
                if not labelled and _web_address(opening) and tokens[index - 1] is not opening:
                    yield Span(" ")
                yield from _after_label(opening, labelled)
                labelled = False
            case "image":  # becomes a link, since showing it would fetch it
                yield Span(token.content, *style, link=_web_address(token))
                yield from _after_label(token, labelled=bool(token.content))


def _target(token: Token) -> str:
    return str(token.attrs.get("href") or token.attrs.get("src") or "")


def _web_address(token: Token) -> str | None:
    """Other schemes could act when tapped."""
    return _target(token) if _WEB_ADDRESS.fullmatch(_target(token)) else None


def _after_label(token: Token, labelled: bool) -> Iterator[Span]:
    if address := _web_address(token):
        if not labelled:
            yield Span(address, link=address)
    elif _target(token) and token.markup != "autolink":
        yield from (Span(" ("), Span(_PARSER.normalizeLinkText(_target(token)), code=True))
        yield Span(")")
    if title := token.attrs.get("title"):
        yield Span(f" ({title})")


def _table(tokens: Sequence[Token], source: Sequence[str]) -> Code:
    rows: list[list[str]] = []
    for token in tokens:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_cell(token))
    # The parser drops the cells that a row has too many, as for a `|` in code.
    if any(_columns(line) > len(rows[0]) for line in source):
        return Code("\n".join(source))
    widths = [min(_WIDEST_PADDING, max(map(cell_len, cells))) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (
        " | ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
    return Code("\n".join(lines))


def _columns(line: str) -> int:
    return len(escapedSplit(line.strip().lstrip("> ").removeprefix("|").removesuffix("|")))


def _cell(inline: Token) -> str:
    return "".join(
        f"{span.text} ({span.link})" if span.link not in (None, span.text) else span.text
        for span in _spans(inline)
    )
