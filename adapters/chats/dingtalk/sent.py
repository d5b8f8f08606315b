"""Tell which of the bot's messages a person quoted."""

from collections import deque
from dataclasses import dataclass

from adapters.chats.dingtalk.inbound import Incoming
from adapters.chats.dingtalk.render import preview
from imbridge.ports.chat import MessageRef

_REMEMBERED = 2_000
_CLOCK_SKEW_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Sent:
    ref: MessageRef
    at: float
    title: str
    quoted_as: str  # the id that a quote will carry; a webhook does not reveal it


class SentLog:
    def __init__(self) -> None:
        self._sent: deque[Sent] = deque(maxlen=_REMEMBERED)

    def add(self, sent: Sent) -> None:
        self._sent.append(sent)

    def quoted_by(self, incoming: Incoming) -> str | None:
        """The id of the quoted message: exact if there is one, else by its time and opening."""
        replied, key = incoming.text.replied_msg, incoming.original_process_query_key
        if replied is None or replied.sender_id != incoming.chatbot_user_id:
            return (replied and replied.msg_id) or key
        here = [sent for sent in self._sent if sent.ref.place == incoming.place]
        if exact := next((sent for sent in here if sent.quoted_as == key), None):
            return exact.ref.id
        opening, at = preview(replied.words), replied.created_at / 1000
        near = [s for s in here if not s.quoted_as and abs(s.at - at) < _CLOCK_SKEW_SECONDS]
        best = min(near, key=lambda s: (s.title not in opening, abs(s.at - at)), default=None)
        return best.ref.id if best else key or replied.msg_id or None
