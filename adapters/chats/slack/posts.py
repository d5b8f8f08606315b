"""Post, edit and upload on Slack, and find out what became of a post whose receipt was lost."""

import json
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.chats.slack.api import Api, SlackRefusal
from imbridge.ports.chat import File, MessageRef, Part, Place, Refused

_MARKUP_REJECTED = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")
_LITERAL = {"mrkdwn": False, "parse": "none", "link_names": False}
_NO_PREVIEW = {"unfurl_links": False, "unfurl_media": False}
_EVENT_TYPE = "imbridge_posted"
_CLOCK_DIFFERENCE = 600  # seconds by which this machine may be ahead of Slack
_MOST_PAGES = 5
_REMEMBERED_UPLOADS = 100


class _TooLong(Refused):
    """The search gave up before the last page."""


class Posts:
    """The bot's own messages and files."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._unconfirmed_files: OrderedDict[str, str] = OrderedDict()  # ids by key

    async def post(self, place: Place, part: Part, key: str) -> MessageRef:
        where = {"channel": place.room, "thread_ts": place.thread, "metadata": _metadata(key)}
        posted = await self._deliver("chat.postMessage", where | _NO_PREVIEW, part)
        return MessageRef(place, posted["ts"])

    async def revise(self, ref: MessageRef, part: Part) -> None:
        where = {"channel": ref.place.room, "ts": ref.id}
        try:
            await self._deliver("chat.update", where, part)
        except SlackRefusal as refusal:
            if refusal.code != "streaming_state_conflict":
                raise
            with suppress(SlackRefusal):  # it has just ended by itself
                await self._api.call("chat.stopStream", json=where)
            await self._deliver("chat.update", where, part)

    async def upload(self, place: Place, file: File, key: str) -> MessageRef:
        """The reference holds the file's id: Slack makes the message later."""
        slot = await self._api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.content)
        )
        await self._api.send_file(slot["upload_url"], file.content)
        self._unconfirmed_files[key] = slot["file_id"]
        if len(self._unconfirmed_files) > _REMEMBERED_UPLOADS:
            self._unconfirmed_files.popitem(last=False)
        await self._api.call(
            "files.completeUploadExternal",
            files=json.dumps([{"id": slot["file_id"], "title": file.name}]),
            channel_id=place.room,
            thread_ts=place.thread,
        )
        self._unconfirmed_files.pop(key, None)
        return MessageRef(place, slot["file_id"])

    async def find(self, place: Place, key: str, since: float, bot_id: str) -> MessageRef | None:
        """This machine's clock may be wrong, so `since` only shortens a long search."""
        with suppress(_TooLong):  # a room is listed from its end, and a thread from its start
            return await self._search(place, key, bot_id, None, _MOST_PAGES if place.thread else 1)
        oldest = f"{since - _CLOCK_DIFFERENCE:.6f}"
        return await self._search(place, key, bot_id, oldest, _MOST_PAGES)

    async def _search(
        self, place: Place, key: str, bot_id: str, oldest: str | None, pages: int
    ) -> MessageRef | None:
        """A file has no metadata, so it is known by its id, and only within one run."""
        file_id, cursor = self._unconfirmed_files.get(key), None
        for _ in range(pages):
            page = await self._api.call(
                "conversations.replies" if place.thread else "conversations.history",
                channel=place.room,
                ts=place.thread,
                oldest=oldest,
                include_all_metadata="true",
                cursor=cursor,
                limit=200,
            )
            for message in page["messages"] or ():
                if file_id and any(f.get("id") == file_id for f in message.get("files") or ()):
                    return MessageRef(place, file_id)
                if message.get("user") == bot_id and message.get("metadata") == _metadata(key):
                    return MessageRef(place, message["ts"])
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return None
        raise _TooLong("there are too many newer messages to look through")

    async def _deliver(self, method: str, where: dict[str, Any], part: Part) -> AsyncSlackResponse:
        """Send the blocks or, if Slack rejects them, once more the text alone."""
        message = {**where, **_LITERAL, **json.loads(part.payload)}
        try:
            return await self._api.call(method, json=message)
        except SlackRefusal as refusal:
            if refusal.code not in _MARKUP_REJECTED:
                raise
        # An edit keeps the old blocks, and so the buttons, unless it is given an empty list.
        return await self._api.call(method, json={**message, "blocks": []})


def _metadata(key: str) -> dict[str, object]:
    return {"event_type": _EVENT_TYPE, "event_payload": {"key": key}}
