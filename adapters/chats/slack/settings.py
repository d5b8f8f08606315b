"""`[chats.slack]`."""

from pydantic import Field, SecretStr, field_validator

from imbridge.ports.settings import ChatSettings


class SlackSettings(ChatSettings):
    """The keys of `[chats.slack]`."""

    bot_token: SecretStr = Field(min_length=1, description="Bot User OAuth Token (xoxb-...)")
    app_token: SecretStr = Field(
        min_length=1, description="App-level token with connections:write (xapp-...)"
    )
    native_status: bool = True
    stream: bool = False

    @field_validator("bot_token")
    @classmethod
    def _is_the_bots(cls, token: SecretStr) -> SecretStr:
        if token.get_secret_value().strip().startswith("xapp-"):
            raise ValueError(
                "this is the app-level token (xapp-...), not the bot's (xoxb-...): "
                "are bot_token and app_token swapped?"
            )
        if token.get_secret_value().strip().startswith("xoxp-"):
            raise ValueError("this is a person's token (xoxp-...), not the bot's (xoxb-...)")
        return token

    @field_validator("app_token")
    @classmethod
    def _is_the_apps(cls, token: SecretStr) -> SecretStr:
        if token.get_secret_value().strip().startswith("xoxb-"):
            raise ValueError(
                "this is the bot's token (xoxb-...), not the app-level one (xapp-...): "
                "are bot_token and app_token swapped?"
            )
        return token

    @field_validator("senders", "approvers", "approvals_user")
    @classmethod
    def _ids_not_names(cls, value: tuple[str, ...] | str | None) -> tuple[str, ...] | str | None:
        for entry in [value] if isinstance(value, str) else value or ():
            if "@" in entry or " " in entry:
                raise ValueError(
                    f"{entry!r} is a user name, which can change hands. Use the member id "
                    "(U01ABC...): Profile > Copy member ID, or run `imbridge pair`"
                )
        return value

    @field_validator("approvals_room")
    @classmethod
    def _id_not_name(cls, room: str | None) -> str | None:
        if room and room.startswith(("#", "@")):
            raise ValueError(
                f"{room!r} is a channel's name. Use its id (C01ABC...), from the channel's details"
            )
        return room
