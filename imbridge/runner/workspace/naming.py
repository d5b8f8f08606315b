"""Name a task's branch in the owner's repository: as the agent did, or by the owner's setting."""

from imbridge.common.branch_names import is_branch_name
from imbridge.ports.phrase import phrase
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.git import OwnerGit
from imbridge.runner.workspace.manifest import RepositoryState
from imbridge.runner.workspace.refs import branches

_MOST_ALIKE = 99


async def choose_name(copy: Copy, prefix: str, was_on: str) -> None:
    """Set `named`. `was_on` is the branch that the copy had at the delivery before."""
    owner, part = copy.owner(prefix), copy.manifest.parts[prefix]
    name, used = part.named or (copy.branch if part.branch else ""), part.checked_out
    if used == copy.branch and part.named_by_agent:
        name = _leave_for(part, await _usual_name(copy, owner), by_agent=False)
    elif used not in (copy.branch, "(detached)", name, part.branch):
        if used in part.earlier_branches or _is_free(used, await _taken(owner)):
            name = _leave_for(part, used, by_agent=True)
        elif used != was_on:
            copy.notes.append(
                phrase(
                    "The agent worked on `{branch}`. That name is taken in the owner's repository, "
                    "so the work has a branch of its own.",
                    branch=used,
                )
            )
    part.named = name or await _usual_name(copy, owner)


async def drop_superseded(copy: Copy, prefix: str) -> None:
    """Delete the task's earlier branches that its present one holds, unless the owner uses them."""
    owner, part = copy.owner(prefix), copy.manifest.parts[prefix]
    for name, tip in list(part.earlier_branches.items()):
        if name == part.branch or (await branches(owner, name)).get(name) != (tip, False):
            del part.earlier_branches[name]
        elif await _is_held(owner, tip, str(part.tip)):
            await owner.run("update-ref", "-d", f"refs/heads/{name}", tip)
            del part.earlier_branches[name]


def _leave_for(part: RepositoryState, name: str, *, by_agent: bool) -> str:
    if part.branch and part.tip:
        part.earlier_branches[part.branch] = part.tip
    part.branch, part.named_by_agent = name, by_agent
    return name


async def _is_held(owner: OwnerGit, old: str, new: str) -> bool:
    if not (await owner.attempt("merge-base", "--is-ancestor", old, new)).status:
        return True
    return not await owner.run("diff-tree", old, new)  # committed anew, with other messages


async def _usual_name(copy: Copy, owner: OwnerGit) -> str:
    wanted = copy.labels.branch
    if wanted in ("", copy.branch):
        return copy.branch
    taken = await _taken(owner)
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, _MOST_ALIKE + 1)))
    return next((name for name in names if _is_free(name, taken)), copy.branch)


async def _taken(owner: OwnerGit) -> set[str]:
    """A new branch would be mistaken for a tag or a remote's branch of its name, or hide it."""
    listing = ("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags", "refs/remotes")
    names = {"refs", "heads", "tags", "remotes", "stash", *(await owner.text("remote")).split()}
    for ref in (await owner.text(*listing)).split("\n"):
        kind, _, name = ref.removeprefix("refs/").partition("/")
        names.add(name.partition("/")[2] if kind == "remotes" else name)
    return {name.casefold() for name in names}  # some file systems see no case


def _is_free(name: str, taken: set[str]) -> bool:
    """Git keeps refs as files, so `fix` and `fix/cart` cannot both be."""
    folded = f"{name.casefold()}/"
    clashes = (f"{each}/".startswith(folded) or folded.startswith(f"{each}/") for each in taken)
    return is_branch_name(name) and not name.endswith("HEAD") and not any(clashes)
