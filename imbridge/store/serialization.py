"""Dataclasses to and from JSON. A field that is added later needs a default."""

import json
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from imbridge.store.database import Damaged

T = TypeVar("T")


def dump(value: Any) -> str:
    return json.dumps(value, default=_as_table, separators=(",", ":"))


def load(kind: type[T], text: str) -> T:
    try:
        return cast(T, _adapter(cast(type, kind)).validate_python(json.loads(text)))
    except ValueError:
        raise Damaged(f"a stored {kind.__name__.lower()} cannot be read") from None


def prepare(*kinds: type) -> None:
    """The first `load` of a kind takes some milliseconds, unless this has come before."""
    for kind in kinds:
        _adapter(kind)


def _as_table(value: Any) -> dict[str, Any]:
    """`asdict` would copy every value first."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
