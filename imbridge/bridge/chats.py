"""The configured chats, each connected on its own so that one failing stops no other."""

import asyncio
import hashlib
import logging
import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from imbridge.background import Background, cancel
from imbridge.config.errors import misconfigured
from imbridge.config.model import Config
from imbridge.config.secrets import secrets_of
from imbridge.delivery.compose import Composer
from imbridge.delivery.connection import Connection
from imbridge.delivery.outlet import Outlet
from imbridge.locks import exclusive
from imbridge.masking import Masker
from imbridge.plugins import create_chat
from imbridge.ports.chat import Chat
from imbridge.ports.phrase import Problem
from imbridge.ports.settings import ChatSettings
from imbridge.tasks.listener import ChatListener
from imbridge.tasks.services import Services

log = logging.getLogger(__name__)

_READ_AT_EACH_USE = {"senders", "approvers", "language", "approvals_room", "approvals_user"}


@dataclass(slots=True)
class _Link:
    settings: ChatSettings
    connection: Connection
    listening: asyncio.Task[None]
    lock: ExitStack


class Chats:
    def __init__(self, services: Services, outlets: dict[str, Outlet], masker: Masker) -> None:
        self.none_left = asyncio.Event()
        self._services = services
        self._outlets = outlets
        self._masker = masker
        self._links: dict[str, _Link] = {}
        self._background = Background()

    @property
    def connections(self) -> list[Connection]:
        return [link.connection for link in self._links.values()]

    def prepare(self, config: Config) -> dict[str, Chat]:
        """Adapters for the chats that need a new connection. Changes nothing if it raises."""
        try:
            return {
                name: create_chat(name, settings)
                for name, settings in config.chats.items()
                if not self._is_connected_as(name, settings)
            }
        except Problem as problem:
            raise misconfigured(str(problem)) from None

    async def apply(self, config: Config, fresh: dict[str, Chat]) -> None:
        for name in [name for name in self._links if name in fresh or name not in config.chats]:
            await self._disconnect(name)
        for name, settings in config.chats.items():
            composer = Composer(settings.language, self._masker)
            if name not in self._outlets:
                self._outlets[name] = Outlet(name, fresh[name], composer, self._services.store)
            self._outlets[name].composer = composer
            if name in fresh:
                self._connect(name, settings, fresh[name])

    async def stop_listening(self) -> None:
        await self._background.close()

    async def close(self) -> None:
        for outlet in self._outlets.values():
            await outlet.close()
        for name in list(self._links):
            await self._disconnect(name)

    def _is_connected_as(self, name: str, settings: ChatSettings) -> bool:
        link = self._links.get(name)
        if link is None or link.connection.state == "refused":
            return False
        before, now = (s.model_dump(exclude=_READ_AT_EACH_USE) for s in (link.settings, settings))
        return before == now

    def _connect(self, name: str, settings: ChatSettings, chat: Chat) -> None:
        lock = ExitStack()
        if secrets := secrets_of(settings):
            bot = hashlib.sha256(repr((name, settings.api_url, secrets)).encode()).hexdigest()[:16]
            path = Path(tempfile.gettempdir(), f"imbridge-{os.getuid()}-{bot}.lock")
            taken = misconfigured(f"Another imbridge on this account is using the same {name} bot.")
            lock.enter_context(exclusive(path, taken))
        courier = self._outlets[name].courier
        courier.chat = chat
        connection = Connection(name, courier)
        listening = self._background.start(self._listen(connection))
        self._links[name] = _Link(settings, connection, listening, lock)

    async def _listen(self, connection: Connection) -> None:
        await connection.run(ChatListener(self._services, connection.name, connection.alive))
        if all(each.state in ("refused", "ended") for each in self.connections):
            self.none_left.set()
        elif connection.state == "refused":
            log.error(
                "%s is off until its credentials are mended: %s", connection.name, connection.error
            )

    async def _disconnect(self, name: str) -> None:
        link, courier = self._links.pop(name), self._outlets[name].courier
        with link.lock:
            courier.opened.clear()
            await cancel(link.listening)
            await courier.chat.close()
