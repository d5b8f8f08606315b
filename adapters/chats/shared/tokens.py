"""An access token that the platform issues for a few hours."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from imbridge.ports.chat import Refused

T = TypeVar("T")

_MARGIN = 300  # seconds before its expiry at which a token is replaced


class AccessToken:
    """Renews it before it expires, and once more if the platform rejects it."""

    def __init__(
        self,
        issue: Callable[[], Awaitable[tuple[str, float]]],
        is_stale: Callable[[Refused], bool],
    ) -> None:
        """`issue` gives a token and the seconds for which it lasts."""
        self.value = ""
        self._issue = issue
        self._is_stale = is_stale
        self._good_until = 0.0  # by the wall clock, which runs on while a laptop sleeps
        self._renewing = asyncio.Lock()

    async def get(self, rejected: str = "") -> str:
        async with self._renewing:
            if self.value == rejected or time.time() >= self._good_until:
                self.value, seconds = await self._issue()
                self._good_until = time.time() + seconds - _MARGIN
            return self.value

    async def use(self, attempt: Callable[[str], Awaitable[T]]) -> T:
        token = await self.get()
        try:
            return await attempt(token)
        except Refused as refusal:
            if not self._is_stale(refusal):
                raise
        return await attempt(await self.get(rejected=token))
