"""`[chats.matrix]`."""

import re

from pydantic import Field, SecretStr, field_validator

from imbridge.ports.settings import ChatSettings


class MatrixSettings(ChatSettings):
    """The keys of `[chats.matrix]`."""

    api_url: str = Field(
        min_length=1, description="Address of the homeserver (https://matrix.example.org)"
    )
    access_token: SecretStr = Field(min_length=1, description="Access token of the bot's account")

    @field_validator("api_url")
    @classmethod
    def _https_unless_told(cls, address: str) -> str:
        return (address if "://" in address else f"https://{address}").rstrip("/")

    @field_validator("access_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", token.get_secret_value().strip()):
            raise ValueError("a token is one word of ASCII characters: copy it again")
        return token

    @field_validator("senders", "approvers", "approvals_user")
    @classmethod
    def _whole_ids(cls, value: tuple[str, ...] | str | None) -> tuple[str, ...] | str | None:
        for entry in [value] if isinstance(value, str) else value or ():
            if not re.fullmatch(r"@[^\s:]+:\S+", entry):
                # Anything else may be a misplaced token, which must not be shown.
                shown = repr(entry) if entry.startswith("@") else "this"
                raise ValueError(f"{shown} is not a whole Matrix id, such as @ops:example.org")
        return value

    @field_validator("approvals_room")
    @classmethod
    def _id_not_alias(cls, room: str | None) -> str | None:
        if room and not room.startswith("!"):
            raise ValueError(
                "a room's name or alias can change hands. Use its id, which starts with `!` "
                "and is in the room's advanced settings"
            )
        return room
