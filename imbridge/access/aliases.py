"""A room that its platform gave a new id keeps the first, and the owner may write either."""

import json
from contextlib import suppress
from dataclasses import replace

from imbridge.config.live import LiveConfig
from imbridge.config.model import Config
from imbridge.store import StoreError
from imbridge.store.notes import Notes

_NOTE = "room aliases"


class RoomAliases:
    """Rewrites the new ids in a configuration to those that adapters use."""

    def __init__(self, config: LiveConfig, notes: Notes) -> None:
        self._config = config
        self._notes = notes
        self._rooms: dict[str, str] = json.loads(notes.get(_NOTE) or "{}")  # by "CHAT:ALIAS"
        config.now = self.resolved(config.now)

    def add(self, chat: str, room: str, alias: str) -> None:
        if self._rooms.get(f"{chat}:{alias}") != room:
            self._rooms[f"{chat}:{alias}"] = room
            self._config.now = self.resolved(self._config.now)
            with suppress(StoreError):  # the adapter says it again when it next connects
                self._notes.set(_NOTE, json.dumps(self._rooms))

    def resolved(self, config: Config) -> Config:
        if not self._rooms:
            return config
        chats = {
            name: chat.model_copy(update={"approvals_room": room})
            for name, chat in config.chats.items()
            if chat.approvals_room
            and (room := self._room(f"{name}:{chat.approvals_room}").partition(":")[2])
            != chat.approvals_room
        }
        projects = {
            name: project.model_copy(update={"rooms": rooms})
            for name, project in config.projects.items()
            if (rooms := tuple(map(self._room, project.rooms))) != project.rooms
        }
        return replace(config, chats=config.chats | chats, projects=config.projects | projects)

    def _room(self, written: str) -> str:
        alias, slash, topic = written.partition("/")
        room = self._rooms.get(alias)
        return f"{alias.partition(':')[0]}:{room}{slash}{topic}" if room else written
