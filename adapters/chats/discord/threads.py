"""Read the end of a thread."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.chats.discord.api import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Api, Rejected
from adapters.chats.discord.inbound import Reader
from adapters.chats.discord.wire import Post, Posts
from imbridge.ports.chat import Place, Quote

_PAGE = 100


async def read_thread(
    api: Api, reader: Reader, place: Place, limit: int, after: str | None, before: str | None
) -> Sequence[Quote]:
    root = place.thread
    if root is None or root == before:
        return ()
    start = max(int(root), int(after or root))
    page = await _latest(api, root, before)
    posts = sorted((post for post in page if int(post.id) > start), key=lambda post: int(post.id))
    replies = [*filter(None, map(reader.earlier, posts))]
    if replies and (len(replies) > limit or len(posts) == _PAGE):
        replies = replies[-limit:]
        replies[0] = replace(replies[0], after_gap=True)
    first = None if after and int(after) >= int(root) else await _first(api, place.room, root)
    opening = reader.earlier(first) if first else None
    return [opening, *replies] if opening else replies


async def _latest(api: Api, thread: str, before: str | None) -> list[Post]:
    path = f"/channels/{thread}/messages?limit={_PAGE}" + (f"&before={before}" if before else "")
    try:
        return (await api.call("GET", path, Posts)).root
    except Rejected as refusal:
        if refusal.code != UNKNOWN_CHANNEL:  # the thread is yet to be started
            raise
    return []


async def _first(api: Api, room: str, thread: str) -> Post | None:
    """It is in the channel, or in a forum's thread itself. A thread may also have none."""
    for channel_id in (room, thread):
        try:
            return await api.call("GET", f"/channels/{channel_id}/messages/{thread}", Post)
        except Rejected as refusal:
            if channel_id == thread and refusal.code not in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
                raise
    return None
