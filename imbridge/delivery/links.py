"""Web addresses of conversations."""

from imbridge.common.values import Address
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import LinksMessages, MessageRef


def link_to(outbox: Outbox, address: Address) -> str | None:
    """Opens the message that `address` answers, in its thread. A direct message has no link."""
    chat, message = outbox.chat, address.reply_to or address.place.thread
    if address.place.direct or not (message and outbox.is_open and isinstance(chat, LinksMessages)):
        return None
    return chat.link_to(MessageRef(address.place, message))
