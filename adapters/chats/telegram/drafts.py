"""Progress as Telegram's own draft, which has a Stop button. Only private chats have drafts."""

import json
import time
import zlib
from collections import OrderedDict
from typing import Any

from adapters.chats.telegram.api import Api, chat_errors
from approvals_cards.telegram import Content
from imbridge.ports.chat import Message, MessageRef, Person, Place
from imbridge.ports.chat_features import Activity, Shown

STOP_UPDATE = "stopped_message_generation"
_REMEMBERED_DRAFTS = 1000


class Drafts:
    """Shows each task's draft, and knows which task a press of Stop means."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._tasks: OrderedDict[int, str] = OrderedDict()  # by draft id

    async def show(self, place: Place, activity: Activity) -> Shown:
        if not place.direct:
            return Shown.NOTHING
        if activity.draft is None:  # the card or the answer takes the draft's place
            return Shown.DRAFT
        draft_id = zlib.crc32(activity.task.encode()) >> 1 | 1  # positive, and of 31 bits
        self._tasks[draft_id] = activity.task
        if len(self._tasks) > _REMEMBERED_DRAFTS:
            self._tasks.popitem(last=False)
        content: Content = json.loads(activity.draft.payload)
        with chat_errors():
            await self._api.send_message_draft(
                int(place.room),
                draft_id,
                content["text"],
                message_thread_id=int(place.topic) if place.topic else None,
                api_kwargs={"entities": content["entities"], "can_stop": True},
            )
        return Shown.DRAFT

    def stop_press(self, update: dict[str, Any]) -> Message | None:
        """The core checks it like any `stop` that is typed. A private chat's id is its person's."""
        stopped = update[STOP_UPDATE]
        chat, topic = stopped["chat"], stopped.get("message_thread_id")
        if chat["type"] != "private":
            return None
        place = Place(str(chat["id"]), topic=str(topic) if topic else None, direct=True)
        name = " ".join(filter(None, (chat.get("first_name"), chat.get("last_name"))))
        # The update has no date. For a draft of an earlier run, it could stop some later work.
        if (task := self._tasks.get(int(stopped["draft_id"]))) is None:
            return None
        return Message(
            key=f"stop {update['update_id']}",
            ref=MessageRef(place, ""),
            sender=Person(place.room, name),
            text=f"/stop {task}",
            sent_at=time.time(),
        )
