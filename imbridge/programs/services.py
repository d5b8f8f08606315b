"""All that the bridge offers to programs, for the control socket and the console alike."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from imbridge.common.errors import failure
from imbridge.programs.cards import ProgramCards
from imbridge.programs.following import TaskFollower
from imbridge.programs.rooms import ProgramRooms
from imbridge.programs.starting import TaskStarter

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ProgramServices:
    """Made when a program first asks."""

    rooms: ProgramRooms
    starter: TaskStarter
    follower: TaskFollower
    cards: ProgramCards


def read_json(kind: type[T], data: str | bytes) -> T:
    """Raises `Problem`, which names the field and quotes no value."""
    try:
        return cast(T, _adapter(cast(type, kind)).validate_json(data, strict=True, extra="forbid"))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"]))[:80] or "the request"
        raise failure(f"`{field}` is wrong: {error['msg']}.") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
