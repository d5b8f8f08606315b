"""What a runner keeps of having joined: its own key, and how to know its bridge."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.saving import write_private
from imbridge.fleet.link.keys import Keys
from imbridge.store.database import Damaged
from imbridge.store.serialization import dump, load

if TYPE_CHECKING:
    from imbridge.fleet.link.broker import Broker


@dataclass(frozen=True, slots=True)
class Membership:
    """Keys and the certificate are in hex."""

    name: str
    url: str
    bridge_key: str
    certificate: str
    seed: str = field(repr=False)

    @classmethod
    def read(cls, home: Home) -> "Membership":
        if not (file := home.membership).exists():
            raise misconfigured(
                "This machine has joined no bridge. There, `imbridge runner invite NAME` prints a "
                "token, and here `imbridge runner join` reads it."
            )
        try:
            membership = load(cls, file.read_text("utf-8-sig"))
            keys = map(bytes.fromhex, (membership.bridge_key, membership.seed))
            bytes.fromhex(membership.certificate)
            if all(len(key) == 32 for key in keys):
                return membership
        except (Damaged, ValueError):
            pass
        raise misconfigured(f"{file} is damaged. Join again, with a new token.")

    def save(self, home: Home) -> None:
        write_private(home.membership, dump(self))

    @property
    def keys(self) -> Keys:
        return Keys(bytes.fromhex(self.seed))

    @property
    def broker(self) -> "Broker":
        from imbridge.fleet.link.broker import Broker  # not before `import_nats`

        return Broker(self.url, bytes.fromhex(self.certificate))
