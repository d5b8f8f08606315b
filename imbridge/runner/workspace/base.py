"""What every kind of workspace offers."""

from typing import Protocol

from imbridge.ports.agent import Folders
from imbridge.ports.process import Launcher
from imbridge.ports.work import Delivery, Synced


class Workspace(Protocol):
    """Where one task works. Failures are raised as `Problem`."""

    @property
    def folders(self) -> Folders: ...

    @property
    def isolated(self) -> bool:
        """Whether the task has a copy of its own."""

    async def prepare(self, launcher: Launcher) -> None:
        """Make it ready, before any agent starts in it. Harmless to repeat, also after a crash."""

    async def refresh(self, launcher: Launcher) -> None:
        """Bring a copy that was never used up to the owner's directory as it stands now."""

    async def deliver(self, launcher: Launcher, summary: str) -> Delivery | None:
        """Commit new work to the task's branch in the owner's repository. None if there is none."""

    async def diff(self, launcher: Launcher) -> bytes:
        """All of the task's own changes, as a patch."""

    async def sync(self, launcher: Launcher) -> Synced:
        """Merge in what the owner has changed since the copy was made, or last synced."""

    async def apply(self) -> tuple[str, ...]:
        """Put the delivered changes into the owner's files, all or none, and name those files."""

    async def remove(self, launcher: Launcher) -> bool:
        """Drop the copy if all its work is delivered. `prepare` brings it back."""
