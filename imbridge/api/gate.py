"""Ask the team, then do it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, cast, overload

from imbridge.api.channel import reply_to
from imbridge.api.errors import Denied, as_denial
from imbridge.api.guard import guarded
from imbridge.common.arguments import copied, written_out
from imbridge.common.errors import failure
from imbridge.common.paths import Home
from imbridge.common.results import Approval

F = TypeVar("F", bound=Callable[..., Any])


class Gate:
    """`require` and `guard`. They hold no connection, so any thread or event loop may use them."""

    def __init__(self, home: Home, room: str | None, name: str) -> None:
        self._home = home
        self._room = room
        self._name = name

    async def require(
        self,
        action: str,
        arguments: Mapping[str, object] | None = None,
        *,
        reason: str = "",
        room: str | None = None,
        key: str | None = None,
    ) -> Approval:
        """Post a card, and return only if it is approved. Else raises `Denied`.

        Cancelling this withdraws the card. A call with the same `key`, action and arguments joins
        the card that is open, whose approval releases only one of them.
        """
        with as_denial():
            shown = written_out(copied(arguments or {}))
            reply = await reply_to(
                self._home,
                order="require",
                name=self._name,
                room=self._room_or(room),
                action={"name": action, "arguments": shown, "reason": reason, "key": key},
            )
        if "approved" not in reply:
            raise Denied(reply["refused"], reply["ending"], tuple(reply["by"]))
        return Approval(tuple(reply["approved"]["by"]), reply["approved"]["call"])

    @overload
    def guard(self, function: F, /) -> F: ...

    @overload
    def guard(
        self,
        /,
        *,
        when: Callable[..., bool] | None = None,
        reason: str = "",
        room: str | None = None,
    ) -> Callable[[F], F]: ...

    def guard(
        self,
        function: F | None = None,
        /,
        *,
        when: Callable[..., bool] | None = None,
        reason: str = "",
        room: str | None = None,
    ) -> F | Callable[[F], F]:
        """Have each call approved. It runs on a copy of its arguments, which the card shows.

        `when` is given the same arguments, with the defaults. Only `False` waives the card.
        """

        def decorate(function: F) -> F:
            require = partial(self.require, reason=reason, room=room)
            return cast(F, guarded(function, require, when))

        return decorate(function) if function else decorate

    def _room_or(self, room: str | None) -> str:
        if chosen := room or self._room:
            return chosen
        raise failure('Name a room, such as room="slack:C01ABC".')
