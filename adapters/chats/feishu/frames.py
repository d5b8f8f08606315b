"""The frames of the long connection. They are protobuf, with only numbers and byte strings."""

from collections.abc import Iterator
from dataclasses import dataclass, field

CONTROL, DATA = 0, 1

_SEQUENCE, _LOG, _SERVICE, _METHOD, _HEADER, _PAYLOAD = 1, 2, 3, 4, 5, 8
_KEY, _VALUE = 1, 2
_NUMBER, _BYTES = 0, 2
_LONGEST_NUMBER = 10  # bytes


@dataclass(frozen=True, slots=True)
class Frame:
    """One message on the socket."""

    method: int
    service: int
    headers: dict[str, str]
    payload: bytes = b""
    sequence: int = 0
    log: int = 0
    others: dict[int, int | bytes] = field(default_factory=dict)  # which an answer repeats

    def encode(self) -> bytes:
        numbers = (self.sequence, self.log, self.service, self.method)  # required, even if zero
        headers = (
            _field(_KEY, key.encode()) + _field(_VALUE, value.encode())
            for key, value in self.headers.items()
        )
        fields: list[tuple[int, int | bytes]] = [
            *zip((_SEQUENCE, _LOG, _SERVICE, _METHOD), numbers, strict=True),
            *((_HEADER, header) for header in headers),
            *self.others.items(),
            *([(_PAYLOAD, self.payload)] if self.payload else []),
        ]
        return b"".join(_field(number, value) for number, value in fields)

    @classmethod
    def decode(cls, data: bytes) -> "Frame":
        """Raises `ValueError`."""
        headers, fields = {}, {}
        for number, value in _fields(data):
            if number == _HEADER and isinstance(value, bytes):
                pair = {n: v.decode() for n, v in _fields(value) if isinstance(v, bytes)}
                headers[pair.get(_KEY, "")] = pair.get(_VALUE, "")
            else:
                fields[number] = value
        required = [fields.pop(number, None) for number in (_METHOD, _SERVICE, _SEQUENCE, _LOG)]
        match *required, fields.pop(_PAYLOAD, b""):
            case int(method), int(service), int(sequence), int(log), bytes(payload):
                return cls(method, service, headers, payload, sequence, log, fields)
        raise ValueError("a required field is missing")


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _NUMBER) + _varint(value)
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    position = 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        value, position = _read_varint(data, position)
        if tag & 7 == _NUMBER:
            yield tag >> 3, value
        elif tag & 7 == _BYTES and position + value <= len(data):
            yield tag >> 3, data[position : position + value]
            position += value
        else:
            raise ValueError("a field is cut off, or of an unknown type")


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + _LONGEST_NUMBER]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number is cut off, or too long")
