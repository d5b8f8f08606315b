"""`[chats.telegram]`."""

from pydantic import Field, SecretStr, field_validator

from imbridge.ports.settings import ChatSettings


class TelegramSettings(ChatSettings):
    """The keys of `[chats.telegram]`."""

    token: SecretStr = Field(min_length=1, description="Bot token from @BotFather (123456:ABC...)")
    native_status: bool = True
    stream: bool = False

    @field_validator("senders", "approvers", "approvals_user", "approvals_room")
    @classmethod
    def _ids_not_names(cls, value: tuple[str, ...] | str | None) -> tuple[str, ...] | str | None:
        for entry in [value] if isinstance(value, str) else value or ():
            if entry.startswith("@") or entry != entry.upper():
                # Anything with a colon may be a misplaced token, which must not be shown.
                shown = "this" if ":" in entry else repr(entry)
                raise ValueError(
                    f"{shown} is a user name, which can change hands. Use the numeric id: "
                    "send the bot `whoami`, or run `imbridge pair`"
                )
        return value
