"""The browsers that are signed in to the console. Only the hash of each one's token is kept."""

import hashlib
import secrets
from dataclasses import dataclass, replace

from imbridge.common import codes
from imbridge.common.values import Member
from imbridge.store.database import Database
from imbridge.store.serialization import dump, load


@dataclass(frozen=True, slots=True)
class Device:
    """One browser, which acts as one person."""

    id: str
    member: Member
    label: str  # "Chrome on Android", by its own account
    address: str  # the console's; whatever answers there later is sent the token
    code: str  # shown on the device, for its person to confirm in chat
    signed_in_at: float
    seen_at: float
    confirmed: bool = False


class Devices:
    """The table of signed-in devices."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, member: Member, label: str, address: str) -> tuple[Device, str]:
        """Returns the device and its token."""
        taken = {device.id for device in self.all()}
        name = next(name for name in iter(codes.task_id, None) if name not in taken)
        now, token = self._db.clock.now(), secrets.token_urlsafe(32)
        device = Device(name, member, label, address, codes.card_code(), now, now)
        self._db.run("INSERT INTO devices VALUES (?, ?, ?)", name, _digest(token), dump(device))
        return device, token

    def with_token(self, token: str) -> Device | None:
        body = self._db.value("SELECT body FROM devices WHERE digest = ?", _digest(token))
        return load(Device, body) if body else None

    def all(self) -> list[Device]:
        rows = self._db.run("SELECT body FROM devices ORDER BY rowid")
        return [load(Device, body) for (body,) in rows]

    def confirm(self, device: Device) -> None:
        self._save(replace(device, confirmed=True))

    def touch(self, device: Device) -> None:
        self._save(replace(device, seen_at=self._db.clock.now()))

    def remove(self, device: Device) -> None:
        self._db.run("DELETE FROM devices WHERE id = ?", device.id)

    def remove_person(self, member: Member) -> None:
        for device in self.all():
            if device.member.id == member.id:
                self.remove(device)

    def _save(self, device: Device) -> None:
        self._db.run("UPDATE devices SET body = ? WHERE id = ?", dump(device), device.id)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
