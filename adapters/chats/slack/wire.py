"""The parts of Slack's payloads that we read."""

from pydantic import AliasPath, Field

from adapters.chats.shared.wire import Wire
from imbridge.ports.chat import Attachment


class Identity(Wire):
    """The bot, from auth.test."""

    user_id: str
    user: str = ""
    team_id: str | None = None
    enterprise_id: str | None = None
    url: str = "https://slack.com/"  # the workspace's


class Profile(Wire):
    """The names in a user's profile."""

    display_name: str | None = None
    real_name: str | None = None


class User(Wire):
    """A Slack user."""

    id: str = ""
    name: str | None = None
    username: str | None = None
    real_name: str | None = None
    team_id: str | None = None
    profile: Profile = Profile()


class SharedFile(Wire):
    """A file that is attached to a message."""

    id: str | None = None
    file_access: str | None = None
    name: str | None = None
    mimetype: str | None = None
    size: int | None = None
    url_private: str | None = None
    url_private_download: str | None = None
    is_external: bool = False
    subtype: str | None = None  # "slack_audio" for a clip that was recorded in Slack
    user: str | None = None  # who uploaded it, whoever shares it now
    user_team: str | None = None

    @property
    def attachment(self) -> Attachment | None:
        if self.is_external or not (address := self.url_private_download or self.url_private):
            return None
        return Attachment(self.name or "file", address, self.mimetype or "", self.size)


class InsetField(Wire):
    """A labelled value in an `Inset`."""

    title: str | None = None
    value: str | None = None


class Inset(Wire):
    """An `attachments` entry: a shared message, the preview of a link, or an app's panel."""

    is_share: bool = False
    is_msg_unfurl: bool = False
    author_id: str | None = None
    author_name: str | None = None
    service_name: str | None = None
    pretext: str | None = None
    title: str | None = None
    title_link: str | None = None
    text: str | None = None
    fields: tuple[InsetField, ...] = ()
    footer: str | None = None
    fallback: str | None = None
    image_url: str | None = None
    blocks: tuple[object, ...] = ()
    actions: tuple[object, ...] = ()
    message_blocks: tuple[object, ...] = Field(
        (), validation_alias=AliasPath("message_blocks", 0, "message", "blocks")
    )
    files: tuple[SharedFile, ...] = ()
    attachments: "tuple[Inset, ...]" = ()

    @property
    def is_forward(self) -> bool:
        return self.is_share or self.is_msg_unfurl


class Edit(Wire):
    """When a post was last edited."""

    ts: str = ""


class Post(Wire):
    """A `message` or `app_mention` event, or an entry of a thread's history."""

    ts: str = Field(pattern=r"^[0-9]+(\.[0-9]+)?$")
    subtype: str | None = None
    channel: str = ""
    channel_type: str | None = None
    thread_ts: str | None = None
    parent_user_id: str | None = None
    user: str | None = None
    user_profile: Profile | None = None
    user_team: str | None = None
    team: str | None = None
    bot_id: str | None = None
    username: str | None = None
    bot_profile: User = User()
    edited: Edit | None = None
    text: str | None = None
    files: tuple[SharedFile, ...] = ()
    blocks: tuple[object, ...] = ()
    attachments: tuple[Inset, ...] = ()
    # Of the subtype `message_changed`.
    message: "Post | None" = None
    previous_text: str | None = Field(None, validation_alias=AliasPath("previous_message", "text"))


class Event(Wire):
    """The envelope of an event."""

    event: Post
    is_ext_shared_channel: bool | None = None


class Action(Wire):
    """One press of a button."""

    action_id: str = ""
    value: str | None = None
    action_ts: str | None = None


class Container(Wire):
    """Where the message with a pressed button is."""

    channel_id: str | None = None
    message_ts: str | None = None
    thread_ts: str | None = None


class Channel(Wire):
    """The channel in which a button was pressed."""

    id: str | None = None


class Clicked(Wire):
    """The message whose button was pressed."""

    thread_ts: str | None = None


class Press(Wire):
    """A `block_actions` payload."""

    user: User
    actions: tuple[Action, ...]
    container: Container = Container()
    channel: Channel = Channel()
    message: Clicked = Clicked()
    trigger_id: str | None = None
