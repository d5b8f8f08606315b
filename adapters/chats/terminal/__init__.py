"""A chat in the terminal that the bridge runs in, with whoever started it."""

from adapters.chats.terminal.chat import TerminalChat
from adapters.chats.terminal.owner import OWNER
from imbridge.ports.chat import ChatPlugin
from imbridge.ports.settings import ChatSettings, Id, Many


class TerminalSettings(ChatSettings):
    """The keys of `[chats.terminal]`."""

    approvers: Many[Id] = (OWNER,)


plugin = ChatPlugin(TerminalSettings, lambda _settings: TerminalChat())
