"""Publish from the owner's folder itself.

An agent can write that repository, so git runs in the sandbox, and has no login of the bridge's.
"""

from pathlib import Path

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.runner.workspace.git import CopyGit, commit_id
from imbridge.runner.workspace.pushing.contents import contents_of
from imbridge.runner.workspace.pushing.history import commits_in, is_ancestor
from imbridge.runner.workspace.remotes import Remote, usual_remote


async def prepare_push(launcher: Launcher, folder: Path, to: Destination) -> Outgoing:
    git = _git(launcher, folder)
    current = await git.find("symbolic-ref", "-q", "--short", "HEAD") or ""
    named = f"{to.source or 'HEAD'}^{{commit}}"
    commit = await git.find("rev-parse", "--verify", "-q", "--end-of-options", named)
    if not (commit and (branch := to.branch or current)):
        raise Problem(phrase("There is no such branch to push."))
    commit = commit_id(commit)
    remote = await Remote.of(git, to.remote or await usual_remote(git, branch), None, push=True)
    listing = await remote.look(ref := f"refs/heads/{branch}", "HEAD")
    present = listing.commits.get(ref, "")
    if present and not await is_ancestor(git, present, commit):
        raise Problem(
            phrase(
                "`{branch}` has commits that this folder lacks, and they are not overwritten.",
                branch=branch,
            )
        )
    # The agent can write the remote-tracking refs, so only the remote says what is published.
    public = await git.existing(listing.commits.values())
    if listing.commits.get("HEAD") not in (None, *public):
        await git.run("fetch", "-q", "--no-tags", "--recurse-submodules=no", remote.url, "HEAD")
        public = await git.existing(listing.commits.values())
    warning = phrase("The task works in the owner's folder, so these commits may be the owner's.")
    return Outgoing(
        *(remote.name, remote.address, listing.default_branch or "", branch, commit, present),
        tree=commit_id(await git.find("rev-parse", f"{commit}^{{tree}}")),
        contents=await contents_of(git, await commits_in(git, [commit], public)),
        notes=(warning,),
    )


async def push(launcher: Launcher, folder: Path, outgoing: Outgoing) -> None:
    remote = await Remote.of(_git(launcher, folder), outgoing.remote, None, push=True)
    await remote.send(outgoing)


def _git(launcher: Launcher, folder: Path) -> CopyGit:
    if not (folder / ".git").is_dir():
        raise Problem(
            phrase(
                "This task works directly in a folder that is not the top of a git repository, so "
                'it cannot push. The owner can set `workspace = "worktree"`.'
            )
        )
    return CopyGit(launcher, folder).with_env(GIT_GRAFT_FILE="/dev/null")
