"""All that a person can see in a Feishu message, as text and files."""

import json
import re
from collections.abc import Iterator

from adapters.chats.feishu.wire import Post
from adapters.chats.shared.content import DEEPEST, TOO_DEEP, Extras, fenced
from imbridge.ports.chat import Attachment, Person

FORWARD = "merge_forward"

_PLACEHOLDER = re.compile(r"(@_user_\d+|@_all)( ?)")
# Feishu links whatever looks like a host or a mail address, `setup.py` and `git@host.org` too.
_OWN_LINK = re.compile(r"\[([^\[\]\s]{1,2000})\]\((?:mailto:|https?://)?\1/?\)")
_KEY = re.compile(r"[\w-]{1,200}")
_WORDS_OF_A_CARD = ("title", "content", "text")
_NOT_SHOWN = ("config", "behaviors", "value", "confirm", "content_v2")

Node = dict[str, object]


class Content(Extras):
    """Reads messages, and keeps what is not words."""

    def read(self, post: Post, author: Person, without: str = "") -> str:
        """`without` is the id of someone whose mentions are left out."""
        known = len(self.files)
        try:
            body = json.loads(post.content)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            self.unread.append(_name_of(post.kind))
            return ""
        text = self._words(post, body, author)
        if post.upper_message_id and self.files[known:]:  # Feishu does not hand these out
            self.unread.append("file in a forward")
            del self.files[known:]
        names = {"@_all": "@all"} | {each.key: f"@{each.name}" for each in post.mentions}
        dropped = {each.key for each in post.mentions if each.id == without}

        def named(found: re.Match[str]) -> str:
            return "" if found[1] in dropped else names.get(found[1], found[1]) + found[2]

        return _PLACEHOLDER.sub(named, text).strip()

    def _words(self, post: Post, body: Node, author: Person) -> str:
        match post.kind:
            case "text":
                return _OWN_LINK.sub(r"\1", _text(body, "text"))
            case "post":
                return self._rich_text(post, body)
            case "interactive":
                return "\n".join(self._card(body))
            case "image" | "file" | "media":
                self._keep(post, body)
            case "audio":
                self._keep(post, body | {"file_name": "voice.opus"}, "audio/ogg", author)
            case _:
                self.unread.append(_name_of(post.kind))
        return ""

    def _keep(
        self, post: Post, node: Node, media_type: str = "", speaker: Person | None = None
    ) -> None:
        """A video also has the key of its cover."""
        kind = "file" if node.get("file_key") else "image"
        key = _text(node, f"{kind}_key")
        if node.get("is_folder") or not _KEY.fullmatch(key):
            self.unread.append("folder" if node.get("is_folder") else kind)
            return
        name = _text(node, "file_name") or ("picture.png" if kind == "image" else "file")
        handle = f"{post.message_id}/resources/{key}?type={kind}"
        media_type = "image/png" if kind == "image" else media_type
        self.files.append(Attachment(name, handle, media_type, spoken_by=speaker))

    def _rich_text(self, post: Post, body: Node) -> str:
        for file in _nodes(body.get("files")):
            self._keep(post, file)
        if "content" not in body:  # it is under the name of its language
            body = next(_nodes([*body.values()]), {})
        rows = body.get("content")
        lines = [
            "".join(self._element(post, node) for node in _nodes(row))
            for row in (rows if isinstance(rows, list) else ())
        ]
        return "\n".join([_text(body, "title"), *lines])

    def _element(self, post: Post, node: Node) -> str:
        text = _text(node, "text")
        match tag := _text(node, "tag"):
            case "text" | "md":
                return text
            case "a":
                address = _text(node, "href")
                is_own = text.rstrip("/") in ("", *_spellings(address.rstrip("/")))
                return (text or address) if is_own or not address else f"{text} ({address})"
            case "at":
                return _text(node, "user_id")
            case "code_block":
                return fenced(text.removesuffix("\n"), _text(node, "language").lower())
            case "emotion":
                return f"[{_text(node, 'emoji_type')}]"
            case "hr":
                return "---"
            case "img" | "media":
                self._keep(post, node)
            case _:
                self.unread.append(_name_of(tag))
        return ""

    def _card(self, node: object, depth: int = 0) -> Iterator[str]:
        if depth > DEEPEST:
            self.unread.append(TOO_DEEP)
        elif isinstance(node, list):
            for each in node:
                yield from self._card(each, depth + 1)
        elif isinstance(node, dict):
            if node.get("tag") in ("img", "img_combination", "chart", "table"):
                self.unread.append(f"{node['tag']} in a card")
            for key, value in sorted(node.items(), key=lambda pair: pair[0] != "header"):
                if key in _WORDS_OF_A_CARD and isinstance(value, str) and value:
                    yield value
                elif key not in _NOT_SHOWN:
                    yield from self._card(value, depth + 1)


def _spellings(address: str) -> tuple[str, str]:
    """What someone may have typed, for Feishu to make this link of it."""
    return address, re.sub(r"\A(?:mailto:|https?://)", "", address)


def _text(node: Node, key: str) -> str:
    return value if isinstance(value := node.get(key), str) else ""


def _nodes(value: object) -> Iterator[Node]:
    return (each for each in (value if isinstance(value, list) else ()) if isinstance(each, dict))


def _name_of(kind: str) -> str:
    return "forward" if kind == FORWARD else kind.replace("_", " ") or "unknown content"
