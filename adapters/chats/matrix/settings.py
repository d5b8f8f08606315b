"""`[chats.matrix]`."""

import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from imbridge.ports.settings import ChatSettings, Choice, Many

_ACCEPTED = re.compile(r"(@[^\s:]+:\S+) ((?:[A-Za-z0-9+/] ?){43})")


class MatrixSettings(ChatSettings):
    """The keys of `[chats.matrix]`."""

    api_url: str = Field(
        min_length=1, description="Address of the homeserver (https://matrix.example.org)"
    )
    access_token: SecretStr = Field(min_length=1, description="Access token of the bot's account")
    encryption: Choice[Literal["optional", "required", "off"]] = "optional"
    accepted_keys: Many[str] = ()  # "@ops:example.org KEY", of a device or a master key

    @property
    def accepted(self) -> set[tuple[str, str]]:
        """Each person and key. Clients show a key in groups of four."""
        entries = (entry.partition(" ") for entry in self.accepted_keys)
        return {(user, key.replace(" ", "")) for user, _, key in entries}

    @field_validator("accepted_keys")
    @classmethod
    def _person_and_key(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(_ACCEPTED.fullmatch, entries)):
            raise ValueError(
                "write a whole Matrix id, a space and a key of 43 characters, "
                "as `imbridge doctor` prints them"
            )
        return entries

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
