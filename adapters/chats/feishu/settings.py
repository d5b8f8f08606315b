"""`[chats.feishu]`."""

from pydantic import Field, SecretStr, field_validator

from adapters.chats.shared.settings import Ids, MeteredProgressSeconds, checked_ids, owners_language
from imbridge.ports.settings import ChatSettings, Choice, Id, Language


class FeishuSettings(ChatSettings):
    """The keys of `[chats.feishu]`."""

    app_id: Id = Field(description="The app's App ID, which starts with cli_")
    app_secret: SecretStr = Field(min_length=1, description="The app's App Secret")
    progress_seconds: MeteredProgressSeconds = 60
    language: Choice[Language] = Field(default_factory=owners_language)

    @field_validator("senders", "approvers", "approvals_user")
    @classmethod
    def _open_ids(cls, value: Ids) -> Ids:
        mistake = (
            'is not an open id, which starts with "ou_"; '
            "the bot tells people their id when they send it `whoami`"
        )
        return checked_ids(value, r"ou_[\w-]+", mistake)

    @field_validator("approvals_room")
    @classmethod
    def _chat_id(cls, room: Ids) -> Ids:
        return checked_ids(room, r"oc_[\w-]+", 'is not a chat id, which starts with "oc_"')
