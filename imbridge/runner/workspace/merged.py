"""Task branches whose work the owner has taken, and which can therefore go."""

from pathlib import Path

from imbridge.runner.repository import Repository
from imbridge.runner.workspace.changes import differences
from imbridge.runner.workspace.git import OwnerGit, terminated
from imbridge.runner.workspace.manifest import Manifest, RepositoryState
from imbridge.runner.workspace.refs import base_ref, branches, delete_ref

_TASK_BRANCHES = "imbridge/"
_MAIN_LINES = ("HEAD", "refs/heads/main", "refs/heads/master", "refs/remotes/origin/HEAD")
_MOST_COMMITS = 200


async def delete_merged_branch(task_folder: Path) -> str | None:
    """Only once the task has no copy. A follow-up then starts from the owner's folder."""
    manifest = Manifest.load(task_folder)
    if not manifest or manifest.ready or not manifest.delivered:
        return None
    found = []
    for prefix, part in manifest.parts.items():
        if part.branch:
            if not (repository := Repository.at(Path(manifest.project, prefix))):
                return None
            owner = OwnerGit(repository)
            standing = (await branches(owner, part.branch)).get(part.branch)
            if standing != (part.tip, False) or not await _is_taken(owner, part):
                return None
            found.append((owner, part))
    for owner, part in found:
        await _delete(owner, {str(part.branch): str(part.tip)})
    await delete_ref(manifest, manifest.parts, base_ref(task_folder.name))
    Manifest(manifest.project).save(task_folder)
    return found[0][1].branch


async def delete_forgotten_branches(repository: Repository, keep: set[str]) -> list[str]:
    """Merged ones, whichever task made them. `keep` names those that tasks still know."""
    owner = OwnerGit(repository)
    present, merged = await branches(owner, _TASK_BRANCHES), await _merged(owner)
    unused = (name for name, (_, checked_out) in present.items() if not checked_out)
    gone = {name: present[name][0] for name in unused if name in merged and name not in keep}
    await _delete(owner, gone)
    return sorted(gone)


async def _main_lines(owner: OwnerGit) -> set[str]:
    on_a_task = (await owner.find("branch", "--show-current") or "").startswith(_TASK_BRANCHES)
    return await owner.existing(_MAIN_LINES[on_a_task:])


async def _merged(owner: OwnerGit, name: str = _TASK_BRANCHES) -> set[str]:
    if not (options := [f"--merged={line}" for line in await _main_lines(owner)]):
        return set()
    listing = ("for-each-ref", "--format=%(refname:lstrip=2)", *options, f"refs/heads/{name}")
    return set((await owner.text(*listing)).split())


async def _is_taken(owner: OwnerGit, part: RepositoryState) -> bool:
    """Merged, or else applied or squashed: some commit has each file as the task left it."""
    if not (part.branch and part.base and part.tip) or not await owner.has(part.base):
        return False
    if await _merged(owner, part.branch):
        return True
    changed = await differences(owner, part.base, part.tip)
    paths = (f":(literal){path}" for path in changed if "\n" not in path)
    wanted = terminated((*await _main_lines(owner), f"^{part.tip}", "--", *paths), "\n")
    commits = await owner.text("rev-list", f"--max-count={_MOST_COMMITS}", "--stdin", stdin=wanted)
    for commit in commits.split() if changed else ():
        if changed.keys().isdisjoint(await differences(owner, part.tip, commit)):
            return True
    return False


async def _delete(owner: OwnerGit, tips: dict[str, str]) -> None:
    lines = (f"delete refs/heads/{name} {tip}" for name, tip in tips.items())
    await owner.run("update-ref", "--stdin", stdin=terminated(lines, "\n"))
