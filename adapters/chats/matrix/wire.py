"""The parts of a homeserver's answers that we read.

A server passes on whatever content a client wrote, so one unreadable event never spoils a batch.
"""

from typing import Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field, OnErrorOmit, PrivateAttr

from approvals_cards.matrix import BUTTONS
from imbridge.ports.phrase import Phrase

_KEY_LENGTH = 43


class Wire(BaseModel):
    """The base of the models for a homeserver's JSON."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class Relation(Wire):
    """How an event refers to another: `m.relates_to`."""

    rel_type: str | None = None
    event_id: str | None = None
    key: str = ""  # of a reaction
    in_reply_to: str | None = Field(None, validation_alias=AliasPath("m.in_reply_to", "event_id"))
    is_falling_back: bool = False  # the reply is only for clients that show no threads


class Mentions(Wire):
    """Whom a message mentions: `m.mentions`."""

    user_ids: tuple[str, ...] = ()


class Content(Wire):
    """The content of an event."""

    msgtype: str | None = None
    body: str = ""
    formatted_body: str | None = None
    mentions: Mentions | None = Field(None, validation_alias="m.mentions")
    relation: Relation | None = Field(None, validation_alias="m.relates_to")
    new_content: "Content | None" = Field(None, validation_alias="m.new_content")
    buttons: dict[str, str] = Field({}, validation_alias=BUTTONS)
    # Of a file.
    url: str | None = None
    filename: str | None = None
    media_type: str | None = Field(None, validation_alias=AliasPath("info", "mimetype"))
    size: int | None = Field(None, validation_alias=AliasPath("info", "size"))
    voice: object = Field(None, validation_alias="org.matrix.msc3245.voice")  # {} marks a note
    # Of an encrypted event, and an encrypted file. They are checked where they are used.
    ciphertext: object = None
    session_id: object = None
    file: object = None
    # Of a room's state.
    membership: str | None = None
    displayname: str | None = None
    name: str | None = None
    alias: str | None = None


class Event(Wire):
    """One event in a room."""

    type: str = ""
    sender: str
    event_id: str = ""  # an invitation's events have none
    origin_server_ts: int = 0
    state_key: str | None = None
    content: Content = Field(default_factory=Content)
    earlier_membership: str | None = Field(
        None, validation_alias=AliasPath("unsigned", "prev_content", "membership")
    )
    last_edit: "Event | None" = Field(
        None, validation_alias=AliasPath("unsigned", "m.relations", "m.replace")
    )
    _doubt: Phrase | None = PrivateAttr(None)

    @property
    def doubt(self) -> Phrase | None:
        """Why it does not count, in a room that needs encryption."""
        return self._doubt

    def doubted(self, reason: Phrase) -> "Event":
        copy = self.model_copy()
        copy._doubt = reason
        return copy

    def without_content(self) -> "Event":
        return self.model_copy(update={"type": "m.room.message", "content": Content()})

    @property
    def session_id(self) -> str:
        """Of an encrypted event. Empty if it names none that could exist."""
        named = self.content.session_id
        return named if isinstance(named, str) and len(named) == _KEY_LENGTH else ""

    @property
    def relation(self) -> Relation:
        return self.content.relation or Relation()

    @property
    def shown(self) -> Content:
        """The content as its author last edited it."""
        edit = self.last_edit
        if edit and edit.sender == self.sender and edit.content.new_content:
            return edit.content.new_content
        return self.content

    def makes(self, user_id: str, membership: str) -> bool:
        """Whether it gives that user this membership, rather than just a new name."""
        return (
            (self.type, self.state_key) == ("m.room.member", user_id)
            and self.content.membership == membership
            and self.earlier_membership != membership
        )


Events = tuple[OnErrorOmit[Event], ...]


class Timeline(Wire):
    """A room's new events in a sync."""

    events: Events = ()
    limited: bool = False  # there is a gap before these
    prev_batch: str | None = None


class Joined(Wire):
    """A joined room's part of a sync."""

    timeline: Timeline = Field(default_factory=Timeline)


class Invited(Wire):
    """The state that comes with an invitation."""

    events: Events = Field((), validation_alias=AliasPath("invite_state", "events"))


class ToDevice(Wire):
    """An event for the bot's device, outside any room."""

    type: str
    sender: str
    content: dict[str, Any]


class Sync(Wire):
    """The answer to a sync request."""

    next_batch: str
    joined: dict[str, Joined] = Field({}, validation_alias=AliasPath("rooms", "join"))
    invited: dict[str, Invited] = Field({}, validation_alias=AliasPath("rooms", "invite"))
    left: dict[str, object] = Field({}, validation_alias=AliasPath("rooms", "leave"))
    to_device: tuple[OnErrorOmit[ToDevice], ...] = Field(
        (), validation_alias=AliasPath("to_device", "events")
    )
    devices_changed: tuple[str, ...] | None = Field(
        None, validation_alias=AliasPath("device_lists", "changed")
    )
    devices_left: tuple[str, ...] | None = Field(
        None, validation_alias=AliasPath("device_lists", "left")
    )
    one_time_keys: int | None = Field(
        None, validation_alias=AliasPath("device_one_time_keys_count", "signed_curve25519")
    )


class PublishedKeys(Wire):
    """People's keys, by person. Each is kept as it came, since its signatures cover all of it."""

    device_keys: dict[str, OnErrorOmit[dict[str, object]]] = Field({})
    master_keys: dict[str, object] = Field({})
    self_signing_keys: dict[str, object] = Field({})


class Page(Wire):
    """One page of a list of events."""

    chunk: Events
    end: str | None = None  # of a room's messages
    next_batch: str | None = None  # of an event's relations


class Failure(Wire):
    """The body of an error response."""

    errcode: str
    error: str = ""
    retry_after_ms: float | None = None
