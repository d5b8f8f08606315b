"""`[chats.dingtalk]`."""

from typing import Literal

from pydantic import Field, SecretStr, field_validator

from adapters.chats.shared.settings import Ids, MeteredProgressSeconds, checked_ids, owners_language
from imbridge.ports.settings import ChatSettings, Choice, Id, Language

CardStyleName = Literal["a2ui", "large-template", "template"]

SHARED_TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"


class DingTalkSettings(ChatSettings):
    """The keys of `[chats.dingtalk]`."""

    client_id: Id = Field(description="The app's Client ID (AppKey), which starts with ding")
    client_secret: SecretStr = Field(min_length=1, description="The app's Client Secret")
    card_template_id: Id = SHARED_TEMPLATE
    card_style: Choice[CardStyleName] | None = None  # `doctor --send-card` finds one that works
    progress_seconds: MeteredProgressSeconds = 60
    language: Choice[Language] = Field(default_factory=owners_language)

    @field_validator("senders", "approvers", "approvals_user")
    @classmethod
    def _staff_ids(cls, value: Ids) -> Ids:
        mistake = (
            "looks like a name, not a staff id (UserID); "
            "the bot tells people their id when they send it `whoami`"
        )
        return checked_ids(value, r"(?![@$])[!-~]+", mistake)

    @field_validator("approvals_room")
    @classmethod
    def _conversation_id(cls, room: Ids) -> Ids:
        return checked_ids(room, "cid.*", 'is not a conversation id, which starts with "cid"')
