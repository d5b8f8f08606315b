"""Files in encrypted rooms. Each has a key of its own, inside its message."""

import asyncio
import hashlib
import json
from dataclasses import dataclass

from nio.crypto import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError
from pydantic import AliasPath, Field, TypeAdapter, ValidationError

from adapters.chats.matrix.api import Api, Json
from adapters.chats.matrix.wire import Content, Event, Wire
from imbridge.ports.chat import Refused

_HANDLE = "encrypted:"


class _EncryptedFile(Wire):
    url: str
    key: str = Field(validation_alias=AliasPath("key", "k"))
    iv: str
    sha256: str = Field(validation_alias=AliasPath("hashes", "sha256"))


@dataclass(frozen=True, slots=True)
class Handle:
    """Names a file's message, and not its key, since handles are stored."""

    room: str
    event_id: str
    digest: str  # covers the key, so only someone who can read the message can make it

    @staticmethod
    def parse(text: str) -> "Handle | None":
        if not text.startswith(_HANDLE):
            return None
        try:
            return Handle(*TypeAdapter(tuple[str, str, str]).validate_json(text[len(_HANDLE) :]))
        except ValidationError:
            raise Refused("the file is not stored on Matrix") from None

    def __str__(self) -> str:
        return _HANDLE + json.dumps([self.room, self.event_id, self.digest])


def with_handles(content: Content, room: str, event_id: str) -> Content:
    """Decrypted content, with a handle as the address of its file."""
    edited = content.new_content and with_handles(content.new_content, room, event_id)
    handle = Handle(room, event_id, _digest(content))
    return content.model_copy(update={"url": str(handle), "new_content": edited})


async def download(api: Api, handle: Handle, event: Event | None, limit: int) -> bytes:
    """`event` is the one that the handle names, decrypted."""
    versions = (event.content, event.content.new_content) if event and not event.doubt else ()
    if not (content := next((c for c in versions if c and _digest(c) == handle.digest), None)):
        raise Refused("the file's message is gone, or no longer counts")
    try:
        file = _EncryptedFile.model_validate(content.file)
    except ValidationError:
        raise Refused("the file is not encrypted, so the server could have changed it") from None
    data = await api.download(file.url, limit)
    try:
        plain = await asyncio.to_thread(decrypt_attachment, data, file.key, file.sha256, file.iv)
    except (EncryptionError, ValueError):
        raise Refused("the file is not the one that was sent") from None
    return bytes(plain)


async def upload(api: Api, data: bytes) -> Json:
    """Returns the `file` of its message."""
    encrypted, keys = await asyncio.to_thread(encrypt_attachment, data)
    return keys | {"url": await api.upload(encrypted, "application/octet-stream")}


def _digest(content: Content) -> str:
    return hashlib.sha256(json.dumps(content.file, sort_keys=True).encode()).hexdigest()
