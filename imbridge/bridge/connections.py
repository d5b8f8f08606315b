"""The configured chats, each connected on its own so that one failing stops no other."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass

from imbridge.audit import AuditLog
from imbridge.bridge.bot_locks import BotLocks
from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.model import Config
from imbridge.delivery.compose import Composer
from imbridge.delivery.connection import Connection
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.spool import Spool
from imbridge.plugins import about_table, create_chat
from imbridge.ports.chat import BadCredentials, Chat, ChatError, Listener
from imbridge.ports.phrase import Phrase, Problem
from imbridge.ports.settings import ChatSettings
from imbridge.store import Store
from imbridge.tasks.queue import TaskQueue
from imbridge.tasks.recovery import recover
from imbridge.text.masking import Masker
from imbridge.util.background import Background, cancel
from imbridge.util.clock import Clock

log = logging.getLogger(__name__)

_READ_AT_EACH_USE = {
    "senders",
    "approvers",
    "language",
    "approvals_room",
    "approvals_user",
    "follow_threads",
    "recent_messages",
}
_TRY_OUT_SECONDS = 10


@dataclass(slots=True)
class _Link:
    settings: ChatSettings
    connection: Connection
    listening: asyncio.Task[None]


NewListener = Callable[[str, Outbox, Callable[[], None]], Listener]


class Connections:
    """Connects the configured chats, and keeps `outboxes` up to date with them."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        queue: TaskQueue,
        outboxes: dict[str, Outbox],
        new_listener: NewListener,
        menu: Mapping[str, Phrase],
        masker: Masker,
        home: Home,
        clock: Clock,
    ) -> None:
        self.none_left = asyncio.Event()
        self._store = store
        self._audit = audit
        self._queue = queue
        self._outboxes = outboxes
        self._new_listener = new_listener
        self._menu = menu
        self._masker = masker
        self._home = home
        self._clock = clock
        self._links: dict[str, _Link] = {}
        self._bots = BotLocks()
        self._background = Background()

    @property
    def all(self) -> list[Connection]:
        return [link.connection for link in self._links.values()]

    async def check_credentials(self, config: Config) -> None:
        """Before a reload, so that a mistyped token does not end a connection that works."""
        off = {each.name for each in self.all if each.state == "refused"}
        changed = (name for name in self._changed(config) if name not in off)
        await asyncio.gather(*(_try_out(name, config.chats[name], self._home) for name in changed))

    def prepare(self, config: Config) -> dict[str, Chat]:
        """Adapters for the chats that need a new connection. Changes nothing if it raises."""
        fresh = {n: _create(n, config.chats[n], self._home) for n in self._changed(config)}
        self._bots.claim(config)
        return fresh

    async def apply(self, config: Config, fresh: dict[str, Chat]) -> None:
        for name in [name for name in self._links if name in fresh or name not in config.chats]:
            await self._disconnect(name)
        self._bots.release_all_but(config)
        self._links = {name: link for name, link in self._links.items() if name in config.chats}
        newcomers = [name for name in fresh if name not in self._outboxes]
        for name, settings in config.chats.items():
            composer = Composer(settings.language, self._masker)
            if name in newcomers:
                store, spool = self._store, Spool.of(self._home.outbox, name)
                self._outboxes[name] = Outbox(
                    name, fresh[name], composer, store, spool, self._clock
                )
            self._outboxes[name].composer = composer
            if name in fresh:
                self._connect(name, settings, fresh[name])
            self._background.start(self._outboxes[name].offer_commands(self._menu))
        for name in newcomers:
            recover(self._store, self._audit, self._queue, name, self._outboxes[name])

    async def stop_listening(self) -> None:
        await self._background.close()

    async def close(self) -> None:
        with closing(self._bots):
            for outbox in self._outboxes.values():
                await outbox.close()
            for name in self._links:
                await self._disconnect(name)

    def _changed(self, config: Config) -> list[str]:
        return [name for name, now in config.chats.items() if not self._is_connected_as(name, now)]

    def _is_connected_as(self, name: str, settings: ChatSettings) -> bool:
        link = self._links.get(name)
        if link is None or link.connection.state == "refused":
            return False
        before, now = (s.model_dump(exclude=_READ_AT_EACH_USE) for s in (link.settings, settings))
        return before == now

    def _connect(self, name: str, settings: ChatSettings, chat: Chat) -> None:
        sender = self._outboxes[name].sender
        sender.chat = chat
        connection = Connection(name, sender, self._queue.dispatch, self._clock)
        listening = self._background.start(self._listen(connection))
        self._links[name] = _Link(settings, connection, listening)

    async def _listen(self, connection: Connection) -> None:
        name = connection.name
        await connection.run(self._new_listener(name, self._outboxes[name], connection.alive))
        if all(each.state in ("refused", "ended") for each in self.all):
            self.none_left.set()
        elif connection.state == "refused":
            log.error(
                "%s is off until its credentials are fixed: %s", connection.name, connection.error
            )

    async def _disconnect(self, name: str) -> None:
        sender = self._outboxes[name].sender
        await cancel(self._links[name].listening)
        sender.opened.clear()
        await sender.chat.close()


def _create(name: str, settings: ChatSettings, home: Home) -> Chat:
    try:
        return create_chat(name, settings, home)
    except Problem as problem:
        raise misconfigured(str(problem)) from None


async def _try_out(name: str, settings: ChatSettings, home: Home) -> None:
    chat = _create(name, settings, home)
    try:
        await asyncio.wait_for(chat.open(), _TRY_OUT_SECONDS)
    except BadCredentials as error:
        raise misconfigured(about_table(name, error)) from None
    except (ChatError, TimeoutError) as error:
        log.warning("The new settings of %s could not be tried out: %r", name, error)
    finally:
        await chat.close()
