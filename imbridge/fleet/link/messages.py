"""Messages on a channel. A large one goes in pieces, between which others can pass."""

import asyncio
from collections.abc import Iterator
from enum import IntEnum

import msgpack

from imbridge.fleet.link.channel import FRAME_BYTES, Channel
from imbridge.fleet.link.codec import Malformed, encode, without_secrets
from imbridge.ports.phrase import Problem, phrase
from imbridge.text.masking import OwnSecrets

LARGEST_MEGABYTES = 100

_LARGEST = LARGEST_MEGABYTES * 2**20
_MOST_UNFINISHED = 1000


class Kind(IntEnum):
    """The first three carry the number of the sender's call, and the rest the receiver's."""

    CALL = 0
    NOTIFY = 1
    CANCEL = 2
    ITEM = 3
    RESULT = 4
    FAILURE = 5


class Messages:
    """Masks this machine's secrets in all that it sends."""

    def __init__(self, channel: Channel, masker: OwnSecrets) -> None:
        self._channel = channel
        self._masker = masker
        self._unpacker = msgpack.Unpacker(use_list=False, max_buffer_size=512 * FRAME_BYTES)
        self._unfinished: dict[tuple[bool, int], tuple[Kind, bytearray]] = {}

    def send_now(self, kind: Kind, number: int, value: object) -> None:
        for piece in _pieces(kind, number, without_secrets(encode(value), self._masker)):
            self._channel.write(piece)

    async def send(self, kind: Kind, number: int, value: object) -> None:
        data = encode(value)
        if len(data) > _LARGEST:
            raise Problem(
                phrase(
                    "That is more than the {size} MB that can go between machines at once.",
                    size=LARGEST_MEGABYTES,
                )
            )
        if is_large := len(data) > FRAME_BYTES:
            data = await asyncio.to_thread(without_secrets, data, self._masker)
        else:
            data = without_secrets(data, self._masker)
        for piece in _pieces(kind, number, data):
            self._channel.write(piece)
            if is_large or kind is Kind.ITEM:
                await self._channel.room()

    def read(self, data: bytes) -> Iterator[tuple[Kind, int, bytes]]:
        try:
            self._unpacker.feed(data)
            pieces = list(self._unpacker)
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise Malformed(f"its bytes are no messages: {error!r}") from None
        for piece in pieces:
            match piece:
                case int(kind), int(number), bool(more), bytes(part) if 0 <= kind < len(Kind):
                    if (whole := self._joined(Kind(kind), number, part, more)) is not None:
                        yield Kind(kind), number, whole
                case _:
                    raise Malformed("a message has an unknown shape")

    def _joined(self, kind: Kind, number: int, part: bytes, more: bool) -> bytes | None:
        key = (kind >= Kind.ITEM, number)
        begun_as, whole = self._unfinished.pop(key, (kind, bytearray()))
        if begun_as is not kind:  # a cancelled call ends with a message of another kind
            whole.clear()
        whole += part
        if not more:
            return bytes(whole)
        self._unfinished[key] = kind, whole
        held = sum(len(each) for _, each in self._unfinished.values())
        if held > 2 * _LARGEST or len(self._unfinished) > _MOST_UNFINISHED:
            raise Malformed("too much of what it has begun to send is unfinished")
        return None


def _pieces(kind: Kind, number: int, data: bytes) -> Iterator[bytes]:
    for start in range(0, len(data), FRAME_BYTES):
        end = start + FRAME_BYTES
        yield encode((kind, number, end < len(data), data[start:end]))
