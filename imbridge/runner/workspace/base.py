"""What every kind of workspace offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Phrase
from imbridge.ports.process import Launcher
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.work import Delivery, Labels, Synced, Undone, WorkingTree
from imbridge.runner.workspace.consent import Consent

Trees = Mapping[str, str]  # the id of a git tree, by the prefix of each repository in a copy


@dataclass(frozen=True, slots=True)
class Prepared:
    """The state of a workspace that is ready for a turn."""

    generation: int = 0  # once this changes, a program that is running has lost its folders
    environments: Mapping[str, str] = field(default_factory=dict)  # the owner's, with stamps
    left_out: tuple[str, ...] = ()  # the owner's other ignored files
    setup_due: bool = False
    owners_own: bool = True  # no agent has had a hand in its files
    contained: bool = False  # it was made for that level
    notes: tuple[Phrase, ...] = ()  # how it differs from the owner's folder
    started_from: Phrase | None = None

    @property
    def made_now(self) -> bool:
        """Unlike a copy that was found, which may hold the work of a turn that was cut short."""
        return self.generation > 0


class Workspace(Protocol):
    """Where one task works. Failures are raised as `Problem`."""

    @property
    def folders(self) -> Folders: ...

    def start_from(self, base: str) -> bool:
        """Choose another base than the project's. True if it needs a `refresh` for that."""

    async def prepare(self, launcher: Launcher, consent: Consent) -> Prepared:
        """Make it ready, before any agent starts in it, or repair it. Harmless to repeat."""

    async def clear_locks(self) -> None:
        """Those of a git that was killed. Only while no program is running in it."""

    async def refresh(self, launcher: Launcher) -> Prepared:
        """Bring a copy that was never used up to the owner's directory as it stands now."""

    async def finish_setup(self, launcher: Launcher, consent: Consent, *, ran: bool) -> Prepared:
        """From now on, what changes is the task's work."""

    async def deliver(
        self, launcher: Launcher, summary: str, consent: Consent, labels: Labels
    ) -> Delivery | None:
        """Commit new work to the task's branch in the owner's repository. None if there is none."""

    async def before_commit(self, launcher: Launcher, call: Assessment) -> None:
        """Before a call of the agent's that may commit: leave it something to commit."""

    async def read_trees(self, launcher: Launcher) -> tuple[WorkingTree | None, Trees]:
        """The files as they would be committed now. Only once it is prepared."""

    async def set_aside_since(
        self, launcher: Launcher, before: Trees, consent: Consent
    ) -> tuple[Phrase, ...]:
        """What a `check` has written since is no work of the task's. Returns what to tell."""

    async def diff(self, launcher: Launcher) -> bytes:
        """All of the task's own changes, as a patch."""

    async def sync(self, launcher: Launcher, consent: Consent) -> Synced:
        """Merge in what the owner has changed since the copy was made, or last synced."""

    async def undo(self, launcher: Launcher, consent: Consent) -> Undone:
        """Go back to before the last turn that changed it. Only once it is prepared."""

    async def prepare_push(self, launcher: Launcher, to: Destination, *, whole: bool) -> Outgoing:
        """Build the commits, and say what is in them. Nothing is sent."""

    async def push(self, launcher: Launcher, outgoing: Outgoing) -> None: ...

    async def remote_url(self, remote: str) -> str | None:
        """Without any login. None if the task has no copy, or the project no such remote."""

    async def undelivered(self, launcher: Launcher, *, output_too: bool) -> Phrase | None:
        """What only the copy holds. Build output counts only with `output_too`."""

    async def discard(self) -> None:
        """Drop the copy. `prepare` brings it back, with the work that it had delivered."""
