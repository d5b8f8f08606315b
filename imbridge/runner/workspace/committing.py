"""Turn what an agent left in a copy into commits, there."""

import asyncio
import os
import re
import time
from contextlib import suppress
from dataclasses import replace

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.changes import Changes, check_amount
from imbridge.runner.workspace.files import discard
from imbridge.runner.workspace.git import CopyGit, failure, listed, terminated
from imbridge.runner.workspace.record import Part

_SUBJECT_LENGTH = 72
_LOCK = ".git/index.lock"
_STALE_SECONDS = 10


async def commit_work(git: CopyGit, part: Part, summary: str) -> Changes:
    """Returns the state afterwards. With nothing to commit, this runs git once."""
    changes = await Changes.read(git)
    if not changes and changes.head == part.head and not _has(git, "MERGE_HEAD"):
        return changes
    changes = await _commit(git, changes, summary)
    if secrets := await _committed_secrets(git, part):
        # The agent has committed them itself. Its commits from there on become one without them.
        paths = (f":(literal){path}" for path in secrets)
        adding = await git.text("rev-list", "--topo-order", "--full-history", *_new(part), *paths)
        await git.run("reset", "--soft", f"{adding.split()[-1]}^")
        changes = await _commit(git, await Changes.read(git), summary)
        if secrets := await _committed_secrets(git, part):
            raise Problem(phrase("A hook commits secret files: {files}", files=listed(secrets)))
    return changes


async def unresolved(git: CopyGit, changes: Changes) -> list[str]:
    """Files of a merge that still hold conflict markers, whether or not they were staged."""
    if not changes.unmerged and not _has(git, "MERGE_HEAD"):
        return []
    touched = {*changes.on_disk, *changes.known}
    labels = "^<{7,} (HEAD|Updated upstream)"
    found = await git.attempt("grep", "-z", "-l", "-I", "-E", labels)
    return sorted(touched.intersection(os.fsdecode(found.output).split("\0")))


async def _commit(git: CopyGit, changes: Changes, summary: str) -> Changes:
    if _has(git, "rebase-merge") or _has(git, "rebase-apply"):
        raise Problem(phrase("A rebase is unfinished."))
    if conflicts := await unresolved(git, changes):
        raise Problem(phrase("Conflicts are unresolved in {files}.", files=listed(conflicts)))
    check_amount(git.root, changes.untracked)
    await _clear_stale_lock(git)
    await changes.stage(git)
    if changes.secrets:
        unstage = ("update-index", "--force-remove", "-z", "--stdin")
        await git.run(*unstage, stdin=terminated(changes.secrets))
    staged = await git.attempt("diff", "--cached", "--quiet", "--ignore-submodules=dirty")
    if staged.status or _has(git, "MERGE_HEAD"):
        options = ("--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")
        outcome = await git.attempt("commit", *options, stdin=_message(summary))
        if outcome.status:
            raise Problem(failure("commit", outcome))
    head = await git.text("rev-parse", "--verify", "HEAD")
    return replace(changes, head=commit_id(head), known={}, on_disk=[], untracked=[], unmerged=[])


async def _clear_stale_lock(git: CopyGit) -> None:
    """Git leaves its lock behind when a turn or the bridge is stopped at the wrong moment."""
    with suppress(FileNotFoundError):
        stale_at = min((git.root / _LOCK).lstat().st_mtime, time.time()) + _STALE_SECONDS
        while _has(git, "index.lock") and time.time() < stale_at:
            await asyncio.sleep(0.05)
        discard(git.root, _LOCK)


def commit_id(answer: str | None) -> str:
    """What git says in a copy is the agent's word, and goes on to git outside the sandbox."""
    if not answer or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", answer):
        raise Problem(phrase("The copy's history no longer connects to the project's."))
    return answer


async def _committed_secrets(git: CopyGit, part: Part) -> list[str]:
    added = await git.fields(
        *("log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature"),
        *("-c", "--diff-filter=A", *_new(part)),
    )
    return [path for path in added if is_secret_file(path)]


def _new(part: Part) -> tuple[str, ...]:
    known = (part.source, part.head, *part.inherited)
    return ("--ignore-missing", "HEAD", "--not", "--remotes", *known, "--")


def _has(git: CopyGit, name: str) -> bool:
    return os.path.lexists(git.root / ".git" / name)


def _message(summary: str) -> bytes:
    text = summary.replace("\0", "").strip() or "Changes made in a task"
    subject = text.splitlines()[0]
    if len(subject) > _SUBJECT_LENGTH:
        text = f"{subject[: _SUBJECT_LENGTH - 1]}…\n\n{text}"
    else:
        text = f"{subject}\n\n{text[len(subject) :]}"
    return text.encode(errors="replace")
