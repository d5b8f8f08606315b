"""Call the other end's methods, and let it call some of this end's."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from itertools import count
from typing import Any, Concatenate, ParamSpec, TypeVar

from imbridge.fleet.link.codec import (
    Codec,
    Malformed,
    Method,
    arguments_of,
    checked_arguments,
    checked_result,
)
from imbridge.fleet.link.failures import Failure
from imbridge.fleet.link.messages import Kind, Messages
from imbridge.ports.phrase import Phrase, Problem, phrase

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

ROOT = ""  # the target that each end exports for the whole session

_MOST_CALLS = 2000  # that the other end may have open
_MOST_UNREAD = 100_000  # items of one call
_UNREADABLE = phrase("The other machine sent something that cannot be read. The log says what.")
_NO_TARGET = phrase("The other machine no longer offers that.")


class Disconnected(Problem):
    """The session is over. What was asked may have been done, or not."""


class Peer:
    """A call has a number, so its result counts for that call alone, and only while it waits."""

    def __init__(self, messages: Messages, codec: Codec, own_name: str) -> None:
        self._messages = messages
        self._codec = codec
        self._own_name = own_name
        self._numbers = count()
        self._waiting: dict[int, asyncio.Queue[tuple[Kind, bytes] | Exception]] = {}
        self._exports: dict[tuple[str, str], tuple[Method, Method]] = {}
        self._serving: dict[int, tuple[str, asyncio.Task[None]]] = {}
        self._ended: Phrase | None = None

    @property
    def has_ended(self) -> bool:
        return self._ended is not None

    async def call(
        self,
        target: str,
        method: Callable[Concatenate[Any, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Cancelling it cancels the other end's work."""
        answers = self._answers(target, method, arguments_of(method, *args, **kwargs), Kind.RESULT)
        async with aclosing(answers):
            result: T = await anext(answers)
            return result

    def stream(
        self,
        target: str,
        method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> AsyncGenerator[T, None]:
        """Closing it closes the other end's generator."""
        return self._answers(target, method, arguments_of(method, *args, **kwargs), Kind.ITEM)

    def notify(
        self,
        target: str,
        method: Callable[Concatenate[Any, P], None],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        if not self._ended:
            call = (target, method.__qualname__, arguments_of(method, *args, **kwargs))
            self._messages.send_now(Kind.NOTIFY, next(self._numbers), call)

    def export(self, target: str, service: object, methods: Iterable[Method]) -> None:
        for method in methods:
            self._exports[target, method.__qualname__] = method, getattr(service, method.__name__)

    @asynccontextmanager
    async def lending(self, target: str) -> AsyncIterator[None]:
        """Afterwards, what was exported under this name is gone, and its calls have ended."""
        try:
            yield
        finally:
            self.withdraw(target)
            await _end(task for name, task in self._serving.values() if name == target)

    def withdraw(self, target: str) -> None:
        self._exports = {key: each for key, each in self._exports.items() if key[0] != target}

    def receive(self, data: bytes) -> None:
        """Raises `Malformed` if the session cannot go on."""
        for kind, number, body in self._messages.read(data):
            if self._ended:
                return
            if kind is Kind.CANCEL:
                if number in self._serving:
                    _cancel_once(self._serving[number][1])
            elif kind in (Kind.CALL, Kind.NOTIFY):
                self._called(kind, number, body)
            elif answers := self._waiting.get(number):
                if answers.qsize() > _MOST_UNREAD:
                    raise Malformed("it sends faster than it can be read")
                answers.put_nowait((kind, body))

    def end(self, reason: Phrase) -> None:
        """Not even an answer that has arrived already counts after this."""
        self._ended = reason
        for answers in self._waiting.values():
            answers.put_nowait(Disconnected(reason))
        for _, task in self._serving.values():
            _cancel_once(task)

    async def wait_ended(self) -> None:
        await _end(task for _, task in self._serving.values())

    async def _answers(
        self, target: str, method: Method, arguments: list[object], wanted: Kind
    ) -> AsyncGenerator[Any, None]:
        if self._ended:
            raise Disconnected(self._ended)
        number, is_open = next(self._numbers), True
        answers = self._waiting[number] = asyncio.Queue()
        # A task of its own, so that the end of the session is noticed during a large upload.
        call = (target, method.__qualname__, arguments)
        sending = asyncio.create_task(self._send_call(number, call))
        try:
            while is_open:
                answer = await answers.get()
                if self._ended:
                    raise Disconnected(self._ended)
                if isinstance(answer, Exception):
                    raise answer
                kind, body = answer
                is_open = kind is Kind.ITEM
                if kind in (wanted, Kind.FAILURE):
                    yield self._value(method, kind, body)
                elif wanted is Kind.RESULT:
                    raise Problem(_UNREADABLE)
        finally:
            sending.cancel()
            del self._waiting[number]
            if is_open and not self._ended:
                self._messages.send_now(Kind.CANCEL, number, None)

    async def _send_call(self, number: int, call: object) -> None:
        try:
            await self._messages.send(Kind.CALL, number, call)
        except Exception as error:
            self._waiting[number].put_nowait(error)

    def _value(self, method: Method, kind: Kind, body: bytes) -> object:
        try:
            value = self._codec.decode(body)
            if kind is not Kind.FAILURE:
                return checked_result(method, value)
            if not isinstance(value, Failure):
                raise Malformed("it is no failure")
        except Malformed as error:
            log.error("The answer to %s cannot be read: %s", method.__qualname__, error)
            raise Problem(_UNREADABLE) from error
        raise value.as_exception()

    def _called(self, kind: Kind, number: int, body: bytes) -> None:
        if number in self._serving or len(self._serving) >= _MOST_CALLS:
            raise Malformed("it has too many calls open, or one twice")
        try:
            target, implementation, arguments = self._resolved(body)
            answered = inspect.iscoroutinefunction(implementation)
            if answered or inspect.isasyncgenfunction(implementation):
                task = asyncio.create_task(self._serve(number, implementation, arguments))
                self._serving[number] = target, task
                task.add_done_callback(lambda _: self._served(number))
            else:
                implementation(**arguments)
        except Exception as error:
            failure = Failure.of(error, self._own_name)
            if kind is Kind.CALL:
                self._messages.send_now(Kind.FAILURE, number, failure)

    def _resolved(self, body: bytes) -> tuple[str, Method, dict[str, object]]:
        try:
            match self._codec.decode(body):
                case str(target), str(name), values if (target, name) in self._exports:
                    method, implementation = self._exports[target, name]
                    return target, implementation, checked_arguments(method, values)
        except Malformed as error:
            log.error("A call cannot be read: %s", error)
            raise Problem(_UNREADABLE) from error
        raise Problem(_NO_TARGET)

    async def _serve(self, number: int, implementation: Method, given: dict[str, object]) -> None:
        send, result = self._messages.send, None
        try:
            work = implementation(**given)
            if inspect.isasyncgen(work):
                async with aclosing(work):
                    async for item in work:
                        await send(Kind.ITEM, number, item)
            else:
                result = await work
            await send(Kind.RESULT, number, result)
        except Exception as error:
            self._messages.send_now(Kind.FAILURE, number, Failure.of(error, self._own_name))

    def _served(self, number: int) -> None:
        if self._serving.pop(number)[1].cancelled() and not self._ended:
            self._messages.send_now(Kind.FAILURE, number, Failure("", _NO_TARGET))


def _cancel_once(task: asyncio.Task[None]) -> None:
    if not task.cancelling():  # a second cancellation would cut its clean-up short
        task.cancel()


async def _end(tasks: Iterable[asyncio.Task[None]]) -> None:
    if ending := list(tasks):
        for task in ending:
            _cancel_once(task)
        await asyncio.wait(ending)
