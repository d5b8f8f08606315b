"""Telegram, through the Bot API's long polling."""

import sys
from typing import Any

from adapters.chats.telegram.settings import TelegramSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["TelegramSettings", "plugin"]

# The SDK does without these if they cannot be imported. They serve Telegram Passport and httpx's
# command line, and would be a seventh of the bridge's memory.
_UNUSED_EXTRAS = ("cryptography", "httpx._main")


def _create(settings: TelegramSettings) -> Chat:
    hidden: dict[str, Any] = {name: None for name in _UNUSED_EXTRAS if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        from adapters.chats.telegram.chat import TelegramChat
    finally:
        for name in hidden:
            del sys.modules[name]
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
