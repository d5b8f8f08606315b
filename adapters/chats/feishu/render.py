"""Documents, drafts and cards, all as Feishu cards: only those can be edited without a limit."""

from adapters.chats.shared.markdown import MarkdownWriter
from adapters.chats.shared.wire import compact_json, encodable
from approvals_cards import Card, feishu
from imbridge.ports.chat import Draft, Part
from imbridge.ports.split import plain, split
from imbridge.ports.text import Code, Document


class _Writer(MarkdownWriter):
    def escape(self, text: str) -> str:
        return feishu.escape(text)

    def is_inert(self, code: str) -> bool:
        return feishu.is_inert(code)

    def verbatim(self, code: Code) -> str:
        return feishu.verbatim(code.text, code.syntax)

    def mention(self, user_id: str) -> str:
        return feishu.mention(user_id)


def render(body: Document | Draft | Card) -> list[Part]:
    if isinstance(body, Card):
        cards = [feishu.render(body)]
    else:
        document = body.document if isinstance(body, Draft) else body
        pieces = split(document, lambda piece: feishu.fits(_card(piece)))
        cards = [*map(_card, pieces or [Document(())])]
    return [Part(encodable(compact_json(card))) for card in cards]


def _card(document: Document) -> feishu.Element:
    summary = "".join(map(plain, document.blocks[:1]))
    return feishu.message(summary, [feishu.markdown(_Writer().write(document))])
