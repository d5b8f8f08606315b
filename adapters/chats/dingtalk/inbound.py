"""What DingTalk delivers, as the port's values. The SDK's types lack quotes, files and voice."""

import mimetypes
import re
from collections.abc import Iterator

from pydantic import Field, Json, ValidationError, ValidatorFunctionWrapHandler, field_validator

from adapters.chats.dingtalk.wire import Wire, compact_json
from imbridge.ports.chat import Attachment, Message, MessageRef, Person, Place, Quote
from imbridge.ports.phrase import phrase

QUOTA_USED_UP = "20001"
_WRITTEN = {"text", "richText", "markdown", "chatRecord"}
_KINDS_THAT_BOTS_SEND = {"markdown", "actionCard", "interactiveCard"}
_MENTION = re.compile(r"^\s*@\S+ ?")
_OUTSIDER = phrase("This account belongs to another organization.")
_UNNAMED = phrase(
    "DingTalk sent no staff id: the account is outside the organization, or the bot is not "
    "published yet."
)


class _Piece(Wire):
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
    rich_text: tuple[_Piece, ...] = ()

    @property
    def words(self) -> str:
        rich = "".join(piece.text or piece.content or "" for piece in self.rich_text)
        return rich or self.text or self.recognition or ""

    def attachments(self, kind: str) -> Iterator[Attachment]:
        if kind == "file" and self.download_code:
            name = self.file_name or "file"
            yield Attachment(name, self.download_code, mimetypes.guess_type(name)[0] or "")
        pictures = (self,) if kind == "picture" else self.rich_text
        for number, code in enumerate(filter(None, (p.download_code for p in pictures)), 1):
            yield Attachment(f"picture-{number}.png", code, "image/png")  # DingTalk names no format


class Replied(Wire):
    """The message that another one quotes."""

    msg_id: str = ""
    msg_type: str = "text"
    sender_id: str = ""
    sender_nick: str = ""
    created_at: float = 0  # milliseconds
    content: Content | str | None = None

    @property
    def words(self) -> str:
        if isinstance(self.content, Content):
            return self.content.words or self.content.summary or self.content.title or ""
        return self.content or ""


class _Text(Wire):
    content: str = ""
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
    content: Content = Content()

    @field_validator("content", mode="wrap")
    @classmethod
    def _or_nothing(cls, value: object, read: ValidatorFunctionWrapHandler) -> object:
        """Kinds that DingTalk does not describe put anything here, and are still to be named."""
        try:
            return read(value)
        except ValidationError:
            return read({})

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
            return Person(self.sender_id, self.sender_nick, _OUTSIDER)
        return Person(self.sender_staff_id, self.sender_nick)

    @property
    def place(self) -> Place:
        """The APIs address a direct message by its person, so that is its room."""
        if self.conversation_type == "1":
            return Place(self.sender.id, direct=True)
        return Place(self.conversation_id)

    def message(self, replies_to: str | None) -> Message:
        attachments = list(self.content.attachments(self.msgtype))
        is_readable = self.msgtype in _WRITTEN or attachments or self.content.recognition
        if (replied := self.text.replied_msg) and isinstance(replied.content, Content):
            attachments += replied.content.attachments(replied.msg_type)
        return Message(
            key=self.msg_id,
            ref=MessageRef(self.place, self.msg_id),
            sender=self.sender,
            text=self._words().strip(),
            sent_at=self.create_at / 1000,
            replies_to=replies_to,
            quotes=tuple(self._quotes()),
            attachments=tuple(attachments),
            unsupported=self._failure() or (None if is_readable else self.msgtype),
        )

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
        if (replied := self.text.replied_msg) and replied.words:
            is_own = replied.sender_id == self.sender_id
            author = self.sender if is_own else Person(replied.sender_id, replied.sender_nick)
            yield Quote(author, replied.words, replied.sender_id == self.chatbot_user_id)
        if forwarded := self.content.chat_record or self.content.summary:
            text = forwarded if isinstance(forwarded, str) else compact_json(forwarded)
            yield Quote(Person(""), text)

    def _failure(self) -> str | None:
        if self.error_code == QUOTA_USED_UP:
            return f"DingTalk error {self.error_code} (the monthly API quota is used up)"
        return self.error_code and f"DingTalk error {self.error_code}"


class _Pressed(Wire):
    action_ids: tuple[str, ...] = ()
    params: dict[str, object] = Field(default_factory=dict)


class _ClickContent(Wire):
    card_private_data: _Pressed


class CardClick(Wire):
    """The callback for a press of a card's button."""

    user_id: str
    corp_id: str = ""
    out_track_id: str | None = None
    content: Json[_ClickContent]

    @property
    def token(self) -> str:
        """The shared template sends a button's id as the action; an owner's, as a parameter."""
        pressed = self.content.card_private_data
        return str(pressed.params.get("token") or next(iter(pressed.action_ids), ""))

    def sender(self, *, is_colleague: bool, name: str) -> Person:
        if is_colleague:
            return Person(self.user_id, name)
        return Person(f"{self.corp_id}/{self.user_id}", doubt=_OUTSIDER)
