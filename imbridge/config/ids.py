"""Ids as people type them, and which chat each belongs to."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import ValidationError

from imbridge.common.errors import misconfigured
from imbridge.config.spelling import did_you_mean
from imbridge.plugins import chat_names
from imbridge.ports.settings import ChatSettings

Kind = Literal["user", "room"]


def split_ids(value: object) -> list[object]:
    """Read "U1, U2" as two ids. Anything else is left for the settings class to judge."""
    ids: list[object] = []
    for item in value if isinstance(value, list) else [value]:
        several = isinstance(item, str) and item.strip(",， ")
        ids += re.split(r"\s*[,，]\s*", several) if several else [item]
    return ids


def spelled_by(settings: ChatSettings, kind: Kind, typed: str) -> str | None:
    """The id as that chat's settings class spells it, or None if it cannot be one of its ids."""
    trial = {"senders": [typed]} if kind == "user" else {"approvals_room": typed}
    others = {name: getattr(settings, name) for name in settings.model_fields_set}
    others.pop("approvals_user", None)
    try:
        checked = settings.model_validate(others | trial)
    except ValidationError:
        return None
    return checked.senders[0] if kind == "user" else checked.approvals_room


def qualified(typed: str, kind: Kind, chats: Mapping[str, ChatSettings]) -> str:
    """ "CHAT:ID" for an id that was typed with or without its chat."""
    if typed == "*":
        raise misconfigured("there are no wildcards. List the ids, or leave the key out.")
    prefix, colon, rest = typed.partition(":")
    if colon and (name := prefix.strip().lower()) in chats:
        typed, chats = rest.strip(), {name: chats[name]}
    elif colon and (name in chat_names() or name.isalpha()):
        hint = did_you_mean(name, chats)
        raise misconfigured(f"`{name}` is not a chat in this configuration.{hint}")
    fits = {name: id_ for name in chats if (id_ := spelled_by(chats[name], kind, typed))}
    listed = {name: id_ for name, id_ in fits.items() if id_ in _listed(chats[name], kind)}
    candidates = [f"{name}:{id_}" for name, id_ in (listed or fits).items()]
    if not candidates:
        raise misconfigured(
            f"`{typed}` is not the id of a {kind} on {' or '.join(chats)}. A name will not do."
        )
    if len(candidates) > 1:
        choices = " or ".join(f'"{candidate}"' for candidate in candidates)
        raise misconfigured(f"`{typed}` could belong to several chats. Write {choices}.")
    return candidates[0]


def _listed(settings: ChatSettings, kind: Kind) -> tuple[str | None, ...]:
    return (
        (*settings.senders, *settings.approvers) if kind == "user" else (settings.approvals_room,)
    )
