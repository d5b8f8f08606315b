"""Fit a task's commits to a branch that the remote has already. Nobody's commit is overwritten."""

from collections.abc import Sequence
from dataclasses import dataclass

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.git import Git, commit_id, listed
from imbridge.runner.workspace.manifest import Pushed
from imbridge.runner.workspace.pushing.history import check_count, commits_in, is_ancestor
from imbridge.runner.workspace.pushing.replaying import Replayer


@dataclass(frozen=True, slots=True)
class Placed:
    """The commit to push."""

    commit: str
    forced: bool = False
    on_others: bool = False  # it was put on top of commits that the task has not seen


async def last_push(git: Git, pushes: Sequence[Pushed], present: str) -> Pushed | None:
    """A push is recorded before it is tried, so only the remote's branch shows which arrived."""
    for pushed in reversed(pushes):
        if await is_ancestor(git, pushed.commit, present):
            return pushed
    return None


async def place(
    replayer: Replayer, own: str, present: str, branch: str, last: Pushed | None
) -> Placed:
    """`own` is the task's history, and `present` where the remote's `branch` stands."""
    git = replayer.git
    if await is_ancestor(git, present, own):
        return Placed(own)
    if not last:
        since = commit_id(await git.find("merge-base", present, own))
    elif await is_ancestor(git, last.own_commit, own):
        since = last.own_commit
    elif last.owned and present == last.commit == last.own_commit:
        return Placed(own, forced=True)
    else:
        raise Problem(
            phrase(
                "The task's history was rewritten since its last push, and `{branch}` is not the "
                "task's alone, so it is not overwritten. Have the agent add commits instead.",
                branch=branch,
            )
        )
    check_count(len(commits := await commits_in(git, [own], [since])))
    head = present
    for commit in [await replayer.read(each) for each in commits]:
        if len(commit.parents) != 1:
            raise Problem(
                phrase(
                    "`{branch}` has new commits from somebody else, and the task's merge cannot be "
                    "put on top of them.",
                    branch=branch,
                )
            )
        step = await replayer.applied(commit.parents[0], commit.id, head)
        if step.conflicts:
            raise Problem(
                phrase(
                    "`{branch}` has new commits from somebody else, which conflict with the task's "
                    "in: {files}.",
                    branch=branch,
                    files=listed(step.conflicts),
                )
            )
        head = await replayer.again(commit, head, step.tree)
    return Placed(head, on_others=True)
