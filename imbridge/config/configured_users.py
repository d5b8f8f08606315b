"""The people whom a configuration names."""

from dataclasses import replace
from typing import Literal

from imbridge.config.model import Config

Listed = dict[str, dict[str, Literal["sender", "approver"]]]
"""Each chat's ids, with their roles."""


def listed_in(config: Config) -> Listed:
    listed: Listed = {}
    for chat, settings in config.chats.items():
        listed[chat] = dict.fromkeys(settings.senders, "sender")
        listed[chat].update(dict.fromkeys(settings.approvers, "approver"))
    return listed


def without(config: Config, chat: str, user_id: str) -> Config:
    """They lose their roles, and are sent no more cards."""
    if (settings := config.chats.get(chat)) is None:
        return config
    changes: dict[str, object] = {
        "senders": tuple(each for each in settings.senders if each != user_id),
        "approvers": tuple(each for each in settings.approvers if each != user_id),
    }
    if settings.approvals_user == user_id:
        changes["approvals_user"] = None
    return replace(config, chats=config.chats | {chat: settings.model_copy(update=changes)})
