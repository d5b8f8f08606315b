"""What an agent's JSON becomes is checked here, since the core relies on the port's types."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import TypeAdapter

from imbridge.ports.agent import Event, Finished
from imbridge.ports.calls import ToolCall
from imbridge.ports.phrase import Problem, phrase

T = TypeVar("T")

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
"""What code raises when JSON has another shape than it expects."""

_LARGEST_AMOUNT = 10**12  # tokens or dollars; a negative one, or NaN, would undo a budget
_LONGEST_ERROR = 300


def prepare_checks() -> None:
    """For while an agent's process starts. Else its first call and answer would wait for this."""
    for kind in (ToolCall, *get_args(Event)):
        _schema(kind)


def checked(value: T) -> T:
    """Raises `ValueError` unless each field, at any depth, has its declared type."""
    kind: Any = type(value)
    _schema(kind).dump_python(value, warnings="error")
    if isinstance(value, Finished):
        amounts = value.usage.tokens, value.usage.cost_usd or 0
        if not all(0 <= amount <= _LARGEST_AMOUNT for amount in amounts):
            raise ValueError("its count of tokens, or its cost, is impossible")
    return value


async def checked_turn(
    agent: str, events: AsyncGenerator[Event, None]
) -> AsyncGenerator[Event, None]:
    try:
        async with aclosing(events):
            async for event in events:
                yield checked(event)
    except MALFORMED as error:
        raise not_understood(agent, repr(error)) from error


def not_understood(agent: str, error: str) -> Problem:
    return Problem(
        phrase(
            "{agent} sent a message that imbridge does not understand: {error}",
            agent=agent,
            error=error[:_LONGEST_ERROR],
        )
    )


@cache
def _schema(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
