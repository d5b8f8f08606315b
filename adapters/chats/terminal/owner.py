"""The one person in this chat, and what their typing becomes."""

import os
import time
from uuid import uuid4

from approvals_cards import Button
from imbridge.ports.chat import Click, Message, MessageRef, Person, Place

OWNER = "owner"
PLACE = Place("terminal", direct=True)


def new_ref(place: Place = PLACE) -> MessageRef:
    """Random, because the core remembers ids from earlier runs and drops repeats."""
    return MessageRef(place, uuid4().hex)


def message(text: str) -> Message:
    ref = new_ref()
    return Message(ref.id, ref, _person(), text, time.time())


def click(button: Button, *, unattended: bool = False) -> Click:
    return Click(uuid4().hex, _person(), button.token, unattended=unattended)


def _person() -> Person:
    return Person(OWNER, os.environ.get("USER", OWNER))
