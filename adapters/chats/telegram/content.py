"""Account for every field of a message: it is read, or is not content, or is named as unread."""

from collections.abc import Iterator, Mapping
from typing import Any

from imbridge.ports.chat import Attachment, Person

UNREAD = "unread_content"  # the field in which `readable` lists what it took out

_FILES = {
    "document": "file",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
    "voice_note": "voice.ogg",
    "video": "video.mp4",
    "video_note": "video.mp4",
    "animation": "animation.mp4",
    "live_photo": "live-photo.mp4",
}
_READ = {
    *("chat", "from", "sender_chat", "via_bot", "forward_origin", "reply_to_message", "quote"),
    *("entities", "caption_entities", "rich_message", "photo", *_FILES),
    *("external_reply", "forum_topic_created"),
}
_NOT_CONTENT = {
    *("link_preview_options", "reply_markup", "direct_messages_topic", "receiver_user"),
    *("sender_business_bot", "guest_bot_caller_user", "guest_bot_caller_chat"),
    *("forward_from", "forward_from_chat", "suggested_post_info"),
}
# Telegram's own notices carry the name of the person whose act caused them.
_NOTICES = (
    *("new_chat_", "left_chat_", "pinned_message", "forum_topic_", "general_forum_topic_"),
    *("video_chat_", "message_auto_delete_", "chat_background_", "chat_owner_", "boost_added"),
    *("write_access_", "proximity_alert_", "community_", "checklist_tasks_", "poll_option_"),
)


def readable(message: Mapping[str, Any]) -> dict[str, Any]:
    """The message without what we cannot read, which the SDK might fail on.

    Content is an object or a list. So a field that Telegram adds later is named if it may be
    content, and passed over if it is a flag or a label.
    """
    parts = {key for key, value in message.items() if isinstance(value, dict | list)} - _READ
    kept = {key: value for key, value in message.items() if key not in parts}
    kept[UNREAD] = sorted(
        key.replace("_", " ") for key in parts - _NOT_CONTENT if not key.startswith(_NOTICES)
    )
    if earlier := kept.get("reply_to_message"):
        kept["reply_to_message"] = readable(earlier)
    if elsewhere := kept.get("external_reply"):
        kept["external_reply"] = {"origin": elsewhere["origin"]}
    return kept


def files_in(holder: Mapping[str, Any], photo_name: str, author: Person) -> Iterator[Attachment]:
    """Of a message, or of a block in a rich one."""
    if sizes := holder.get("photo"):
        photo = max(sizes, key=lambda size: size["width"])
        yield Attachment(
            f"{photo_name}.jpg", photo["file_id"], "image/jpeg", photo.get("file_size")
        )
    for kind, fallback in _FILES.items():
        # An animation is also given as a document, for older bots.
        if (file := holder.get(kind)) and not (kind == "document" and "animation" in holder):
            name, media_type = file.get("file_name") or fallback, file.get("mime_type") or ""
            speaker = author if kind in ("voice", "voice_note") else None
            yield Attachment(name, file["file_id"], media_type, file.get("file_size"), speaker)
