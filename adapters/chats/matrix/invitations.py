"""Join the rooms that admitted people invite the bot to. Other invitations wait, unanswered."""

import json
import logging
from functools import partial

from adapters.chats.matrix.api import Api, Rejected
from adapters.chats.matrix.wire import Sync
from adapters.chats.shared.background import BackgroundCalls
from imbridge.ports.chat import ChatError, Listener

_log = logging.getLogger(__name__)
_MOST_WAITING = 100


class Invitations:
    """A server names an invitation once, and its sender may be admitted later, so they are kept."""

    def __init__(self, api: Api, background: BackgroundCalls, listener: Listener) -> None:
        self._api = api
        self._background = background
        self._listener = listener
        self._name = f"invitations:{api.user_id}"
        self._inviters: dict[str, str] = json.loads(listener.recall(self._name) or "{}")  # by room
        self._joining: set[str] = set()

    def review(self, sync: Sync) -> None:
        waiting = {
            room: inviter
            for room, inviter in self._inviters.items()
            if room not in sync.joined and room not in sync.left
        }
        for room, invited in sync.invited.items():
            # The inviter's server writes all of these but the last, the invitation itself.
            own = [event for event in invited.events if event.state_key == self._api.user_id]
            if own and own[-1].content.membership == "invite":
                waiting[room] = own[-1].sender
                if not self._listener.admits(waiting[room]):
                    _log.warning("not joining %s: %s may not invite the bot", room, waiting[room])
        admitted = [room for room, inviter in waiting.items() if self._listener.admits(inviter)]
        others = [room for room in waiting if room not in admitted]
        self._keep({room: waiting[room] for room in [*others[-_MOST_WAITING:], *admitted]})
        for room in set(admitted) - self._joining:
            self._joining.add(room)
            self._background.start(partial(self._join, room))  # on another server, it can take long

    async def _join(self, room: str) -> None:
        try:
            await self._api.join(room)
        except ChatError as error:
            _log.warning("could not join %s: %s", room, error)
            if isinstance(error, Rejected):
                self._keep({other: by for other, by in self._inviters.items() if other != room})
        finally:
            self._joining.discard(room)

    def _keep(self, inviters: dict[str, str]) -> None:
        if inviters != self._inviters:
            self._listener.remember(self._name, json.dumps(inviters))
            self._inviters = inviters
