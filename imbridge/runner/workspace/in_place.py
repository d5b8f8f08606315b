"""Working directly in the project's folder."""

from dataclasses import dataclass

from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.work import Delivery, Labels, Synced, Undone, WorkingTree
from imbridge.runner.workspace.base import Prepared, Trees
from imbridge.runner.workspace.consent import Consent


@dataclass(frozen=True, slots=True)
class InPlace:
    """The workspace that is the project's own folder."""

    folders: Folders
    base: str = ""  # the project's

    def start_from(self, base: str) -> bool:
        raise Problem(
            phrase(
                "Tasks of this project work directly in its folder, so none can start from "
                '`{base}`. The owner can set `workspace = "worktree"`.',
                base=base,
            )
        )

    async def prepare(self, launcher: Launcher, consent: Consent) -> Prepared:
        if self.base:
            self.start_from(self.base)
        if not self.folders.workspace.is_dir():
            raise Problem(
                phrase("The project's folder `{path}` does not exist.", path=self.folders.workspace)
            )
        return Prepared()

    async def clear_locks(self) -> None:
        """A lock here may be the owner's."""

    async def refresh(self, launcher: Launcher) -> Prepared:
        return Prepared()

    async def finish_setup(self, launcher: Launcher, consent: Consent, *, ran: bool) -> Prepared:
        return Prepared()

    async def deliver(
        self, launcher: Launcher, summary: str, consent: Consent, labels: Labels
    ) -> Delivery | None:
        return None

    async def before_commit(self, launcher: Launcher, call: Assessment) -> None:
        """The bridge commits nothing here."""

    async def read_trees(self, launcher: Launcher) -> tuple[WorkingTree | None, Trees]:
        return None, {}

    async def set_aside_since(
        self, launcher: Launcher, before: Trees, consent: Consent
    ) -> tuple[Phrase, ...]:
        return ()

    async def diff(self, launcher: Launcher) -> bytes:
        raise Problem(
            phrase(
                "This task works directly in the project's folder, so its changes cannot be told "
                "from anyone else's. In a git repository, `!git diff` shows them all."
            )
        )

    async def sync(self, launcher: Launcher, consent: Consent) -> Synced:
        raise Problem(
            phrase("This task works directly in the project's folder, so it is always up to date.")
        )

    async def undo(self, launcher: Launcher, consent: Consent) -> Undone:
        raise Problem(
            phrase("This task works directly in the project's folder, so nothing can be undone.")
        )

    async def prepare_push(self, launcher: Launcher, to: Destination, *, whole: bool) -> Outgoing:
        from imbridge.runner.workspace.pushing.from_folder import prepare_push

        return await prepare_push(launcher, self.folders.workspace, to)

    async def push(self, launcher: Launcher, outgoing: Outgoing) -> None:
        from imbridge.runner.workspace.pushing.from_folder import push

        await push(launcher, self.folders.workspace, outgoing)

    async def remote_url(self, remote: str) -> str | None:
        return None

    async def undelivered(self, launcher: Launcher, *, output_too: bool) -> Phrase | None:
        return None

    async def discard(self) -> None:
        """The folder is the owner's."""
