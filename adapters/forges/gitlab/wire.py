"""The shapes of GitLab's API. Only what is used is named."""

from dataclasses import dataclass, field

from imbridge.ports.forge import Comment, PullRequest, Repository, State, Verdict

_DEVELOPER = 30  # the lowest role that may push
_STATES: dict[str, State] = {"merged": "merged", "closed": "closed"}  # "locked" is being merged
_VERDICTS: dict[str, Verdict] = {
    "approved this merge request": "approved",
    "requested changes": "changes requested",
}


@dataclass(frozen=True, slots=True)
class User:
    """An account."""

    username: str


@dataclass(frozen=True, slots=True)
class Role:
    """The rights that the token's account has through a project or a group."""

    access_level: int


@dataclass(frozen=True, slots=True)
class Project:
    """A repository."""

    id: int
    default_branch: str | None = None
    permissions: dict[str, Role | None] = field(default_factory=dict)

    def value(self) -> Repository:
        # An administrator, or a member of an invited group, may have no role listed.
        levels = [role.access_level for role in self.permissions.values() if role]
        return Repository(self.default_branch or "", max(levels, default=_DEVELOPER) >= _DEVELOPER)


@dataclass(frozen=True, slots=True)
class Pipeline:
    """One run of CI."""

    id: int
    project_id: int
    status: str
    web_url: str = ""
    yaml_errors: str | None = None


@dataclass(frozen=True, slots=True)
class MergeRequest:
    """A merge request."""

    iid: int
    web_url: str
    state: str
    title: str
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    author: User | None = None
    description: str | None = None
    sha: str | None = None
    has_conflicts: bool = False
    head_pipeline: Pipeline | None = None

    def value(self) -> PullRequest:
        here = self.source_project_id == self.target_project_id
        return PullRequest(
            self.iid,
            self.web_url,
            _STATES.get(self.state, "open"),
            self.author.username if self.author else "ghost",
            self.title,
            self.description or "",
            self.source_branch,
            self.sha or "",
            self.target_branch,
            fork_ref=None if here else f"refs/merge-requests/{self.iid}/head",
            conflicts=self.has_conflicts,
        )


@dataclass(frozen=True, slots=True)
class Position:
    """The line that a note is about."""

    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


@dataclass(frozen=True, slots=True)
class Note:
    """A comment, or GitLab's own record of what someone did."""

    id: int
    body: str
    author: User
    system: bool = False
    internal: bool = False
    position: Position | None = None

    def value(self) -> Comment | None:
        """None for an internal note too, which not everyone in a chat may read."""
        key, author = f"note {self.id}", self.author.username
        if self.system:
            verdict = _VERDICTS.get(self.body)
            return Comment(key, author, "", verdict=verdict) if verdict else None
        at = self.position or Position()
        place = ":".join(map(str, filter(None, (at.new_path, at.new_line or at.old_line))))
        return None if self.internal else Comment(key, author, self.body, place)


@dataclass(frozen=True, slots=True)
class Job:
    """One job of a pipeline."""

    id: int
    name: str
    web_url: str = ""
    allow_failure: bool = False
    failure_reason: str = ""
