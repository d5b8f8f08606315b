"""Read the end of a thread in a few calls, however long it is."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from pydantic import ValidationError

from adapters.chats.slack import inbound
from adapters.chats.slack.api import Api
from adapters.chats.slack.files import with_file_details
from adapters.chats.slack.people import UserDirectory
from adapters.chats.slack.wire import Post
from imbridge.ports.chat import Place, Quote

_TICK = Decimal("0.000001")  # between two timestamps
_CLOCK_SKEW_SECONDS = 3600


class ThreadReader:
    """Reads one thread. Slack pages it from its start, so its end is found by halving the time."""

    def __init__(self, api: Api, people: UserDirectory, place: Place) -> None:
        self._api = api
        self._people = people
        self._place = place
        self._root: list[Post] = []  # it heads every page

    async def read(self, limit: int, after: str | None, before: str | None) -> Sequence[Quote]:
        root = self._place.thread
        if root is None or root == before:
            return ()
        start = max(Decimal(root), Decimal(after or root))
        end = Decimal(before or int(time.time()) + _CLOCK_SKEW_SECONDS)
        replies = await self._latest(start, end, limit + 1)
        first = [] if after and Decimal(after) >= Decimal(root) else self._root
        posts = [await with_file_details(post, self._api) for post in (*first, *replies[-limit:])]
        quotes = [inbound.quote(post, self._people) for post in posts]
        if len(replies) > limit:
            quotes[len(first)] = replace(quotes[len(first)], after_gap=True)
        return quotes

    async def _latest(self, start: Decimal, end: Decimal, wanted: int) -> list[Post]:
        """The replies between two times, or at least the last `wanted` of them."""
        page, has_more = await self._page(start, end)
        if not (page and has_more):
            return page
        first, last = Decimal(page[0].ts), Decimal(page[-1].ts)
        middle = ((last + end) / 2).quantize(_TICK)
        posts = await self._latest(middle, end, wanted)
        if len(posts) < wanted:
            posts[:0] = await self._latest(last, min(middle + _TICK, end), wanted - len(posts))
        if len(posts) < wanted:
            posts[:0] = page
        if len(posts) < wanted:  # Slack does not promise which part of the range a page holds
            posts[:0] = await self._latest(start, first, wanted - len(posts))
        return posts

    async def _page(self, start: Decimal, end: Decimal) -> tuple[list[Post], bool]:
        page = await self._api.call(
            "conversations.replies",
            channel=self._place.room,
            ts=self._place.thread,
            oldest=f"{start:.6f}",
            latest=f"{end:.6f}",
            limit=200,
        )
        posts = []
        for entry in page["messages"] or ():
            with suppress(ValidationError):
                posts.append(Post.model_validate(entry))
        self._root = [post for post in posts if post.ts == self._place.thread] or self._root
        replies = [post for post in posts if start < Decimal(post.ts) < end]
        has_more = page["has_more"] or (page["response_metadata"] or {}).get("next_cursor")
        return sorted(replies, key=lambda post: Decimal(post.ts)), bool(has_more)
