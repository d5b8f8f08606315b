"""What DingTalk delivers, as the port's values. The SDK's types lack quotes, files and voice."""

import mimetypes
import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import (
    AliasChoices,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from adapters.chats.dingtalk.wire import Wire
from adapters.chats.shared.content import DEEPEST, Extras, with_files
from adapters.chats.shared.wire import compact_json
from imbridge.ports.chat import Attachment, Message, MessageRef, Person, Place, Quote
from imbridge.ports.phrase import phrase

QUOTA_USED_UP = "20001"
_KINDS_THAT_BOTS_SEND = {"markdown", "actionCard", "interactiveCard"}
_MENTION = re.compile(r"^\s*@\S+ ?")
OUTSIDER = phrase("This account belongs to another organization.")
_UNNAMED = phrase(
    "DingTalk sent no staff id: the account is outside the organization, or the bot is not "
    "published yet."
)


class _Piece(Wire):
    type: str = Field("", validation_alias=AliasChoices("type", "msgType"))
    text: str | None = None
    content: str | None = None  # in place of `text`, inside a quote
    download_code: str | None = None


class Content(_Piece):
    """The body of a message, of any type."""

    title: str | None = None
    file_name: str | None = None
    recognition: str | None = None  # of a voice message
    summary: str | None = None  # of forwarded messages
    chat_record: object = None
    card_content: object = None  # of a quoted card
    rich_text: tuple[_Piece, ...] = ()

    @property
    def words(self) -> str:
        rich = "".join(piece.text or piece.content or "" for piece in self.rich_text)
        card = "\n".join(_card_values(self.card_content))
        return rich or self.text or self.content or self.recognition or card

    @property
    def forwarded(self) -> str:
        record = self.chat_record or self.summary or ""
        return record if isinstance(record, str) else compact_json(record)

    def extras(self, kind: str) -> Extras:
        extras = Extras()
        if kind == "file" and self.download_code:
            name = self.file_name or "file"
            media_type = mimetypes.guess_type(name)[0] or ""
            extras.files.append(Attachment(name, self.download_code, media_type))
        for piece in (self,) if kind == "picture" else self.rich_text:
            if piece.download_code:
                name = f"picture-{len(extras.files) + 1}.png"  # DingTalk names no format
                extras.files.append(Attachment(name, piece.download_code, "image/png"))
            elif piece.text is None and piece.content is None:
                extras.unread.append(piece.type or kind)
        if "downloadCode" in self.forwarded:
            extras.unread.append("files in forwarded messages")
        return extras


def _or_nothing(value: object, read: ValidatorFunctionWrapHandler) -> object:
    """Kinds that DingTalk does not describe put anything here, and are still to be named."""
    try:
        return read(value)
    except ValidationError:
        return read({})


def _card_values(node: object, depth: int = 0) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(words := node.get("value") or node.get("text"), str):
            yield words
        node = node.get("children")
    if isinstance(node, list) and depth < DEEPEST:
        for child in node:
            yield from _card_values(child, depth + 1)


class Replied(Wire):
    """The message that another one quotes."""

    msg_id: str = ""
    msg_type: str = "text"
    sender_id: str = ""
    sender_nick: str = ""
    created_at: float = 0  # milliseconds
    content: Annotated[Content | str, WrapValidator(_or_nothing)] = ""

    @property
    def body(self) -> Content:
        return self.content if isinstance(self.content, Content) else Content(text=self.content)

    @property
    def words(self) -> str:
        return self.body.words or self.body.forwarded or self.body.title or ""


class _Text(Wire):
    content: str = ""
    is_reply_msg: bool = False
    replied_msg: Replied | None = None


class Incoming(Wire):
    """A message to the robot."""

    msg_id: str
    msgtype: str = "text"
    conversation_id: str
    conversation_type: str
    create_at: float  # milliseconds
    chatbot_corp_id: str = ""
    chatbot_user_id: str = ""
    sender_id: str
    sender_nick: str = ""
    sender_staff_id: str | None = None
    sender_corp_id: str | None = None
    at_users: tuple[Wire, ...] = ()
    session_webhook: str = Field("", repr=False)
    session_webhook_expired_time: float = 0  # milliseconds
    original_process_query_key: str | None = None  # of the quoted message, if the bot sent it
    error_code: str | None = None
    text: _Text = _Text()
    content: Annotated[Content, WrapValidator(_or_nothing)] = Content()

    @property
    def from_a_bot(self) -> bool:
        is_own = self.sender_id == self.chatbot_user_id
        return is_own or (not self.sender_staff_id and self.msgtype in _KINDS_THAT_BOTS_SEND)

    @property
    def sender(self) -> Person:
        """Staff ids are unique only within an organization, so an outsider's is never used."""
        if not self.sender_staff_id:
            return Person(self.sender_id, self.sender_nick, _UNNAMED)
        if not self.sender_corp_id or self.sender_corp_id != self.chatbot_corp_id:
            return Person(self.sender_id, self.sender_nick, OUTSIDER)
        return Person(self.sender_staff_id, self.sender_nick)

    @property
    def place(self) -> Place:
        """The APIs address a direct message by its person, so that is its room."""
        if self.conversation_type == "1":
            return Place(self.sender.id, direct=True)
        return Place(self.conversation_id)

    def message(self, replies_to: str | None) -> Message:
        extras, words = self.content.extras(self.msgtype), self._words().strip()
        # A text, rich or not, may be the bot's name alone.
        is_text = self.msgtype == "text" or self.content.rich_text
        if not (is_text or words or extras.files or self.content.forwarded):
            extras.unread.append(self.msgtype)
        if self.msgtype == "audio" and (note := self._voice_note()):
            extras, words = Extras([note]), ""  # spoken words must not pass for typed ones
        if replied := self.text.replied_msg:
            extras.files += replied.body.extras(replied.msg_type).files
        return Message(
            key=self.msg_id,
            ref=MessageRef(self.place, self.msg_id),
            sender=self.sender,
            text=words,
            sent_at=self.create_at / 1000,
            replies_to=replies_to,
            quotes=tuple(self._quotes()),
            attachments=extras.attachments,
            unsupported=self._failure() or extras.unsupported,
        )

    def _voice_note(self) -> Attachment | None:
        code, words = self.content.download_code or "", (self.content.recognition or "").strip()
        note = Attachment("voice", code, spoken_by=self.sender, transcript=words)
        return note if code or words else None

    def _words(self) -> str:
        """DingTalk takes the bot's mention out of plain text, but leaves it in rich text."""
        if self.msgtype == "chatRecord":
            return ""
        if not self.content.rich_text:
            return self.text.content or self.content.words
        pieces = [piece.text or "" for piece in self.content.rich_text]
        mentions = [at for at, piece in enumerate(pieces) if _MENTION.match(piece)]
        if mentions and len(self.at_users) == 1:  # among several, the bot's cannot be told
            pieces[mentions[0]] = _MENTION.sub("", pieces[mentions[0]])
        return "".join(pieces)

    def _quotes(self) -> Iterator[Quote]:
        if replied := self.text.replied_msg:
            is_own = replied.sender_id == self.sender_id
            author = self.sender if is_own else Person(replied.sender_id, replied.sender_nick)
            extras = replied.body.extras(replied.msg_type)
            if not (text := with_files(replied.words, extras.attachments)):
                extras.unread.append(replied.msg_type)
            from_bridge = replied.sender_id == self.chatbot_user_id
            yield Quote(author, text, from_bridge, unsupported=extras.unsupported)
        elif self.text.is_reply_msg:
            yield Quote(Person(""), "", unsupported="message")
        if self.content.forwarded:
            yield Quote(Person(""), self.content.forwarded)

    def _failure(self) -> str | None:
        if self.error_code == QUOTA_USED_UP:
            return f"DingTalk error {self.error_code} (the monthly API quota is used up)"
        return self.error_code and f"DingTalk error {self.error_code}"
