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

    @field_validator("approvals_room")
    @classmethod
    def _topic_is_a_number(cls, value: str | None) -> str | None:
        if value and "/" in value and not value.partition("/")[2].isdecimal():
            raise ValueError("a topic is a number after the group's id, as `whoami` shows it")
        return value

    def room_and_topic(self, written: str) -> tuple[str, str | None]:
        room, _, topic = written.partition("/")
        return room, topic or None
