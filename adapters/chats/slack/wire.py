"""The parts of Slack's payloads that we read."""

from pydantic import BaseModel, ConfigDict, Field


class _Wire(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)


class Identity(_Wire):
    """The bot, from auth.test."""

    user_id: str
    user: str = ""
    team_id: str | None = None
    enterprise_id: str | None = None
    url: str = "https://slack.com/"  # the workspace's


class Profile(_Wire):
    """The names in a user's profile."""

    display_name: str | None = None
    real_name: str | None = None


class User(_Wire):
    """A Slack user."""

    id: str = ""
    name: str | None = None
    username: str | None = None
    real_name: str | None = None
    team_id: str | None = None
    profile: Profile = Profile()


class SharedFile(_Wire):
    """A file that is attached to a message."""

    name: str | None = None
    mimetype: str | None = None
    size: int | None = None
    url_private: str | None = None
    url_private_download: str | None = None
    is_external: bool = False


class Forward(_Wire):
    """An `attachments` entry: a shared message, or the preview of a link."""

    is_share: bool = False
    is_msg_unfurl: bool = False
    author_id: str | None = None
    author_name: str | None = None
    text: str | None = None


class Post(_Wire):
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
    edited: object = None
    text: str | None = None
    files: tuple[SharedFile, ...] = ()
    attachments: tuple[Forward, ...] = ()


class Event(_Wire):
    """The envelope of an event."""

    event: Post
    is_ext_shared_channel: bool | None = None


class Action(_Wire):
    """One press of a button."""

    action_id: str = ""
    value: str | None = None
    action_ts: str | None = None


class Container(_Wire):
    """Where the message with a pressed button is."""

    channel_id: str | None = None
    message_ts: str | None = None
    thread_ts: str | None = None


class Channel(_Wire):
    """The channel in which a button was pressed."""

    id: str | None = None


class Clicked(_Wire):
    """The message whose button was pressed."""

    thread_ts: str | None = None


class Press(_Wire):
    """A `block_actions` payload."""

    user: User
    actions: tuple[Action, ...]
    container: Container = Container()
    channel: Channel = Channel()
    message: Clicked = Clicked()
    trigger_id: str | None = None
