"""Slack's own status in a thread, and its Stop button."""

import logging
import time
import warnings

from pydantic import BaseModel

from adapters.chats.shared.background import best_effort
from adapters.chats.slack.api import Api, SlackRefusal
from adapters.chats.slack.people import UserDirectory
from approvals_cards.slack import escape
from imbridge.ports.chat import Message, MessageRef, Place
from imbridge.ports.chat_features import Activity, Shown

_log = logging.getLogger(__name__)

_SESSION = "agents.sessions.setStatus"  # has a Stop button, but is only for an app that is an agent
_LINE = "assistant.threads.setStatus"
_SESSION_STATES = {"working": "processing", "waiting": "suspended", "ended": "active"}
_ASK_AGAIN_SECONDS = 600  # the owner may have changed the app
_LONGEST_LINE = 100

# The SDK points to `_SESSION`, which is tried first.
warnings.filterwarnings("ignore", f"{_LINE} is deprecated", module="slack_sdk")


class StopPress(BaseModel, frozen=True, defer_build=True, hide_input_in_errors=True):
    """An `agent_session_stopped` event."""

    channel: str
    thread_ts: str
    user: str
    user_team: str | None = None
    event_ts: float

    @property
    def place(self) -> Place:
        return Place(self.channel, self.thread_ts, direct=self.channel.startswith("D"))

    def as_message(self, people: UserDirectory) -> Message:
        """The core checks it like any `stop` that is typed in the thread."""
        return Message(
            key=f"stop {self.channel}:{self.user}:{self.event_ts}",
            ref=MessageRef(self.place, str(self.event_ts)),
            sender=people.person(self.user, self.user_team),
            text="/stop",
            sent_at=self.event_ts,
            replies_to=self.thread_ts,
        )


class ThreadStatus:
    """Shows an activity in the best way that Slack lets this app."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._refused_until: dict[str, float] = {}  # by method
        self._sessions: set[Place] = set()  # those that have a turn

    async def show(self, place: Place, activity: Activity) -> Shown:
        if not place.thread:
            return Shown.NOTHING
        state = _SESSION_STATES[activity.state]
        if activity.state == "ended":
            self._sessions.discard(place)
        if await self._set(_SESSION, place, state):
            if activity.state != "ended":
                self._sessions.add(place)
            return Shown.STATE
        shown = await self._set(_LINE, place, escape(activity.line[:_LONGEST_LINE]))
        return Shown.LINE if shown else Shown.NOTHING

    async def after_stop_press(self, place: Place) -> None:
        """Slack leaves the status to the app. Where there is a turn, its end sets it."""
        if place not in self._sessions:
            async with best_effort("clear a status on Slack"):
                await self._set(_SESSION, place, _SESSION_STATES["ended"])

    async def _set(self, method: str, place: Place, status: str) -> bool:
        if time.monotonic() < self._refused_until.get(method, 0):
            return False
        fields = {"channel_id": place.room, "thread_ts": place.thread, "status": status}
        try:
            await self._api.call(method, json=fields)
        except SlackRefusal as refusal:
            _log.info("%s", refusal)
            if "channel" not in refusal.code and "thread" not in refusal.code:
                self._refused_until[method] = time.monotonic() + _ASK_AGAIN_SECONDS
            return False
        return True
