"""Turn what an agent left in a copy into commits, there."""

import os
import time
from dataclasses import replace

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.changes import Changes, check_amount
from imbridge.runner.workspace.consent import attributes
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.generated import find_generated
from imbridge.runner.workspace.git import CopyGit, commit_id, listed, terminated
from imbridge.runner.workspace.hooks import commit_staged
from imbridge.runner.workspace.locks import clear_locks, locks_in
from imbridge.runner.workspace.manifest import RepositoryState
from imbridge.runner.workspace.own_work import not_the_tasks
from imbridge.runner.workspace.settings import Settings

_NEW = ("--ignore-missing", "HEAD", "--stdin", "--not", "--remotes", "--")


async def commit_work(copy: Copy, prefix: str, summary: str, changes: Changes | None) -> Changes:
    """`changes` is from `quick_status`, or None to read them anew. Returns the state afterwards."""
    git, part = copy.git(prefix), copy.manifest.parts[prefix]
    if changes is not None:
        await withhold_generated(git, part, changes)
    if changes is None or changes or git.has_file("MERGE_HEAD"):
        changes = await _commit(copy, prefix, summary, changes)
    if changes.head == part.head:
        return changes
    if unwanted := await _wrongly_committed(copy, prefix):
        # The agent has committed them itself. Its commits from there on become one without them.
        paths = (f":(literal){path}" for path in unwanted)
        options = ("--topo-order", "--full-history", *_NEW, *paths)
        adding = await git.text("rev-list", *options, stdin=_known(part))
        await git.run("reset", "--soft", f"{adding.split()[-1]}^")
        changes = await _commit(copy, prefix, summary, None)
        if unwanted := await _wrongly_committed(copy, prefix):
            raise Problem(phrase("A hook commits secret files: {files}", files=listed(unwanted)))
    return changes


async def withhold_generated(git: CopyGit, part: RepositoryState, changes: Changes) -> None:
    await changes.withhold_generated(git, git.root, part.source, "MERGE_HEAD")


async def unresolved(git: CopyGit, changes: Changes) -> list[str]:
    """Files of a merge that still hold conflict markers, whether or not they were staged."""
    if not changes.unmerged and not git.has_file("MERGE_HEAD"):
        return []
    touched = {*changes.on_disk, *changes.known}
    labels = "^<{7,} (HEAD|Updated upstream)"
    found = await git.attempt("grep", "-z", "-l", "-I", "-E", labels)
    return sorted(touched.intersection(os.fsdecode(found.output).split("\0")))


async def _commit(copy: Copy, prefix: str, summary: str, statuses: Changes | None) -> Changes:
    part = copy.manifest.parts[prefix]
    if any(map(copy.git(prefix).has_file, ("rebase-merge", "rebase-apply"))):
        raise Problem(phrase("A rebase is unfinished."))
    git, settings = await copy.permitted(prefix)
    await clear_locks(git.root, locks_in(git.root))
    began = time.time_ns()

    async def stage(changes: Changes | None = None) -> Changes:
        if changes is None:
            await withhold_generated(git, part, changes := await Changes.read(git))
        if conflicts := await unresolved(git, changes):
            raise Problem(phrase("Conflicts are unresolved in {files}.", files=listed(conflicts)))
        check_amount(git.root, changes.untracked)
        await _keep_encrypted(copy, git, settings, changes)
        await changes.stage(git)
        if staged := {*changes.secrets, *changes.withheld}.intersection(changes.added):
            await git.run(
                "update-index", "--force-remove", "-z", "--stdin", stdin=terminated(staged)
            )
        return changes

    changes = await stage(None if settings.drivers else statuses)
    differs = await git.attempt("diff", "--cached", "--quiet", "--ignore-submodules=dirty")
    if differs.status or git.has_file("MERGE_HEAD"):
        committer = replace(git, hooks=copy.consent.hooks)
        copy.notes.extend(await commit_staged(committer, settings, summary, stage))
    part.settled_at = began
    head = await git.text("rev-parse", "--verify", "HEAD")
    return replace(changes, head=commit_id(head), known={}, on_disk=[], untracked=[], unmerged=[])


async def _keep_encrypted(copy: Copy, git: CopyGit, settings: Settings, changes: Changes) -> None:
    """The copy has no key, so a change to such a file would be committed as plain text."""
    touched = [*changes.on_disk, *([] if git.has_file("MERGE_HEAD") else changes.known)]
    if settings.encrypts and (paths := await _to_be_encrypted(git, touched)):
        changes.withhold(paths)
        named = ("--pathspec-from-file=-", "--pathspec-file-nul")
        await git.run("reset", "-q", *named, stdin=terminated(f":(literal){p}" for p in paths))
        reason = phrase(
            "Not committed, because git-crypt encrypts them and the task has no key: {files}",
            files=listed(paths),
        )
        copy.notes.append(reason)


async def _to_be_encrypted(git: CopyGit, paths: list[str]) -> list[str]:
    found = await attributes(git, paths, "filter")
    return [path for path, (value,) in found.items() if value.startswith("filter=git-crypt")]


async def _wrongly_committed(copy: Copy, prefix: str) -> list[str]:
    git, part = copy.git(prefix), copy.manifest.parts[prefix]
    log = ("log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-c")
    added = await git.fields(*log, "--diff-filter=A", *_NEW, stdin=_known(part))
    unwanted = {*(await find_generated(git, git.root, added, [part.source])).values()}
    unwanted.update(filter(is_secret_file, added))
    # A rebase makes the owner's commits anew, with whatever the owner has put in them.
    owners = await git.existing(f"{part.source}:{path}" for path in unwanted)
    unwanted -= {name.partition(":")[2] for name in owners}
    if (await Settings.read(copy.owner(prefix))).encrypts:
        changed = await git.fields(*log, "--diff-filter=AM", *_NEW, stdin=_known(part))
        if encrypted := await _to_be_encrypted(git, changed):
            literal = (f":(literal){path}" for path in encrypted)
            names = ("diff-tree", "-r", "-z", "--name-only", part.source, "HEAD", "--", *literal)
            unwanted.update(await git.fields(*names))
    return sorted(unwanted)


def _known(part: RepositoryState) -> bytes:
    return not_the_tasks(part) + f"^{part.head}\n".encode()
