"""Slack's streamed messages. Slack reads these as Markdown, unlike all else that the bot posts."""

from adapters.chats.slack.api import Api
from imbridge.ports.chat import MessageRef, Place, Refused

# A mention, an entity, a link or an image needs one of these to touch its neighbour. Each
# character is parted on its own, so it does not matter where a piece ends.
_PARTED = str.maketrans({mark: f"{mark}\u2060" for mark in "<@&!]/"})
_LONGEST_PIECE = 12_000


async def start(api: Api, place: Place, text: str, user_id: str, team_id: str | None) -> MessageRef:
    if not place.thread:
        raise Refused("Slack streams only in a thread")
    where = {"channel": place.room, "thread_ts": place.thread}
    reader = {"recipient_user_id": user_id, "recipient_team_id": team_id}
    started = await api.call("chat.startStream", json=where | reader | _content(text))
    return MessageRef(place, started["ts"])


async def extend(api: Api, ref: MessageRef, text: str) -> None:
    where = {"channel": ref.place.room, "ts": ref.id}
    await api.call("chat.appendStream", json=where | _content(text))


def _content(text: str) -> dict[str, str]:
    inert = text.translate(_PARTED)
    if len(inert) > _LONGEST_PIECE:
        raise Refused("the text is too long for a piece of a stream")
    return {"markdown_text": inert}
