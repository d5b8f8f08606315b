"""All that people see of a post's blocks, attachments and files. What cannot be read is named."""

from collections.abc import Iterable
from dataclasses import replace

from adapters.chats.shared.content import DEEPEST, TOO_DEEP, Extras, fenced
from adapters.chats.slack.markup import as_typed, link
from adapters.chats.slack.people import UserDirectory
from adapters.chats.slack.wire import Inset, Post, SharedFile

# Where the many kinds of block and element keep their words, in the order in which they are shown.
_SHOWN = (
    *("label", "title", "subtitle", "text", "description", "body", "details", "output"),
    *("fields", "elements", "blocks", "child_blocks", "tasks", "element", "placeholder"),
    *("accessory", "actions", "hint"),
)
_INVISIBLE = ("divider", "overflow")


class Content(Extras):
    """Turns the parts of one post into text, and collects the rest."""

    def __init__(self, people: UserDirectory) -> None:
        super().__init__()
        self._people = people

    def own_words(self, post: Post, text: str) -> str:
        """A person's `text` has all that is in their rich text, and none of their other blocks."""
        blocks = [b for b in post.blocks if not (post.text and _kind(b) == "rich_text")]
        self._keep(post.files)
        return _lines([as_typed(text, self._people), self._read(blocks)])

    def whole(self, post: Post) -> str:
        if not post.bot_id:
            words = self.own_words(post, post.text or "")
        else:  # with blocks, an app's `text` is only for notifications
            self._keep(post.files)
            words = self._read(post.blocks) or as_typed(post.text or "", self._people)
        return _lines([words, *map(self.inset, post.attachments)])

    def inset(self, inset: Inset) -> str:
        self._keep(inset.files)
        heading = inset.title and link(inset.title_link or inset.title, inset.title)
        fields = (": ".join(filter(None, (each.title, each.value))) for each in inset.fields)
        marked_up = _lines([inset.pretext, heading, inset.text, *fields])
        # A shared message has its words twice, as `text` and as blocks.
        shared = [] if inset.text else inset.message_blocks
        words = [
            as_typed(marked_up, self._people),
            self._read([*inset.blocks, *shared, *inset.actions]),
            *map(self.inset, inset.attachments),
            inset.image_url and self._linked("image", inset.image_url, ""),
        ]
        if not any(words) and not inset.files:
            words = [as_typed(inset.fallback or "", self._people)]
            self.unread += [] if inset.fallback else ["attachment"]
        return _lines([*words, None if inset.is_forward else inset.footer])

    def _keep(self, files: Iterable[SharedFile]) -> None:
        for file in files:
            if attachment := file.attachment:
                if file.subtype == "slack_audio":
                    speaker = self._people.person(file.user or "", file.user_team)
                    attachment = replace(attachment, spoken_by=speaker)
                self.files.append(attachment)
            else:
                self.unread.append("external file" if file.is_external else "unavailable file")

    def _read(self, node: object, depth: int = 0, between: str = "\n") -> str:
        if depth > DEEPEST:
            self.unread.append(TOO_DEEP)
            return ""
        if isinstance(node, list | tuple):
            return between.join(filter(None, (self._read(each, depth + 1) for each in node)))
        if isinstance(node, dict):
            return self._leaf(node) or self._branch(node, depth + 1)
        return node if isinstance(node, str) else ""

    def _leaf(self, node: dict[str, object]) -> str | None:
        match node:
            case {"type": "mrkdwn" | "plain_text", "text": str(text)}:
                return as_typed(text, self._people)
            case {"type": "text", "text": str(text), "style": {"code": True}}:
                return f"`{text}`"
            case {"type": "link" | "button", "url": str(url)}:
                return link(url, self._read(node.get("text"), DEEPEST - 1))
            case {"type": "user", "user_id": str(user_id)}:
                return f"@{self._people.name(user_id) or user_id}"
            case {"type": "channel", "channel_id": str(name)}:
                return f"#{name}"
            case {"type": "usergroup", "usergroup_id": str(name)} | {"range": str(name)}:
                return f"@{name}"
            case {"type": "emoji", "name": str(name)}:
                return f":{name}:"
            case {"type": "date", "fallback": str(text)} | {"type": "color", "value": str(text)}:
                return text
            case {"type": "image" | "video" as kind}:
                address = node.get("image_url") or node.get("video_url") or ""
                return self._linked(str(kind), str(address), str(node.get("alt_text", "")))
        return None

    def _branch(self, node: dict[str, object], depth: int) -> str:
        match node:
            case {"type": "rich_text_section" | "rich_text_quote", "elements": elements}:
                return self._read(elements, depth, "")
            case {"type": "rich_text_preformatted", "elements": elements}:
                return fenced(self._read(elements, depth, ""))
            case {"type": "rich_text_list", "elements": list(items)}:
                return _lines(f"- {self._read(item, depth)}" for item in items)
            case {"rows": list(rows)}:
                table = (row for row in rows if isinstance(row, list))
                return _lines(" | ".join(self._read(cell, depth) for cell in row) for row in table)
        shown = [node[key] for key in _SHOWN if key in node]
        if not shown and _kind(node) not in _INVISIBLE:
            self.unread.append(_kind(node))
        return self._read(shown, depth)

    def _linked(self, kind: str, address: str, about: str) -> str:
        """The bridge fetches nothing from an address that a post names."""
        self.unread.append(f"linked {kind}")
        return f"[{' '.join(filter(None, (f'{kind}:', about, address)))}]"


def _kind(block: object) -> str:
    return str(block.get("type", "block")) if isinstance(block, dict) else "block"


def _lines(lines: Iterable[str | None]) -> str:
    return "\n".join(filter(None, lines))
