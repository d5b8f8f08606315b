"""Let the agent commit work that the bridge has committed already.

Asked to "commit it", an agent would find nothing to commit, and its message would be lost. So
just before its `git commit`, the bridge takes its own latest commits back, and leaves the files.
"""

import re

from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.runner.workspace.changes import Changes
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.copy import Copy

_CHANGES_NO_FILE = re.compile(r"git (add|commit|push|branch|checkout -b|switch -c)\b")
_NEEDS_NO_CHANGES = re.compile(r"--(amend|allow-empty|fixup|squash|dry-run)(=|$)")


def only_commits(assessment: Assessment) -> bool:
    """A call that also makes changes has a message for those, and not for earlier work."""
    acting = [effect for effect in assessment.effects if effect.risk is not Risk.READ]
    commits = [effect.argv for effect in acting if _command(effect).startswith("git commit")]
    return (
        bool(commits)
        and not any(_NEEDS_NO_CHANGES.match(word) for argv in commits for word in argv)
        and all(_CHANGES_NO_FILE.match(_command(effect)) for effect in acting)
    )


async def uncommit(copy: Copy, assessment: Assessment) -> None:
    part = copy.manifest.parts.get("")
    if not part or part.by_bridge[-1:] != [part.head] or part.head != part.tip:
        return
    statuses = await copy.quick_status()
    for prefix, changes in statuses.items():
        await withhold_generated(copy.git(prefix), copy.manifest.parts[prefix], changes)
    if any(statuses.values()) or not await _is_only_the_tasks(copy, statuses[""]):
        return
    part.uncommitted = True
    copy.save()
    # An agent that stages files itself may want more than one commit.
    stages = any(_command(effect).startswith("git add") for effect in assessment.effects)
    mode = ("--mixed", "--intent-to-add") if stages else ("--soft",)
    await copy.unfiltered("").run("reset", "-q", *mode, part.by_bridge[0])


async def _is_only_the_tasks(copy: Copy, changes: Changes) -> bool:
    """Commits that were pushed, or that the owner has taken, are history."""
    part, git = copy.manifest.parts[""], copy.git("")
    if changes.head != part.head or git.has_file("MERGE_HEAD"):
        return False
    holders = ("for-each-ref", "--format=%(refname)", f"--contains={part.by_bridge[1]}")
    owners = await copy.owner("").text(*holders, "refs/heads", "refs/remotes", "refs/tags")
    pushed = await git.text(*holders, "refs/remotes")
    return not pushed and {*owners.split()} <= {f"refs/heads/{part.branch}"}


def _command(effect: Effect) -> str:
    return re.sub(r"^git( -[cC] \S+)*", "git", " ".join(effect.argv))
