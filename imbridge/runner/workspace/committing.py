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
from imbridge.runner.workspace.subjects import describe, in_style, recent_subjects, staged_files

_NEW = ("--ignore-missing", "HEAD", "--stdin", "--not", "--remotes", "--")


async def commit_work(copy: Copy, prefix: str, summary: str, changes: Changes | None) -> Changes:
    """`changes` is from `quick_status`, or None to read them anew. Returns the state afterwards."""
    git, part = copy.git(prefix), copy.manifest.parts[prefix]
    if part.uncommitted:
        await _recommit(copy, prefix)
        changes = None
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
        start = f"{adding.split()[-1]}^"
        log = ("-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B")
        messages = await git.fields("log", *log, f"{start}..HEAD", "--")
        await git.run("reset", "--soft", start)
        joined = "\n".join(messages).replace(copy.labels.trailer, "")
        changes = await _commit(copy, prefix, joined, None, restyle=False)
        part.by_bridge = []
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


async def _recommit(copy: Copy, prefix: str) -> None:
    """If the agent's own commit has failed, the bridge's commits are put back."""
    git, part = copy.unfiltered(prefix), copy.manifest.parts[prefix]
    if [await git.find("rev-parse", "HEAD")] == part.by_bridge[:1]:
        await clear_locks(git.root, locks_in(git.root))
        await git.run("reset", "-q", part.by_bridge[-1])
    part.uncommitted = False
    copy.save()


async def _message(copy: Copy, git: CopyGit, prefix: str, summary: str, branch: str) -> str:
    if git.has_file("MERGE_HEAD"):
        return summary or "Merge, with the conflicts resolved"
    files = await staged_files(git)
    subject, _, body = summary.strip().partition("\n")
    log = await recent_subjects(git, copy.manifest.parts[prefix].source)
    subject = in_style(subject or describe(files), log, files, f"{branch} {copy.labels.request}")
    return f"{subject}\n{body}"


async def _commit(
    copy: Copy, prefix: str, summary: str, statuses: Changes | None, *, restyle: bool = True
) -> Changes:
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
    merging = git.has_file("MERGE_HEAD")
    if differs.status or merging:
        text = await _message(copy, git, prefix, summary, changes.branch) if restyle else summary
        committer = replace(git, hooks=copy.consent.hooks)
        copy.notes.extend(
            await commit_staged(committer, settings, text, copy.labels.trailer, stage)
        )
    part.settled_at = began
    head = commit_id(await git.text("rev-parse", "--verify", "HEAD"))
    if changes.head and differs.status and not merging:
        follows = part.by_bridge[-1:] == [changes.head]
        part.by_bridge = [*(part.by_bridge if follows else [changes.head]), head]
    return replace(changes, head=head, known={}, on_disk=[], untracked=[], unmerged=[])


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
