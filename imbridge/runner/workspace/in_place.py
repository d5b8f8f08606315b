"""Working directly in the project's folder."""

from dataclasses import dataclass

from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.work import Delivery, Synced


@dataclass(frozen=True, slots=True)
class InPlace:
    folders: Folders
    isolated: bool = False

    async def prepare(self, launcher: Launcher) -> None:
        if not self.folders.workspace.is_dir():
            raise Problem(
                phrase("The project's folder `{path}` does not exist.", path=self.folders.workspace)
            )

    async def refresh(self, launcher: Launcher) -> None:
        """The folder is always as the owner has it."""

    async def deliver(self, launcher: Launcher, summary: str) -> Delivery | None:
        return None

    async def diff(self, launcher: Launcher) -> bytes:
        raise Problem(
            phrase(
                "This task works directly in the project's folder, so its changes cannot be told "
                "from anyone else's. In a git repository, `!git diff` shows them all."
            )
        )

    async def sync(self, launcher: Launcher) -> Synced:
        raise Problem(
            phrase("This task works directly in the project's folder, so it is always up to date.")
        )

    async def apply(self) -> tuple[str, ...]:
        raise Problem(
            phrase("This task works directly in the project's folder, so its changes are there.")
        )

    async def remove(self, launcher: Launcher) -> bool:
        return True
