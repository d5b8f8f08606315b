"""The parts of Discord's payloads that we read."""

from typing import Annotated

from pydantic import AliasPath, Field, OnErrorOmit, RootModel, StringConstraints

from adapters.chats.shared.wire import Wire

Snowflake = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,20}$")]

_EPOCH = 1_420_070_400
_MESSAGE_CONTENT_FLAGS = 1 << 18 | 1 << 19
_VOICE_FLAG = 1 << 13
_THREAD_TYPES = (10, 11, 12)
_TYPES_WITH_THREADS = (0, 5)  # text and announcement channels


def created_at(snowflake: str) -> float:
    """Every id holds its time."""
    return _EPOCH + (int(snowflake) >> 22) / 1000


class Created(Wire):
    """Anything that Discord has made, by its id."""

    id: Snowflake


class User(Created):
    """A person or a bot."""

    username: str = ""
    global_name: str = ""
    bot: bool = False

    @property
    def name(self) -> str:
        return self.global_name or self.username


class Application(Created):
    """The bot's settings in the developer portal."""

    flags: int = 0
    bot_public: bool = False
    interactions_endpoint_url: str = ""

    @property
    def reads_content(self) -> bool:
        return bool(self.flags & _MESSAGE_CONTENT_FLAGS)


class Channel(Created):
    """A channel, a thread or a direct conversation."""

    type: int
    guild_id: Snowflake | None = None
    parent_id: Snowflake | None = None  # a thread's channel, but a channel's category

    @property
    def is_thread(self) -> bool:
        return self.type in _THREAD_TYPES

    @property
    def has_threads(self) -> bool:
        return self.type in _TYPES_WITH_THREADS


class Guild(Created):
    """A server that the bot is in."""

    name: str = ""
    permissions: int = 0  # the bot's, before any channel's own settings


class Role(Created):
    """A role of a server. Discord makes one for each bot."""

    bot_id: str | None = Field(None, validation_alias=AliasPath("tags", "bot_id"))


class SharedFile(Created):
    """An attachment. Its address expires."""

    filename: str = "file"
    content_type: str = ""
    size: int | None = None
    url: str = ""


class Body(Wire):
    """What a message shows. A forward has only this of its original."""

    content: str = ""
    flags: int = 0
    mentions: tuple[User, ...] = ()
    mention_roles: tuple[str, ...] = ()
    attachments: tuple[SharedFile, ...] = ()
    embeds: tuple[dict[str, object], ...] = ()
    components: tuple[dict[str, object], ...] = ()
    sticker_items: tuple[object, ...] = ()
    poll: object = None

    @property
    def is_voice(self) -> bool:
        return bool(self.flags & _VOICE_FLAG)


class Snapshot(Wire):
    """A forwarded message."""

    message: Body


class Post(Body):
    """A message."""

    id: Snowflake
    channel_id: Snowflake
    author: User
    type: int = 0
    guild_id: Snowflake | None = None  # only in events
    channel_type: int | None = None  # likewise, and not in all of them
    webhook_id: str | None = None
    application_id: str | None = None
    edited_timestamp: str | None = None
    mention_everyone: bool = False
    replies_to: str | None = Field(
        None, validation_alias=AliasPath("message_reference", "message_id")
    )
    referenced_message: "Post | None" = None
    message_snapshots: tuple[Snapshot, ...] = ()


class Interaction(Created):
    """A click."""

    token: str
    custom_id: str = Field(validation_alias=AliasPath("data", "custom_id"))
    message: Created
    member_user: User | None = Field(None, validation_alias=AliasPath("member", "user"))
    user: User | None = None  # in a direct conversation


class GatewayInfo(Wire):
    """Where to connect, and how many more sessions may be started today."""

    url: str
    remaining: int = Field(validation_alias=AliasPath("session_start_limit", "remaining"))
    reset_after: int = Field(validation_alias=AliasPath("session_start_limit", "reset_after"))


class Frame(Wire):
    """One message of the gateway."""

    op: int
    d: object = None
    s: int = 0
    t: str = ""


Posts = RootModel[list[OnErrorOmit[Post]]]
Guilds = RootModel[list[Guild]]
Roles = RootModel[list[Role]]
