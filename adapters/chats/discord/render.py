"""Documents and cards as Discord messages."""

from adapters.chats.shared.markdown import MarkdownWriter, quoted_address
from adapters.chats.shared.wire import compact_json, encodable
from approvals_cards import Card, discord
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import plain, split
from imbridge.ports.text import Block, Code, Document, Paragraph, Span


class _Writer(MarkdownWriter):
    heading = "###"
    space = " "

    def escape(self, text: str) -> str:
        return discord.escape(text)

    def is_inert(self, code: str) -> bool:
        return True

    def verbatim(self, code: Code) -> str:
        return discord.verbatim(code.text, code.syntax)

    def mention(self, user_id: str) -> str:
        return discord.mention(user_id)

    def link(self, label: str, span: Span, address: str) -> str:
        """Discord links no label that holds an escape, or that looks like another address."""
        target = f"<{quoted_address(address)}>"
        if span.text == address:
            return target
        if "\\" in label or "]" in label or "://" in label or not label.strip():
            return f"{label} ({target})"
        return f"[{label}]({target})"

    def gap(self, previous: Block, block: Block) -> str:
        """Discord shows every empty line."""
        if isinstance(previous, Paragraph) and isinstance(block, Paragraph):
            return "\n" if previous.heading or (previous.depth and block.depth) else "\n\n"
        return "\n"


_WRITER = _Writer()


def render(body: Document | Draft | Card) -> list[Part]:
    if isinstance(body, Card):
        contents = [discord.render(body)]
    else:
        pieces = split(body.document if isinstance(body, Draft) else body, _fits)
        texts = ((_WRITER.write(piece), piece.mentions) for piece in pieces)
        # Discord takes no blank message.
        contents = [discord.message(text, people) for text, people in texts if text.strip()]
    return [Part(encodable(compact_json(each))) for each in contents or [discord.message("…")]]


def _fits(document: Document) -> bool:
    words = "".join(map(plain, document.blocks))  # never longer than their Markdown, and quicker
    return discord.fits(words) and discord.fits(_WRITER.write(document))
