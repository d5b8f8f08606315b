"""Find the bot's name in a message, in each of the ways that clients write it."""

import html
import re
from urllib.parse import unquote

from adapters.chats.matrix.wire import Content

_LINK = re.compile(r"""<a\s[^<>]{0,200}?href=["']([^"'<>]*)["'][^<>]{0,200}>([^<]*)</a>""")
_USER_LINK = re.compile(r"(?:https://matrix\.to/#/@|matrix:u/)([^?]+)")
_INTERNAL = ("https://matrix.to/", "matrix:", "mailto:")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n?")


def typed(content: Content) -> str:
    """The body, less the copy of an earlier message with which older clients begin a reply."""
    if content.relation and content.relation.in_reply_to:
        return _REPLY_FALLBACK.sub("", content.body)
    return content.body


def lists(content: Content, user_id: str) -> bool:
    return content.mentions is not None and user_id in content.mentions.user_ids


def of_others(content: Content, *ours: str) -> bool:
    listed = content.mentions.user_ids if content.mentions else ()
    return any(user not in ours for user in (*listed, *(user for user, _ in _pills(content))))


def with_links(text: str, content: Content) -> str:
    """Some clients leave a link's address out of the plain body."""
    if text.startswith(("!", "！", "/")):
        return text
    links = ((html.unescape(address), html.unescape(label)) for address, label in _links(content))
    hidden = [
        f"{label}: {address}"
        for address, label in links
        if not (address.startswith(_INTERNAL) or address.rpartition("://")[2] in text)
    ]
    return "\n".join([text, *hidden])


def without_mention(content: Content, user_id: str, display_name: str) -> tuple[str, bool]:
    """The text less the bot's name, and whether the text itself calls on the bot."""
    text = typed(content).strip()
    pills = _pills(content)
    # A client that lists whom it mentions leaves out the pills of what it merely forwards.
    meant = content.mentions is None or lists(content, user_id)
    ours = [label for user, label in pills if user == user_id and meant]

    whole_id = rf"{re.escape(user_id)}(?![\w-]|[.:]\w)"
    linked = rf"\[[^\[\]]*\]\(https://matrix\.to/#/{re.escape(user_id)}\)"
    labels = [rf"(?<![a-z0-9_]){re.escape(label)}(?![a-z0-9_])" for label in ours]
    anywhere = "|".join([linked, whole_id, *labels])
    names = "|".join(re.escape(n) for n in (user_id[1:].partition(":")[0], display_name) if n)
    by_hand = rf"(?i:@(?:{names})(?![\w.-]|:\S)|(?:{names})(?=[:,]\s|[：，]))"
    # Someone else may have the bot's display name.
    if not any(text.startswith(label) for _, label in pills if label not in ours) and (
        opening := re.match(rf"(?:{anywhere}|{by_hand})[,:，：]?", text)
    ):
        return text[opening.end() :].strip(), True
    if not meant:
        return text, False
    # Only once: the name may also be a word in the request.
    text, found = re.subn(rf"(?:{anywhere}) ?", "", text, count=1)
    return text.strip(), bool(found or ours)


def _links(content: Content) -> list[tuple[str, str]]:
    return _LINK.findall((content.formatted_body or "").rpartition("</mx-reply>")[2])


def _pills(content: Content) -> list[tuple[str, str]]:
    """The id and label of each link to a user. The plain body has the label in the link's place."""
    return [
        (f"@{user[1]}", html.unescape(label))
        for address, label in _links(content)
        if label and (user := _USER_LINK.match(unquote(address)))
    ]
