"""Files that came through the console, kept until the turn that they belong to takes them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imbridge.common.codes import unique_id
from imbridge.ports.chat import Attachment, File, Refused


@dataclass(frozen=True, slots=True)
class Uploads:
    """A folder of files, each named by its attachment's handle. `add` and `take` block."""

    folder: Path

    def add(self, file: File) -> Attachment:
        attachment = Attachment(file.name, unique_id(), size=len(file.content))
        self.folder.mkdir(exist_ok=True)
        try:
            (self.folder / attachment.handle).write_bytes(file.content)
        except OSError:
            self.remove(attachment)
            raise
        return attachment

    def take(self, attachment: Attachment) -> bytes:
        """Fails as a chat's download does."""
        try:
            return (self.folder / attachment.handle).read_bytes()
        except OSError as error:
            raise Refused(error.strerror) from error
        finally:
            self.remove(attachment)

    def remove(self, attachment: Attachment) -> None:
        with suppress(OSError):
            (self.folder / attachment.handle).unlink()

    def prune(self, before: float) -> None:
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < before:
                    path.unlink()
