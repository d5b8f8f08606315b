"""Hand Feishu's messages and clicks to the core."""

import logging
from dataclasses import dataclass

from pydantic import ValidationError

from adapters.chats.feishu.inbound import Reader
from adapters.chats.feishu.people import People
from adapters.chats.feishu.revisions import Revisions
from adapters.chats.feishu.wire import ClickEvent, Event, MessageEvent
from imbridge.ports.chat import Click, Listener

_log = logging.getLogger(__name__)

_KINDS: dict[str, type[Event]] = {
    "im.message.receive_v1": MessageEvent,
    "card.action.trigger": ClickEvent,
}


def read_event(payload: bytes) -> Event | None:
    try:
        kind = _KINDS.get(Event.model_validate_json(payload).kind)
        return kind.model_validate_json(payload) if kind else None
    except ValidationError:  # Feishu would only send the same again
        _log.warning("Feishu sent an event that could not be read")
        return None


@dataclass(frozen=True, slots=True)
class Events:
    """Takes what the long connection delivers."""

    listener: Listener
    reader: Reader
    people: People
    revisions: Revisions
    names_newcomers: bool  # an approver who lets someone in needs the name

    async def message(self, event: MessageEvent) -> None:
        """Each look-up spends the month's quota, so a stranger causes next to none."""
        if event.sender.sender_type != "user" or not event.sender.id:
            return
        is_admitted = self.listener.admits(event.sender.id)
        if self.reader.is_addressed(event.post) and (is_admitted or self.names_newcomers):
            await self.people.look_up(event.sender.id)
        if message := await self.reader.message(event, may_fetch=is_admitted):
            await self.listener.accept(message)

    async def click(self, event: ClickEvent) -> dict[str, object]:
        """The answer, in which a toast is seen by the clicker alone."""
        self.revisions.note_click(event.message_id)
        clicker = self.people.person(event.sender, event.tenant_key)
        notice = await self.listener.click(Click(event.id, clicker, event.token, event.message_id))
        return {"toast": {"type": "info", "content": notice}} if notice else {}
