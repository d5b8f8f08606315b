"""Dataclasses to and from JSON. A field that is added later needs a default."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from imbridge.store.database import Damaged

T = TypeVar("T")


def dump(value: Any) -> str:
    return json.dumps(asdict(value), separators=(",", ":"))


def load(kind: type[T], text: str) -> T:
    try:
        return cast(T, _adapter(cast(type, kind)).validate_python(json.loads(text)))
    except ValueError:
        raise Damaged(f"a stored {kind.__name__.lower()} cannot be read") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
