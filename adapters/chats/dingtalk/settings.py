"""`[chats.dingtalk]`."""

import os
import re
from typing import Literal

from pydantic import Field, NonNegativeFloat, SecretStr, field_validator

from imbridge.ports.settings import ChatSettings, Choice, Id, Language

CardStyleName = Literal["a2ui", "large-template", "template"]

SHARED_TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"
_LEAST_PROGRESS_SECONDS = 30
_STAFF_ID = re.compile(r"(?![@$])[!-~]+")


def _owners_language() -> Language:
    locale = os.getenv("LC_ALL") or os.getenv("LC_MESSAGES") or os.getenv("LANG") or ""
    return "zh" if locale.lower().startswith("zh") else "en"


class DingTalkSettings(ChatSettings):
    """The keys of `[chats.dingtalk]`."""

    client_id: Id = Field(description="The app's Client ID (AppKey), which starts with ding")
    client_secret: SecretStr = Field(min_length=1, description="The app's Client Secret")
    card_template_id: Id = SHARED_TEMPLATE
    card_style: Choice[CardStyleName] | None = None  # `doctor --send-card` finds one that works
    progress_seconds: NonNegativeFloat = 60
    language: Choice[Language] = Field(default_factory=_owners_language)

    @field_validator("progress_seconds")
    @classmethod
    def _sparse(cls, seconds: float) -> float:
        if 0 < seconds < _LEAST_PROGRESS_SECONDS:
            raise ValueError(
                f"use {_LEAST_PROGRESS_SECONDS} or more, or 0 for no progress: "
                "each update spends the organization's monthly API quota"
            )
        return seconds

    @field_validator("senders", "approvers", "approvals_user")
    @classmethod
    def _staff_ids(cls, value: tuple[str, ...] | str | None) -> tuple[str, ...] | str | None:
        for user in (value,) if isinstance(value, str) else value or ():
            if not _STAFF_ID.fullmatch(user):
                raise ValueError(
                    f'"{user}" looks like a name, not a staff id (UserID); '
                    "the bot tells people their id when they send it `whoami`"
                )
        return value

    @field_validator("approvals_room")
    @classmethod
    def _conversation_id(cls, room: str | None) -> str | None:
        if room is not None and not room.startswith("cid"):
            raise ValueError(f'"{room}" is not a conversation id, which starts with "cid"')
        return room
