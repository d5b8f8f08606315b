"""Read the end of a thread."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from urllib.parse import urlencode

from adapters.chats.feishu.api import MISSING_SCOPE, Api, Rejected
from adapters.chats.feishu.inbound import WHOLE_CARDS, Reader
from adapters.chats.feishu.sent import Sent
from adapters.chats.feishu.wire import FetchedPost, Page
from imbridge.ports.chat import Place, Quote

_PAGE = 50
_MOST_PAGES = 3


class ThreadReader:
    """Reads threads from their newest message backwards."""

    def __init__(self, api: Api, reader: Reader, sent: Sent) -> None:
        self._api = api
        self._reader = reader
        self._sent = sent

    async def read(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        root = place.thread
        if root is None or root == before:
            return ()
        thread_id, first = self._sent.thread_ids.get(root), []
        if not (after and thread_id):
            path = f"/im/v1/messages/{root}?{WHOLE_CARDS}"
            first = [*(await self._api.call("GET", path, Page)).items]
            thread_id = thread_id or next((post.thread_id for post in first), "")
        try:
            newest = await self._newest(thread_id, limit, after or root, before)
        except Rejected as refusal:
            # The owner may well withhold this scope. A task that is under way can do without it.
            if not (after and refusal.code in MISSING_SCOPE):
                raise
            return ()
        quotes = [self._reader.earlier(post) for post in reversed(newest[:limit])]
        if len(newest) > limit:
            quotes[0] = replace(quotes[0], after_gap=True)
        opening = () if after else (post for post in first[:1] if not post.deleted)
        return [*map(self._reader.earlier, opening), *quotes]

    async def _newest(
        self, thread_id: str, limit: int, after: str, before: str | None
    ) -> list[FetchedPost]:
        """Those between two ids, newest first, or at least more than `limit` of them."""
        query = {"container_id_type": "thread", "container_id": thread_id, "page_size": _PAGE}
        query["sort_type"] = "ByCreateTimeDesc"
        posts: list[FetchedPost] = []
        wanted: list[FetchedPost] = []
        for _ in range(_MOST_PAGES if thread_id else 0):
            path = f"/im/v1/messages?{urlencode(query)}&{WHOLE_CARDS}"
            page = await self._api.call("GET", path, Page)
            posts += page.items
            ids = {post.message_id for post in posts}
            older = posts
            if before in ids:
                older = [*dropwhile(lambda post: post.message_id != before, posts)][1:]
            since = takewhile(lambda post: post.message_id != after, older)
            wanted = [post for post in since if post.root_id and not post.deleted]
            if after in ids or len(wanted) > limit or not page.has_more:
                break
            query["page_token"] = page.page_token
        return wanted
