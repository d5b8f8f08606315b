"""Dataclasses to and from JSON. A field that is added later needs a default."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

T = TypeVar("T")


def dump(value: Any) -> str:
    return json.dumps(asdict(value), separators=(",", ":"))


def load(kind: type[T], text: str) -> T:
    return cast(T, _adapter(cast(type, kind)).validate_python(json.loads(text)))


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
