"""Copy a function's arguments and write them out, so that a card shows what is then called."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PosixPath, PurePosixPath
from pprint import pformat
from typing import Any
from uuid import UUID

from imbridge.common.errors import failure

LONGEST_SHOWN = 200_000  # characters

_MOST_VALUES = 20_000
_DEEPEST = 20
# By exact type: a subclass may print one thing and hold another.
_UNCHANGING = {type(None), bool, int, float, str, bytes, Decimal, UUID, PosixPath, PurePosixPath}
_UNCHANGING |= {date, datetime, time, timedelta}
_COLLECTIONS = {list, tuple, set, frozenset}
_TOO_LARGE = (
    f"The arguments are too large for a card, which takes {LONGEST_SHOWN:,} characters and "
    f"{_MOST_VALUES:,} values, nested {_DEEPEST} deep."
)


def bound_copy(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> inspect.BoundArguments:
    """With the defaults. Raises `TypeError` as the call would, or `Problem` as `copied` does."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    bound.arguments.update(copied(bound.arguments))
    return bound


def copied(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Shares nothing that can change. Raises `Problem` for what a card cannot show."""
    size = count = 0

    def copy(value: Any, name: str, depth: int) -> Any:
        nonlocal size, count
        kind = type(value)
        count += 1
        size += len(value) if kind in (str, bytes) else value.bit_length() if kind is int else 0
        if count > _MOST_VALUES or size > LONGEST_SHOWN or depth > _DEEPEST:
            raise failure(_TOO_LARGE)
        if kind in _UNCHANGING or isinstance(value, Enum):
            return value
        if kind in _COLLECTIONS:
            return kind(copy(item, name, depth + 1) for item in value)
        if kind is dict:
            return {copy(k, name, depth + 1): copy(v, name, depth + 1) for k, v in value.items()}
        advice = "Guard the bound method." if name == "self" else "Pass plain values."
        raise failure(f"A card cannot show `{name}`, which holds a {kind.__name__}. {advice}")

    return {name: copy(value, name, 1) for name, value in arguments.items()}


def written_out(arguments: Mapping[str, object]) -> str:
    """As Python would read them, so that no value can pass for another, or for a further line."""
    lines = []
    for name, value in arguments.items():
        lead = f"{name if str(name).isidentifier() else repr(name)} = "
        try:
            shown = pformat(value, sort_dicts=False)
        except ValueError:  # a number with thousands of digits
            raise failure(_TOO_LARGE) from None
        lines.append(lead + shown.replace("\n", "\n    "))
    if len(text := "\n".join(lines)) > LONGEST_SHOWN:
        raise failure(_TOO_LARGE)
    return text
