"""All that a person can see in a Discord message, as text and files."""

import re
from collections.abc import Iterator

from adapters.chats.discord.wire import Body, Post
from adapters.chats.shared.content import DEEPEST, TOO_DEEP, Extras
from imbridge.ports.chat import Attachment, Person

_MENTION = re.compile(r"<@!?(\d+)>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
# The parts of embeds and components, in the order in which they are shown.
_WORDS = ("name", "title", "url", "description", "value", "content", "text", "label")
_PARTS = ("author", "fields", "footer", "components", "accessory")
_MEDIA = ("image", "video", "media", "items", "file")


class Content(Extras):
    """Reads messages, and keeps what is not words."""

    def words(self, text: str, body: Body) -> str:
        """As the author saw them."""
        names = {user.id: f"@{user.name}" for user in body.mentions}
        return _EMOJI.sub(r"\1", _MENTION.sub(lambda found: names.get(found[1], found[0]), text))

    def keep_extras(self, body: Body, holder: Post, author: Person) -> None:
        """`holder` is the message that Discord can be asked for: a forward has no id of its own."""
        self.files += (
            Attachment(
                file.filename,
                f"{holder.channel_id}/{holder.id}/{file.id}",
                file.content_type,
                file.size,
                spoken_by=author if body.is_voice else None,
            )
            for file in body.attachments
        )
        self.unread += ["sticker"] * bool(body.sticker_items) + ["poll"] * bool(body.poll)

    def whole(self, body: Body, holder: Post, author: Person) -> str:
        self.keep_extras(body, holder, author)
        parts = (line for part in (*body.embeds, *body.components) for line in self._lines(part))
        return self.words("\n".join(filter(None, (body.content, *parts))), body)

    def previews(self, body: Body) -> list[str]:
        """Those that Discord adds to a person's links. Their pictures are behind the links."""
        return ["\n".join(Content()._lines(embed)) for embed in body.embeds]

    def _lines(self, node: object, depth: int = 0) -> Iterator[str]:
        if depth > DEEPEST:
            self.unread.append(TOO_DEEP)
        elif isinstance(node, list):
            for each in node:
                yield from self._lines(each, depth + 1)
        elif isinstance(node, dict):
            yield from (text for key in _WORDS if isinstance(text := node.get(key), str) and text)
            self.unread += ["embedded media"] * any(node.get(key) for key in _MEDIA)
            for key in _PARTS:
                yield from self._lines(node.get(key) or (), depth + 1)
