"""Send messages and files to a place."""

import asyncio
import io
import time
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from adapters.chats.dingtalk.api import Api, Rejected
from adapters.chats.dingtalk.inbound import Incoming
from adapters.chats.dingtalk.settings import DingTalkSettings
from adapters.chats.dingtalk.wire import Wire
from adapters.chats.shared.pictures import picture_type
from adapters.chats.shared.wire import compact_json
from imbridge.ports.chat import File, MessageRef, Place, Refused, RetryAfter

_REMEMBERED_ROOMS = 5_000
_WEBHOOK_MARGIN_SECONDS = 60
_BAD_FILE_TYPE = "40005"
_SEEN = {"en": "👀 Got it", "zh": "👀 收到"}


@dataclass(frozen=True, slots=True)
class _Session:
    """The way back to a room. A webhook is a credential, so it is never stored."""

    conversation_id: str
    webhook: str = ""
    expires_at: float = 0


class _SendReply(Wire):
    process_query_key: str = ""
    invalid_staff_id_list: tuple[str, ...] = ()
    flow_controlled_staff_id_list: tuple[str, ...] = ()


class Outbound:
    """Sends the bot's messages and files."""

    def __init__(self, api: Api, settings: DingTalkSettings) -> None:
        self._api = api
        self._settings = settings
        self._robot = {"robotCode": settings.client_id}
        self._sessions: dict[str, _Session] = {}

    def note_session(self, incoming: Incoming) -> None:
        room = incoming.place.room
        expiry = incoming.session_webhook_expired_time / 1000 - _WEBHOOK_MARGIN_SECONDS
        self._sessions.pop(room, None)
        self._sessions[room] = _Session(incoming.conversation_id, incoming.session_webhook, expiry)
        if len(self._sessions) > _REMEMBERED_ROOMS:
            del self._sessions[next(iter(self._sessions))]

    async def send_markdown(
        self, place: Place, fields: dict[str, str], mentions: Collection[str] = ()
    ) -> str:
        """Returns the message's id, or nothing if it went by webhook. Only that can mention."""
        session = self._sessions.get(place.room)
        if session and session.webhook and time.time() < session.expires_at:
            try:
                at = {"at": {"atUserIds": [*mentions]}} if mentions else {}
                message = {"msgtype": "markdown", "markdown": fields, **at}
                await self._api.post_to_webhook(session.webhook, message)
            except Refused:  # as with 300001, when it has expired before its stated time
                if self._sessions.get(place.room) is session:
                    self._sessions[place.room] = _Session(session.conversation_id)
            else:
                return ""
        return await self._send(place, "sampleMarkdown", fields)

    async def send_file(self, place: Place, file: File) -> str:
        if picture_type(file) not in (None, "image/webp"):
            with suppress(Rejected):
                media_id = await self._api.upload(file, "image")
                return await self._send(place, "sampleImageMsg", {"photoURL": media_id})
        try:
            media_id = await self._api.upload(file)
        except Rejected as error:
            if error.code != _BAD_FILE_TYPE:
                raise
            file = await asyncio.to_thread(_zipped, file)
            media_id = await self._api.upload(file)
        kind = PurePosixPath(file.name).suffix.removeprefix(".")
        fields = {"mediaId": media_id, "fileName": file.name, "fileType": kind}
        return await self._send(place, "sampleFile", fields)

    async def react(self, ref: MessageRef) -> None:
        if session := self._sessions.get(ref.place.room):
            text = _SEEN[self._settings.language]
            look = {"emotionId": "2659900", "backgroundId": "im_bg_1"}
            reaction = {
                **self._robot,
                "openConversationId": session.conversation_id,
                "openMsgId": ref.id,
                "emotionType": 2,
                "emotionName": text,
                "textEmotion": look | {"emotionName": text, "text": text},
            }
            await self._api.call("POST", "/v1.0/robot/emotion/reply", reaction, Wire)

    async def _send(self, place: Place, kind: str, fields: dict[str, str]) -> str:
        message: dict[str, object] = {
            **self._robot,
            "msgKey": kind,
            "msgParam": compact_json(fields),
        }
        if place.direct:
            path, message["userIds"] = "/v1.0/robot/oToMessages/batchSend", [place.room]
        else:
            path, message["openConversationId"] = "/v1.0/robot/groupMessages/send", place.room
        reply = await self._api.call("POST", path, message, _SendReply)
        if reply.flow_controlled_staff_id_list:
            raise RetryAfter(60)
        if reply.invalid_staff_id_list or not reply.process_query_key:
            raise Refused(f"DingTalk did not deliver the message to {place.room}")
        return reply.process_query_key


def _zipped(file: File) -> File:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(file.name, file.content)
    return File(f"{file.name}.zip", buffer.getvalue())
