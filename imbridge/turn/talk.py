"""What a group has said lately without the bot, for chats that set `recent_messages`."""

from collections import OrderedDict
from dataclasses import dataclass, field

from imbridge.common.values import Address, Request, shortened
from imbridge.config.live import LiveConfig
from imbridge.ports.chat import Message, Quote
from imbridge.util.clock import Clock

_RECENT_SECONDS = 3600
_MOST_ROOMS = 100  # anyone can add a bot to a group
_LONGEST = 4000  # characters kept of one message


@dataclass(slots=True)
class _Said:
    quote: Quote
    at: float
    heard_by: set[str] = field(default_factory=set)  # tasks


class RecentTalk:
    """Kept in memory alone, because these words were not said to the bot."""

    def __init__(self, config: LiveConfig, clock: Clock) -> None:
        self._config = config
        self._clock = clock
        self._rooms: OrderedDict[str, OrderedDict[str, _Said]] = OrderedDict()

    def note(self, address: Address, message: Message) -> None:
        """An edit replaces the message. A thread's talk is read from the platform instead."""
        if not (most := self._most(address)):
            return
        forwards = () if message.replies_to else message.quotes
        parts = (
            message.text,
            *(f"[forwarded: {quote.text}]" for quote in forwards),
            *(f"[{shortened(file.name, 100)}]" for file in message.attachments),
            message.unsupported and f"[{message.unsupported}]",
        )
        text = " ".join(filter(None, parts))
        text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 4]} […]"
        room = self._rooms.setdefault(address.room_or_topic, OrderedDict())
        self._rooms.move_to_end(address.room_or_topic)
        if not message.edited or message.ref.id in room:
            room[message.ref.id] = _Said(Quote(message.sender, text), message.sent_at)
        while len(room) > most:
            room.popitem(last=False)
        if len(self._rooms) > _MOST_ROOMS:
            self._rooms.popitem(last=False)

    def unheard(self, request: Request) -> list[Quote]:
        """Each task is given a message once."""
        if request.origin != "person" or not (most := self._most(request.address)):
            return []
        since = self._clock.now() - _RECENT_SECONDS
        talk = [*self._rooms.get(request.address.room_or_topic, {}).values()][-most:]
        news = [said for said in talk if said.at >= since and request.task not in said.heard_by]
        for said in news:
            said.heard_by.add(request.task)
        return [said.quote for said in news]

    def _most(self, address: Address) -> int:
        settings = self._config.now.chats.get(address.chat)
        in_thread = address.place.thread not in (None, address.reply_to)
        return (
            0 if settings is None or in_thread or address.place.direct else settings.recent_messages
        )
