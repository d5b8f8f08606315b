"""A message's text, plain or rich, as Markdown."""

from collections.abc import Iterator
from typing import Any

import telegram
from telegram import MessageEntity, User

from adapters.chats.shared.content import DEEPEST, TOO_DEEP, Extras, fenced
from adapters.chats.telegram.content import UNREAD, files_in
from adapters.chats.telegram.people import first_author

MENTION = "\0"  # holds the place of the bot's name; Telegram's text never has this character

_ENTITIES = ("mention", "text_mention", "bot_command", "text_link", "code", "pre")
# Where rich blocks and spans keep their words, in the order in which they are shown.
_SHOWN = (
    *("summary", "text", "alternative_text", "expression", "blocks", "items"),
    *("button", "buttons", "caption", "credit"),
)
_INVISIBLE = ("divider", "anchor")


class Words(Extras):
    """Reads one message. `MENTION` stands for the bot's name, if `bot` is given."""

    def __init__(
        self, message: telegram.Message, bot: User | None = None, *, mark_code: bool = True
    ) -> None:
        super().__init__()
        self.commands_the_bot = False  # as in /stop@name
        self.mentions_others = False
        self._bot = bot
        self._mark_code = mark_code
        self._photo_name = f"photo-{message.message_id}"
        self._author = first_author(message)
        self.unread += message.api_kwargs.get(UNREAD, ())
        fields = message.to_dict()
        self.files += files_in(fields, self._photo_name, self._author)
        plain = "".join(self._piece(*each) for each in pieces(message))
        self.text = self._rich(fields.get("rich_message", {}).get("blocks"), 0, "\n\n") or plain

    def _piece(self, text: str, entity: MessageEntity | None) -> str:
        return self._marked(text, entity.to_dict()) if entity else text

    def _marked(self, text: str, mark: dict[str, Any]) -> str:
        """An entity and a span of rich text have the same fields."""
        bot = self._bot
        name = f"@{bot.username}".lower() if bot else MENTION
        match mark.get("type"):
            case "mention" | "text_mention":
                if text.lower() == name or (bot and mark.get("user", {}).get("id") == bot.id):
                    return MENTION
                self.mentions_others = True
            case "bot_command" if text.lower().endswith(name):
                self.commands_the_bot = True
                return text[: -len(name)]
            case "code" if self._mark_code:
                return f"`` {text} ``" if "`" in text else f"`{text}`"
            case "pre" if self._mark_code:
                return f"\n{fenced(text, mark.get('language', ''))}\n"
            case "heading" if self._mark_code:
                return f"# {text}"
        return f"{text} ({url})" if (url := mark.get("url")) not in (None, text) else text

    def _rich(self, node: object, depth: int, between: str = "") -> str:
        if depth > DEEPEST:
            self.unread.append(TOO_DEEP)
            return ""
        if isinstance(node, list):
            return between.join(filter(None, (self._rich(each, depth + 1) for each in node)))
        if isinstance(node, dict):
            return self._block(node, depth + 1)
        return node if isinstance(node, str) else ""

    def _block(self, node: dict[str, Any], depth: int) -> str:
        files = [*files_in(node, f"{self._photo_name}-{len(self.files) + 1}", self._author)]
        self.files += files
        rows = [" | ".join(self._rich(c, depth) for c in row) for row in node.get("cells", ())]
        shown = [
            self._rich(node[key], depth, "\n" if key in ("blocks", "items", "buttons") else "")
            for key in _SHOWN
            if key in node
        ]
        kind = node.get("type")
        if kind == "map" or not (files or rows or shown or kind in (None, *_INVISIBLE)):
            self.unread.append(str(kind))
        text = self._marked("\n".join(filter(None, [*rows, *shown])), node)
        if "label" not in node:
            return text
        box = "[x] " if node.get("is_checked") else "[ ] " * bool(node.get("has_checkbox"))
        return f"{node['label']} {box}" + text.replace("\n", "\n  ")


def pieces(message: telegram.Message) -> Iterator[tuple[str, MessageEntity | None]]:
    """Cut the text at its mentions, commands, links and code, whose offsets count UTF-16 units."""
    encoded = (message.text or message.caption or "").encode("utf-16-le", "replace")
    position = 0
    for entity in sorted(message.entities or message.caption_entities, key=lambda e: e.offset):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.type in _ENTITIES and start >= position:
            yield encoded[position:start].decode("utf-16-le", "replace"), None
            yield encoded[start:end].decode("utf-16-le", "replace"), entity
            position = end
    yield encoded[position:].decode("utf-16-le", "replace"), None
