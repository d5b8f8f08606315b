"""Where a copy starts: at a `base` that is fetched first, or else at the owner's folder."""

import re
from dataclasses import dataclass

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.workspace.git import OwnerGit, commit_id
from imbridge.runner.workspace.manifest import Base, Manifest
from imbridge.runner.workspace.refs import task_ref
from imbridge.runner.workspace.remotes import Login, Remote, remote_names, usual_remote

_PULL_REQUEST = re.compile(r"refs/(pull|merge-requests)/\d+/head")
_SHORT = 7


@dataclass(frozen=True, slots=True)
class Origin:
    """A project's settings for its remote."""

    base: str
    login: Login


async def fetch_base(git: OwnerGit, task: str, asked: str, login: Login) -> Base:
    """`asked` is a branch or a tag, with or without its remote, or a pull request's ref."""
    names = await remote_names(git)
    if not names:
        if commit := await git.find("rev-parse", "--verify", "-q", f"refs/heads/{asked}"):
            return Base(asked, "", asked, commit_id(commit))
        raise Problem(phrase("The owner's repository has no branch `{name}`.", name=asked))
    named = max((name for name in names if asked.startswith(f"{name}/")), key=len, default=None)
    name = asked.removeprefix(f"{named}/") if named else asked
    remote = await Remote.of(git, named or await usual_remote(git, name), login)
    refs = [name] if _PULL_REQUEST.fullmatch(name) else [f"refs/heads/{name}", f"refs/tags/{name}"]
    listing = await remote.look(*refs)
    if not (ref := next((ref for ref in refs if ref in listing.commits), None)):
        raise Problem(
            phrase(
                "`{remote}` has no branch `{name}`, so the task cannot start from it. Its default "
                "branch is `{default}`.",
                remote=remote.name,
                name=name,
                default=listing.default_branch or "?",
            )
        )
    commit = await remote.fetch(ref, listing.commits[ref], task_ref(task, "start"))
    return Base(asked, remote.name, name if ref.startswith("refs/heads/") else "", commit)


async def home_remote(git: OwnerGit, manifest: Manifest) -> str:
    """The remote that the task's work is meant for."""
    if manifest.base and manifest.base.remote:
        return manifest.base.remote
    return await usual_remote(git, manifest.owners_branch)


def started_from(manifest: Manifest) -> Phrase | None:
    if base := manifest.base:
        name = (base.tracking_ref or base.asked).removeprefix("refs/remotes/")
        return phrase("`{base}` at {commit}", base=name, commit=base.commit[:_SHORT])
    if not (manifest.owners_branch and (part := manifest.parts.get(""))):
        return None
    branch = manifest.owners_branch.replace("(detached)", part.owners_head[:_SHORT])
    if part.source == part.owners_head:
        return phrase("the owner's `{branch}`", branch=branch)
    return phrase("the owner's `{branch}`, with uncommitted work", branch=branch)
