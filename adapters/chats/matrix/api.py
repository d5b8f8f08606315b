"""The client-server API: matrix-nio's requests over our own transport, raising `ChatError`.

nio's own client would wait and retry where the core must decide, and read files of any size.
"""

import json
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from uuid import uuid4

import aiohttp
from nio import Api as Requests
from nio.api import RelationshipType, RoomPreset
from pydantic import AliasPath, Field, OnErrorOmit, TypeAdapter, ValidationError
from yarl import URL

from adapters.chats.matrix.wire import Event, Events, Failure, Page, PublishedKeys, Sync, Wire
from adapters.chats.shared import web
from imbridge.ports.chat import BadCredentials, OutcomeUnknown, Refused, RetryAfter

T = TypeVar("T")
Json = dict[str, Any]

_IN_HEADER = ""  # nio would put the token into the address, which servers and proxies log
_POLL_GRACE_SECONDS = 30  # a poll that is this late is on a dead connection
_PAGE = 100
_ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
_KEYS = "/_matrix/client/v3/keys"  # nio has no requests for cross-signing
_MEDIA = re.compile(r"mxc://(\w[\w.:-]*|\[[\w:]+\][:\d]*)/([\w-]+)", re.ASCII)
_NO_HOMESERVER = (
    "no Matrix homeserver answers at chats.matrix.api_url: "
    "use the `base_url` in https://YOUR-DOMAIN/.well-known/matrix/client"
)


