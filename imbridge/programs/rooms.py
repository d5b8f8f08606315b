"""Who a program is, and where its messages go."""

import re
from collections.abc import Callable, Sequence

from imbridge.common.errors import failure
from imbridge.common.values import PROGRAM_NAME, Address, Member
from imbridge.config.ids import qualified
from imbridge.config.live import LiveConfig
from imbridge.delivery.connection import Connection
from imbridge.ports.chat import Place
from imbridge.ports.phrase import Problem


class ProgramRooms:
    """A program has no chat of its own, so it names a room, as the configuration would."""

    def __init__(self, config: LiveConfig, connections: Callable[[], Sequence[Connection]]) -> None:
        self._config = config
        self._connections = connections

    async def address(self, typed: str) -> Address:
        """Raises `Problem` if it is no room, or if its chat has refused the bot."""
        chats = self._config.now.chats
        try:
            chat, _, written = qualified(typed.strip(), "room", chats).partition(":")
        except Problem as problem:  # a mistake of the caller's, and not of the configuration
            raise failure(f"The room is wrong: {problem}") from None
        room, topic = chats[chat].room_and_topic(written)
        for connection in (each for each in self._connections() if each.name == chat):
            await connection.tried.wait()
            if connection.state == "refused":
                raise failure(f"{chat} refuses the bot's credentials: {connection.error}")
        return Address(chat, Place(room, topic=topic))


def script(name: str, address: Address) -> Member:
    if not re.fullmatch(PROGRAM_NAME, name):
        raise failure("A script's name has up to 40 letters, digits, dots, - and _.")
    return Member(address.chat, name, program="script")
