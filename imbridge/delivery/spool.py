"""Files that wait to be sent to one chat. In the database, a large one would hold up all else."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Spool:
    """Each file is named by the id of its entry, which is stored only once the file is whole."""

    folder: Path

    @classmethod
    def of(cls, outbox: Path, chat: str) -> "Spool":
        return cls(outbox / f"to-{quote(chat, safe='')}")  # a chat may have any name, even `..`

    def write(self, entry_id: str, content: bytes) -> bool:
        """Blocks. False on a full disk, when the file can still be sent from memory."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / entry_id).write_bytes(content)
        except OSError as error:
            log.warning("A file for the chat will not outlast a restart: %s", error)
            self.remove(entry_id)
            return False
        return True

    def size(self, entry_id: str) -> int:
        """Zero if it is gone."""
        with suppress(OSError):
            return (self.folder / entry_id).stat().st_size
        return 0

    def read(self, entry_id: str) -> bytes | None:
        with suppress(OSError):
            return (self.folder / entry_id).read_bytes()
        return None

    def remove(self, entry_id: str) -> None:
        with suppress(OSError):
            (self.folder / entry_id).unlink()

    def keep_only(self, entry_ids: Collection[str]) -> None:
        for file in self.folder.glob("*"):
            if file.name not in entry_ids:
                self.remove(file.name)
