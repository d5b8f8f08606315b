"""Wrap a function of any kind, so that it is called only with arguments that were approved."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing
from functools import partial, wraps
from typing import Any

from imbridge.api.errors import Denied, as_denial
from imbridge.common.arguments import bound_copy

Function = Callable[..., Any]
Require = Callable[[str, Mapping[str, object]], Awaitable[object]]


def guarded(function: Function, require: Require, when: Callable[..., bool] | None) -> Function:
    """The wrapper is of the function's own kind, so a missing `await` cannot skip a call."""
    name = _name_of(function)

    async def approved(args: Any, kwargs: Any) -> Function:
        with as_denial():
            bound = bound_copy(function, args, kwargs)
        await require(name, bound.arguments)
        return partial(function, *bound.args, **bound.kwargs)

    def waived(args: Any, kwargs: Any) -> Function | None:
        if when is None:
            return None
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        is_waived = when(*bound.args, **bound.kwargs) is False
        return partial(function, *args, **kwargs) if is_waived else None

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await (waived(args, kwargs) or await approved(args, kwargs))()

    async def generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing((waived(args, kwargs) or await approved(args, kwargs))()) as items:
            async for item in items:
                yield item

    def plain(*args: Any, **kwargs: Any) -> Any:
        return (waived(args, kwargs) or _block(name, partial(approved, args, kwargs)))()

    if inspect.isasyncgenfunction(function):
        return wraps(function)(generator)
    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return wraps(function)(coroutine if is_async else plain)


def _block(name: str, work: Callable[[], Any]) -> Any:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise Denied(
            f"`{name}` would block the event loop while its card waits. "
            "Make it `async`, or call it with `asyncio.to_thread`."
        )
    # Unlike `asyncio.run`, this leaves the thread's own event loop setting alone.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(work())


def _name_of(function: Function) -> str:
    if isinstance(function, partial):
        raise TypeError("A card would not show what `partial` has bound. Guard its function.")
    return getattr(function, "__name__", type(function).__name__)
