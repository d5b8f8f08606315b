"""Discord, through its gateway."""

from adapters.chats.discord.settings import DiscordSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["DiscordSettings", "plugin"]


def _create(settings: DiscordSettings) -> Chat:
    from adapters.chats.discord.chat import DiscordChat

    return DiscordChat(settings)


plugin = ChatPlugin(
    DiscordSettings,
    _create,
    guide=(
        "Open https://discord.com/developers/applications and choose New Application.",
        "Under Installation, set Install Link to None. Under Bot, switch off Public Bot, so that "
        "only you can add it to a server.",
        "Under Bot, switch on Message Content Intent, so that it can read threads.",
        "Under Bot, choose Reset Token and copy it. Once it is checked, you get the link that "
        "adds the bot to your server.",
    ),
)
