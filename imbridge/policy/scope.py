"""The places that a task's calls are judged against."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Scope:
    """Where these overlap, the one nearest to a path decides."""

    workspace: Path
    account_home: Path
    own_files: tuple[Path, ...]  # the bridge's: forbidden
    readable: tuple[Path, ...] = ()  # outside the workspace yet free to read: the attachments
