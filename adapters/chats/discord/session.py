"""What lets the next connection go on where this one ended, also after a restart."""

import time
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from adapters.chats.discord.wire import GatewayInfo, Snowflake
from imbridge.ports.chat import Listener, RetryAfter

IDENTIFY_SECONDS = 5  # Discord's least time between two new sessions

_MOST_CHANNELS = 30
_PLENTY_OF_SESSIONS = 500
_SPARE_SESSIONS = 10


class Position(BaseModel):
    """How far the bot has read. It holds no credential."""

    bot_id: str
    session_id: str = ""
    resume_url: str = ""
    sequence: int = 0  # of the last event that was handled
    last_message: Snowflake | None = None
    missed_after: Snowflake | None = None  # a session was lost, and this is yet to be made up for
    channels: list[Snowflake] = []  # where the bot was last in use

    @classmethod
    def recall(cls, listener: Listener, bot_id: str) -> "Position":
        with suppress(ValidationError):
            stored = cls.model_validate_json(listener.recall("position") or "")
            if stored.bot_id == bot_id:
                return stored
        return cls(bot_id=bot_id)

    def store(self, listener: Listener) -> None:
        listener.remember("position", self.model_dump_json())

    def lose_session(self) -> None:
        self.session_id, self.sequence = "", 0
        self.missed_after = self.missed_after or self.last_message

    def note_message(self, message_id: str) -> None:
        self.last_message = max(self.last_message or "0", message_id, key=int)

    def note_channel(self, channel_id: str) -> None:
        others = (each for each in self.channels if each != channel_id)
        self.channels = [channel_id, *others][:_MOST_CHANNELS]


class SessionBudget:
    """Discord resets the token of a bot that starts more than 1,000 sessions in a day."""

    def __init__(self) -> None:
        self._last_start: float | None = None

    def check(self, info: GatewayInfo) -> None:
        """Raises `RetryAfter`. The last few hundred are spread over the rest of the day."""
        until_reset, left = info.reset_after / 1000, info.remaining - _SPARE_SESSIONS
        if left <= 0:
            raise RetryAfter(max(until_reset, 1))
        gap = max(IDENTIFY_SECONDS, until_reset / left if left < _PLENTY_OF_SESSIONS else 0)
        if self._last_start and (wait := self._last_start + gap - time.monotonic()) > 0:
            raise RetryAfter(wait)

    def spend(self) -> None:
        self._last_start = time.monotonic()
