"""`[chats.discord]`."""

from pydantic import Field, SecretStr, field_validator

from adapters.chats.shared.settings import Ids, checked_ids
from imbridge.ports.settings import ChatSettings


class DiscordSettings(ChatSettings):
    """The keys of `[chats.discord]`."""

    token: SecretStr = Field(min_length=1, description="Bot token, from the application's Bot page")

    @field_validator("token")
    @classmethod
    def _one_word(cls, token: SecretStr) -> SecretStr:
        text = token.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()) or " " in text:
            raise ValueError('give the token alone, without "Bot" or other words')
        return token

    @field_validator("senders", "approvers", "approvals_user", "approvals_room")
    @classmethod
    def _ids_not_names(cls, value: Ids) -> Ids:
        mistake = (
            "is not an id, which is a number. Switch on Developer Mode in Discord's settings, "
            "then right-click the person or the channel and copy the id"
        )
        return checked_ids(value, "[0-9]{1,20}", mistake)
