"""The parts of Feishu's payloads that we read."""

from typing import Annotated

from pydantic import AliasChoices, AliasPath, Field, OnErrorOmit, StringConstraints

from adapters.chats.shared.wire import Wire

Key = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,200}$")]  # safe in a path


class Mention(Wire):
    """What a placeholder such as `@_user_1` stands for."""

    key: str
    id: str = Field("", validation_alias=AliasChoices(AliasPath("id", "open_id"), "id"))
    name: str = ""


class Post(Wire):
    """A message. An event and the API give the same things under different names."""

    message_id: Key
    chat_id: str = ""
    chat_type: str = ""  # only in events
    root_id: str = ""
    parent_id: str = ""
    thread_id: str = ""
    upper_message_id: str = ""  # the forward that holds it
    create_time: int = 0  # milliseconds
    deleted: bool = False
    kind: str = Field("", validation_alias=AliasChoices("message_type", "msg_type"))
    content: str = Field("", validation_alias=AliasChoices("content", AliasPath("body", "content")))
    mentions: tuple[Mention, ...] = ()


class Sender(Wire):
    """Who wrote a message or clicked."""

    id: str = Field(
        "", validation_alias=AliasChoices(AliasPath("sender_id", "open_id"), "open_id", "id")
    )
    sender_type: str = "user"
    tenant_key: str = ""


class FetchedPost(Post):
    """A message that was asked for."""

    sender: Sender = Sender()


class Page(Wire):
    """Messages, from the API."""

    items: tuple[OnErrorOmit[FetchedPost], ...] = ()
    has_more: bool = False
    page_token: str = ""


class Event(Wire):
    """What every event has."""

    id: str = Field(validation_alias=AliasPath("header", "event_id"))
    kind: str = Field(validation_alias=AliasPath("header", "event_type"))
    tenant_key: str | None = Field(None, validation_alias=AliasPath("header", "tenant_key"))


class MessageEvent(Event):
    """im.message.receive_v1."""

    sender: Sender = Field(validation_alias=AliasPath("event", "sender"))
    post: Post = Field(validation_alias=AliasPath("event", "message"))


class ClickEvent(Event):
    """card.action.trigger."""

    sender: Sender = Field(validation_alias=AliasPath("event", "operator"))
    token: str = Field(validation_alias=AliasPath("event", "action", "value", "token"))
    message_id: Key = Field(validation_alias=AliasPath("event", "context", "open_message_id"))


class Bot(Wire):
    """The app's bot."""

    open_id: str = Field(validation_alias=AliasPath("bot", "open_id"))
    name: str = Field("", validation_alias=AliasPath("bot", "app_name"))
    status: int = Field(2, validation_alias=AliasPath("bot", "activate_status"))

    @property
    def is_enabled(self) -> bool:
        return self.status == 2
