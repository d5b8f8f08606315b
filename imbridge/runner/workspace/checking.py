"""Which files a `check` runs on, and keeping what it writes out of the task's work."""

import hashlib

from imbridge.ports.phrase import phrase
from imbridge.ports.work import WorkingTree
from imbridge.runner.workspace.base import Trees
from imbridge.runner.workspace.changes import ABSENT, Changes, check_amount, differences
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import discard
from imbridge.runner.workspace.git import commit_id, listed, terminated
from imbridge.runner.workspace.git_dir import exclude


async def read_trees(copy: Copy) -> tuple[WorkingTree, Trees]:
    trees, changed, nested_edits = {}, False, False
    for prefix, changes in (await copy.quick_status()).items():
        trees[prefix] = await _tree(copy, prefix, changes)
        changed |= bool(changes) or changes.head != copy.manifest.parts[prefix].head
        nested_edits |= bool(prefix and changes)
    # A tree names only its submodules' commits, so no tree stands for their uncommitted edits.
    whole = hashlib.sha256(" ".join(trees.values()).encode()).hexdigest()
    return WorkingTree(whole if nested_edits else trees[""], changed), trees


async def set_aside_since(copy: Copy, before: Trees) -> None:
    """New files stay, and git ignores them. Others are put back."""
    made: list[str] = []
    restored: list[str] = []
    for prefix, tree in (await read_trees(copy))[1].items():
        if tree == before.get(prefix, tree):
            continue
        changed = await differences(copy.git(prefix), before[prefix], tree)
        new = [path for path, (old, _) in changed.items() if old.mode == ABSENT]
        exclude(copy.root / prefix, new)
        made += (prefix + path for path in new)
        if edited := changed.keys() - new:
            git, _ = await copy.permitted(prefix)
            await git.run(
                *("restore", f"--source={before[prefix]}", "--worktree"),
                *("--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=terminated(f":(literal){path}" for path in edited),
            )
            restored += (prefix + path for path in edited)
    if restored:
        copy.notes.append(
            phrase("`check` changed files, which were put back: {files}", files=listed(restored))
        )
    if made:
        copy.notes.append(
            phrase("`check` made files that stay out of commits: {files}", files=listed(made))
        )


async def _tree(copy: Copy, prefix: str, changes: Changes) -> str:
    git = copy.unfiltered(prefix)
    await withhold_generated(git, copy.manifest.parts[prefix], changes)
    if changes.head and not changes:
        return commit_id(await git.text("rev-parse", f"{changes.head}^{{tree}}"))
    check_amount(git.root, changes.untracked)
    index = git.scratch("index")
    discard(git.root, f".git/{index.name}.lock")  # left if the last one was stopped
    return commit_id(await changes.tree(git, index))
