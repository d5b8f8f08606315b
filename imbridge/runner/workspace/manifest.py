"""What the bridge knows about a task's copy. It lies beside the copy, out of the agent's reach."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from imbridge.config.saving import write_private
from imbridge.ports.phrase import Problem, phrase

VERSION = 2


@dataclass(slots=True)
class RepositoryState:
    """One repository in the copy."""

    source: str  # the newest commit of the owner's directory
    head: str  # the copy's last commit that needs no delivering
    fingerprint: str = ""
    inherited: list[str] = field(default_factory=list)  # where the owner's branches stood
    branch: str | None = None
    tip: str | None = None  # what was last delivered to `branch`
    base: str | None = None  # from here to `tip` are the task's own changes
    files_digest: str = ""  # of the owner's files; `fingerprint` also covers refs and settings
    owners_head: str = ""  # the commit on which `source` was made
    config: str = ""  # a digest of the copy's git configuration, as the bridge last wrote it
    filters: list[str] = field(default_factory=list)  # those that could run the project's code
    settled_at: int = 0  # nanoseconds; a file that has not changed since is as it was committed
    merging: str | None = None  # where to go back to, while a sync is under way
    moving_to: list[str] = field(default_factory=list)  # where a delivery cut short left `branch`
    made_by_setup: list[str] = field(default_factory=list)
    checked_out: str = ""  # the copy's branch at `head`; empty for the task's own
    named: str = ""  # `branch`, without the number that it gets once the owner has taken it
    named_by_agent: bool = False
    earlier_branches: dict[str, str] = field(default_factory=dict)  # the task's, with their tips
    by_bridge: list[str] = field(default_factory=list)  # its latest commits, after their parent
    uncommitted: bool = False  # those were taken back, for the agent to commit


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Where a `RepositoryState` stood between two turns."""

    head: str
    checked_out: str
    source: str
    owners_head: str
    tip: str | None
    base: str | None
    named: str = ""
    named_by_agent: bool = False
    earlier_branches: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, part: RepositoryState) -> "Checkpoint":
        return cls(
            *(part.head, part.checked_out, part.source, part.owners_head, part.tip, part.base),
            *(part.named, part.named_by_agent, dict(part.earlier_branches)),
        )


@dataclass(frozen=True, slots=True)
class Base:
    """What a copy started from, or last synced with, in place of the owner's folder."""

    asked: str
    remote: str  # empty in a repository that has none
    branch: str  # empty for a tag or a pull request's ref
    commit: str

    @property
    def tracking_ref(self) -> str | None:
        return f"refs/remotes/{self.remote}/{self.branch}" if self.remote and self.branch else None


@dataclass(frozen=True, slots=True)
class Pushed:
    """A push that was approved. It may have failed."""

    remote: str
    branch: str
    commit: str
    own_commit: str  # `commit`, before it was put on top of other people's
    owned: bool  # the task made the branch


@dataclass(slots=True)
class Manifest:
    """The stored record of a task's copy."""

    project: str  # the top of the owner's repository
    ready: bool = False  # if not, nothing in the copy is anybody's work
    parts: dict[str, RepositoryState] = field(default_factory=dict)  # by prefix, outer before inner
    version: int = 1  # 1: the copy borrows the objects of the owner's repository
    environments: dict[str, str] = field(default_factory=dict)  # the owner's, with stamps
    left_out: list[str] = field(default_factory=list)  # the owner's other ignored files
    setup_due: bool = False  # no agent has worked in it since it was filled
    contained: bool = False  # it was given no secret file, no login and no stray object
    checkpoints: list[dict[str, Checkpoint]] = field(default_factory=list)  # oldest first
    base: Base | None = None
    owners_branch: str = ""  # that was checked out when the copy was made
    pushes: list[Pushed] = field(default_factory=list)  # oldest first

    @property
    def delivered(self) -> bool:
        return any(part.tip for part in self.parts.values())

    @staticmethod
    def file(task_folder: Path) -> Path:
        return task_folder / "workspace.json"

    @classmethod
    def load(cls, task_folder: Path) -> "Manifest | None":
        file = cls.file(task_folder)
        try:
            stored = json.loads(file.read_bytes())
            parts = {prefix: RepositoryState(**part) for prefix, part in stored["parts"].items()}
            checkpoints = [
                {prefix: Checkpoint(**each) for prefix, each in turn.items()}
                for turn in stored.get("checkpoints", ())
            ]
            stored["base"] = Base(**stored["base"]) if stored.get("base") else None
            stored["pushes"] = [Pushed(**each) for each in stored.get("pushes", ())]
            return cls(**{**stored, "parts": parts, "checkpoints": checkpoints})
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError) as error:
            raise Problem(phrase("`{path}` is damaged.", path=file)) from error

    def save(self, task_folder: Path) -> None:
        file, text = self.file(task_folder), json.dumps(asdict(self))
        if not (file.exists() and file.read_bytes() == text.encode()):  # writing waits for the disk
            write_private(file, text)


@dataclass(frozen=True, slots=True)
class TableFile:
    """A table in a file of its own: too long for the manifest, or written by another process."""

    file: Path

    def load(self) -> dict[str, str]:
        try:
            return dict(json.loads(self.file.read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise Problem(phrase("`{path}` is damaged.", path=self.file)) from error

    def save(self, table: dict[str, str]) -> None:
        write_private(self.file, json.dumps(table))
