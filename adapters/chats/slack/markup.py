"""Undo what Slack does to a text: it escapes `&<>`, and wraps names and addresses."""

import re

from adapters.chats.slack.people import UserDirectory

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def as_typed(text: str, people: UserDirectory) -> str:
    unwrapped = _MARKUP.sub(lambda found: _unwrapped(found[1], found[2], people), text)
    return unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def link(target: str, label: str | None) -> str:
    if not label:
        return target
    # Slack links whatever looks like a host or a mail address, `setup.py` and `git@host.org` too.
    if target in (f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label
    return target if _abbreviates(label, target) else f"{label} ({target})"


def _abbreviates(label: str, target: str) -> bool:
    """Slack shows a pasted address without its scheme, and cuts a long one short."""
    start, cut, _ = label.rstrip("/").partition("…")
    forms = (target, target.partition("://")[2], target.partition("://www.")[2])
    return bool(start) and any(
        f.startswith(start) if cut else f.rstrip("/") == start for f in forms
    )


def _unwrapped(target: str, label: str | None, people: UserDirectory) -> str:
    match target[:1]:
        case "@":
            return f"@{people.name(target[1:]) or label or target[1:]}"
        case "#":
            return f"#{label or target[1:]}"
        case "!":
            return label or f"@{target[1:]}"
    return link(target, label)
