"""Who may use the bot. It must be known even while the configuration has a mistake."""

from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home
from imbridge.common.values import Member
from imbridge.config.configured_users import Listed, listed_in
from imbridge.config.load import load_config
from imbridge.control.client import NotRunning, order
from imbridge.store import Store
from imbridge.store.people import Role


@dataclass(frozen=True, slots=True)
class RosterEntry:
    """One person's role, and where it was given."""

    member: Member
    role: Role
    sources: tuple[str, ...]


@dataclass(slots=True)
class Roster:
    """Everyone who is let in, by the configuration, the running bridge or pairing."""

    entries: dict[str, RosterEntry] = field(default_factory=dict)  # by "CHAT:ID"
    chats: list[str] = field(default_factory=list)
    mistake: Misconfigured | None = None
    running: bool = False

    @classmethod
    def read(cls, home: Home) -> "Roster":
        roster = cls()
        for member, role in paired_people(home):
            roster._add(member, role, "paired")
        in_file: Listed = {}
        in_bridge: Listed = {}
        try:
            in_file = listed_in(load_config(home))
        except Misconfigured as mistake:
            roster.mistake = mistake
        with suppress(NotRunning):
            in_bridge, roster.running = order(home, "users")["listed"], True
        roster.chats = list(in_file | in_bridge)
        for chat in roster.chats:
            written = in_file.get(chat, {})
            for user_id, role in written.items():
                roster._add(Member(chat, user_id), role, "configuration")
            for user_id, role in in_bridge.get(chat, {}).items() - written.items():
                roster._add(Member(chat, user_id), role, "running bridge")
        return roster

    def has_approver(self, chat: str) -> bool:
        return any(e.member.chat == chat and e.role == "approver" for e in self.entries.values())

    def _add(self, member: Member, role: Role, source: str) -> None:
        known = self.entries.get(member.id, RosterEntry(member, role, ()))
        role = "approver" if known.role == "approver" else role
        self.entries[member.id] = replace(known, role=role, sources=(*known.sources, source))


def paired_people(home: Home) -> list[tuple[Member, Role]]:
    """Looking creates no state."""
    if not home.database.exists():
        return []
    with closing(Store(home)) as store:
        return store.people.everyone()
