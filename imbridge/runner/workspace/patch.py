"""A task's own changes, as a patch."""

from dataclasses import replace
from operator import itemgetter

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.changes import Changes, check_amount, differences
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.consent import attributes
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.files import discard
from imbridge.runner.workspace.git import CopyGit, TooMuchOutput, commit_id, listed, terminated
from imbridge.runner.workspace.own_work import find_own_work

LARGEST_PATCH = 5 * 10**6


async def patch_of(copy: Copy) -> bytes:
    patch = b""
    for prefix, changes in (await copy.quick_status()).items():
        if copy.manifest.setup_due:  # so far only `setup` can have changed a file
            changes = Changes(changes.head)
        if changes or changes.head != copy.manifest.parts[prefix].source:
            patch += await _patch(copy, prefix, changes, LARGEST_PATCH - len(patch))
    return patch


async def _patch(copy: Copy, prefix: str, changes: Changes, room: int) -> bytes:
    git, part = copy.unfiltered(prefix), copy.manifest.parts[prefix]
    await withhold_generated(git, part, changes)
    check_amount(git.root, changes.untracked)
    # Nobody can be asked about a filter here, and without it a file might show what it removes.
    used = await attributes(git, changes.on_disk, "filter") if part.filters else {}
    changes.withhold(unseen := [path for path, each in used.items() if each & {*part.filters}])
    index = git.scratch("index")
    discard(git.root, f".git/{index.name}.lock")  # left if the last one was stopped
    tree = await changes.tree(git, index)
    heads = [commit_id(changes.head)]
    if git.has_file("MERGE_HEAD"):
        heads.append(commit_id(await git.find("rev-parse", "MERGE_HEAD")))
    base = (await find_own_work(git, part, heads, tree)).base
    try:
        patch = await replace(git, limit=room).run(
            *("diff-tree", "-r", "--patch", "--binary", "--no-renames", "--ignore-submodules"),
            *(f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", base, tree),
        )
    except TooMuchOutput:
        raise Problem(
            phrase(
                "The diff is larger than {limit} MB, the most that is sent to a chat. The largest "
                "changed file is `{path}`. The task's branch has all of it.",
                limit=LARGEST_PATCH // 10**6,
                path=prefix + await _largest(git, base, tree),
            )
        ) from None
    names = listed(prefix + path for path in unseen).replace("\n", " ")
    return patch + (f"# Not shown until they are committed: {names}\n".encode() if unseen else b"")


async def _largest(git: CopyGit, base: str, tree: str) -> str:
    changed = await differences(git, base, tree)
    blobs = [(path, entry.oid) for path, sides in changed.items() for entry in sides]
    listing = terminated((oid for _, oid in blobs), "\n")
    sizes = (await git.text("cat-file", "--batch-check=%(objectsize)", stdin=listing)).split("\n")
    found = (
        (int(size), path) for (path, _), size in zip(blobs, sizes, strict=False) if size.isdigit()
    )
    return listed([max(found, key=itemgetter(0))[1]])
