"""JSON to and from a platform."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict, model_validator

from adapters.chats.shared.content import without_nulls


class Wire(BaseModel):
    """Platforms add fields freely, and send null for some that they have no value for."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, hide_input_in_errors=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return without_nulls(data)


def compact_json(value: object) -> str:
    """Limits are in bytes, and escaping would double the size of Chinese text."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def encodable(text: str) -> str:
    """Without the halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def idempotency_key(room: str, key: str) -> str:
    """Short enough for any platform. The core keeps a key when it turns to another room."""
    return hashlib.sha256(f"{room} {key}".encode()).hexdigest()[:24]
