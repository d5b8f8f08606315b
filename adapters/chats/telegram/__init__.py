"""Telegram, through the Bot API's long polling."""

from adapters.chats.telegram.settings import TelegramSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["TelegramSettings", "plugin"]


def _create(settings: TelegramSettings) -> Chat:
    from adapters.chats.telegram.chat import TelegramChat

    return TelegramChat(settings)


plugin = ChatPlugin(
    TelegramSettings,
    _create,
    guide=(
        "Open https://t.me/BotFather, send /newbot, and choose a name and a user name.",
        "Copy the token from BotFather's answer.",
        "Send /setprivacy to BotFather and choose Disable, so that the bot sees @-mentions in "
        "groups.",
        "Add the bot to your group, or open a chat with it and press Start.",
    ),
)