class Rejected(Refused):
    """The homeserver understood the request, and will not do it."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"Matrix refused: {reason}")
        self.status = status


class _Unreadable(OutcomeUnknown):
    pass


class _Account(Wire):
    user_id: str
    device_id: str | None = None


class _NeedsPassword(Wire):
    flows: list[object]


class _Claimed(Wire):
    one_time_keys: dict[str, OnErrorOmit[dict[str, Json]]] = Field({})


class _KeyCount(Wire):
    count: int = Field(0, validation_alias=AliasPath("one_time_key_counts", "signed_curve25519"))


class _Sent(Wire):
    event_id: str


class _Room(Wire):
    room_id: str


class _Rooms(Wire):
    joined_rooms: tuple[str, ...]


class _Stored(Wire):
    content_uri: str


class Api:
    """A client for one homeserver."""

    def __init__(self, root: str, token: str) -> None:
        self._root = root
        self._token = token
        self._session: aiohttp.ClientSession | None = None
        self.user_id = ""  # the bot's, once open
        self.device_id = ""  # an admin or an application service can make a token without one

    async def open(self) -> None:
        self._session = self._session or web.new_session()
        account = await self._call(_Account, *Requests.whoami(_IN_HEADER))
        self.user_id, self.device_id = account.user_id, account.device_id or ""

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def sync(self, since: str | None, seconds: int, wanted: Json) -> Sync:
        request = Requests.sync(_IN_HEADER, since, 1000 * seconds, wanted)
        timeout = aiohttp.ClientTimeout(total=seconds + _POLL_GRACE_SECONDS, sock_connect=10)
        return await self._call(Sync, *request, timeout=timeout)

    async def between(self, room: str, later: str, earlier: str, wanted: Json) -> Page:
        """Newest first."""
        request = Requests.room_messages(
            _IN_HEADER, room, later, earlier, limit=_PAGE, message_filter=wanted
        )
        return await self._call(Page, *request)

    async def event(self, room: str, event_id: str) -> Event | None:
        """None if it is gone, hidden from the bot, or malformed."""
        try:
            return await self._call(Event, *Requests.room_get_event(_IN_HEADER, room, event_id))
        except (Rejected, _Unreadable):
            return None

    async def related(self, room: str, event_id: str, kind: str) -> AsyncIterator[Event]:
        """The events that point at this one, newest first."""
        position = None
        while True:
            request = Requests.room_get_event_relations(
                _IN_HEADER,
                room,
                event_id,
                RelationshipType(kind),
                paginate_from=position,
                limit=_PAGE,
            )
            page = await self._call(Page, *request)
            for event in page.chunk:
                yield event
            if not (position := page.next_batch):
                return

    async def send(self, room: str, kind: str, content: Json, transaction: str) -> str:
        """The server answers a repeated transaction with the event that it made the first time."""
        request = Requests.room_send(_IN_HEADER, room, kind, content, transaction)
        return (await self._call(_Sent, *request)).event_id

    async def redact(self, room: str, event_id: str) -> None:
        await self._call(Wire, *Requests.room_redact(_IN_HEADER, room, event_id, event_id))

    async def mark_read(self, room: str, event_id: str, thread: str | None) -> None:
        request = Requests.update_receipt_marker(
            _IN_HEADER, room, event_id, thread_id=thread or "main"
        )
        await self._call(Wire, *request)

    async def state(self, room: str) -> Events:
        return await self._call(Events, *Requests.room_get_state(_IN_HEADER, room))

    async def joined_rooms(self) -> tuple[str, ...]:
        return (await self._call(_Rooms, *Requests.joined_rooms(_IN_HEADER))).joined_rooms

    async def join(self, room: str) -> None:
        await self._call(Wire, *Requests.join(_IN_HEADER, room), "{}")

    async def create_direct_room(self, user_id: str, *, encrypted: bool) -> str:
        request = Requests.room_create(
            _IN_HEADER,
            is_direct=True,
            preset=RoomPreset.private_chat,
            invite=[user_id],
            initial_state=[_ENCRYPTION] if encrypted else [],
        )
        return (await self._call(_Room, *request)).room_id

    async def published_keys(self, people: Iterable[str]) -> PublishedKeys:
        return await self._call(PublishedKeys, *Requests.keys_query(_IN_HEADER, people))

    async def claim_keys(self, devices: Iterable[tuple[str, str]]) -> dict[str, dict[str, Json]]:
        """A one-time key for each (person, device) that has one left."""
        wanted: dict[str, Iterable[str]] = {}
        for user_id, device_id in devices:
            wanted[user_id] = [*wanted.get(user_id, ()), device_id]
        return (await self._call(_Claimed, *Requests.keys_claim(_IN_HEADER, wanted))).one_time_keys

    async def upload_keys(self, keys: Json) -> int:
        """Returns how many one-time keys the server now has."""
        return (await self._call(_KeyCount, *Requests.keys_upload(_IN_HEADER, keys))).count

    async def upload_signing_keys(self, keys: Json) -> None:
        await self._call(Wire, "POST", f"{_KEYS}/device_signing/upload", json.dumps(keys))

    async def upload_signatures(self, signed: Json) -> None:
        await self._call(Wire, "POST", f"{_KEYS}/signatures/upload", json.dumps(signed))

    async def send_to_devices(self, kind: str, messages: dict[str, Json]) -> None:
        """`messages` are by person and device."""
        request = Requests.to_device(_IN_HEADER, kind, {"messages": messages}, uuid4().hex)
        await self._call(Wire, *request)

    async def upload_limit(self) -> int | None:
        limits = await self._call(Json, *Requests.content_repository_config(_IN_HEADER))
        return size if isinstance(size := limits.get("m.upload.size"), int) else None

    async def upload(self, content: bytes, media_type: str) -> str:
        request = Requests.upload(_IN_HEADER)
        stored = await self._call(
            _Stored, *request, content, media_type=media_type, timeout=web.TRANSFER
        )
        return stored.content_uri

    async def download(self, address: str, limit: int) -> bytes:
        """Only ever asks our own homeserver, whatever the address says."""
        if not (media := _MEDIA.fullmatch(address)):
            raise Refused("the file is not stored on Matrix")
        request = Requests.download(media[1], media[2], access_token=_IN_HEADER)
        async with self._exchange(*request, timeout=web.TRANSFER) as response:
            return await web.read_at_most(response, limit)

    async def _call(
        self,
        answer: type[T],
        method: str,
        path: str,
        body: str | bytes | None = None,
        **options: Any,
    ) -> T:
        async with self._exchange(method, path, body, **options) as response:
            raw = await response.read()
        try:
            # pydantic's own parser would fail a whole sync for one deeply nested event.
            return TypeAdapter(answer).validate_python(json.loads(raw))
        except (ValueError, RecursionError):
            raise _Unreadable(_NO_HOMESERVER) from None

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        body: str | bytes | None = None,
        *,
        media_type: str = "application/json",
        timeout: aiohttp.ClientTimeout | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            raise OutcomeUnknown("not connected to Matrix")
        with web.reaching("Matrix"):
            async with self._session.request(
                method,
                URL(f"{URL(self._root)}{path}", encoded=True).without_query_params("access_token"),
                data=body,
                headers={"Authorization": f"Bearer {self._token}", "Content-Type": media_type},
                timeout=timeout or self._session.timeout,
            ) as response:
                if not response.ok:
                    raise await self._error(response)
                yield response

    async def _error(self, response: aiohttp.ClientResponse) -> Exception:
        with suppress(ValidationError):  # a 401 that does not mean that the token is bad
            _NeedsPassword.model_validate_json(await response.read())
            return Rejected(response.status, "this needs the account's password")
        try:
            failure = Failure.model_validate_json(await response.read())
        except ValidationError:  # a gateway's page
            if response.status != 404:
                web.check_status("Matrix", response.status, response.headers)
            return OutcomeUnknown(_NO_HOMESERVER)
        reason = f"{failure.error} ({failure.errcode})".replace(self._token, "...")
        if response.status == 429:
            asked = (failure.retry_after_ms or 0) / 1000
            return RetryAfter(asked if asked > 0 else web.retry_seconds(response.headers))
        if response.status == 401:
            return BadCredentials(
                f"Matrix rejected chats.matrix.access_token: {reason}. Log the bot in again"
            )
        if response.status >= 500:
            return OutcomeUnknown(f"Matrix failed: {reason}")
        return Rejected(response.status, reason)
