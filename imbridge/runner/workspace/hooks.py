"""Make one commit, as the project's hooks and the owner's signing settings allow."""

import re
from collections.abc import Awaitable, Callable, Iterator

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.workspace.changes import Changes
from imbridge.runner.workspace.files import discard, write_inside
from imbridge.runner.workspace.git import CopyGit, GitResult, failure
from imbridge.runner.workspace.settings import Settings

_SUBJECT_LENGTH = 72
_COMMIT = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace")
_MESSAGE = "COMMIT_EDITMSG"  # git writes it once `pre-commit` has passed


async def commit_staged(
    git: CopyGit,
    settings: Settings,
    summary: str,
    trailer: str,
    stage: Callable[[], Awaitable[Changes]],
) -> list[Phrase]:
    """Returns what the chat must be told. `stage` stages the working tree again."""
    hooks, notes = settings.commit_hooks, []
    message = _message(summary, trailer)
    discard(git.root, f".git/{_MESSAGE}")
    outcome = await git.attempt(*_COMMIT, "--file=-", stdin=message)
    if hooks and not git.hooks:
        notes.append(
            phrase(
                "The commit skipped these hooks: {hooks}. They run at levels `trusted` and "
                "`contained`, in a turn that is not stopped.",
                hooks=", ".join(hooks),
            )
        )
    # A formatter fixes the files and then refuses, for a person to look.
    if outcome.status and git.hooks and not git.has_file(_MESSAGE) and (await stage()).on_disk:
        outcome = await git.attempt(*_COMMIT, "--file=-", stdin=message)
    if outcome.status and git.hooks and git.has_file(_MESSAGE) and "commit-msg" in hooks:
        if not await _find_accepted_message(git, summary, trailer):
            write_inside(git.root, f".git/{_MESSAGE}", message)
            notes.append(
                phrase(
                    "The `commit-msg` hook refuses the commit's message, so reword it before you "
                    "publish: {detail}",
                    detail=outcome.complaint,
                )
            )
        outcome = await git.attempt(*_COMMIT, "--no-verify", f"--file=.git/{_MESSAGE}")
    if outcome.status:
        raise Problem(_failure(outcome, settings))
    return notes


async def _find_accepted_message(git: CopyGit, summary: str, trailer: str) -> bool:
    for text in (summary, *_conventional(summary)):
        write_inside(git.root, f".git/{_MESSAGE}", _message(text, trailer))
        if not (await git.attempt("hook", "run", "commit-msg", "--", f".git/{_MESSAGE}")).status:
            return True
    return False


def _conventional(summary: str) -> Iterator[str]:
    rest = summary[:1].lower() + summary[1:].rstrip(".")
    mends = re.search(r"(?i)\b(fix|bug)|修复", summary)
    return (f"{kind}: {rest}" for kind in dict.fromkeys(("fix" if mends else "chore", "fix")))


def _failure(outcome: GitResult, settings: Settings) -> Phrase:
    if not (settings.signs and "failed to write commit object" in outcome.errors):
        return failure("commit", outcome)
    key = settings.get("user.signingkey")
    if settings.get("gpg.format") != "ssh":
        key = "~/.gnupg"
    elif not key.startswith(("/", "~")):
        key = "$SSH_AUTH_SOCK"
    return phrase(
        "Git could not sign the commit. The sandbox hides signing keys; to allow yours, add "
        "`{path}` to the project's `sandbox_read`. {reason}",
        path=key.removesuffix(".pub"),
        reason=failure("commit", outcome),
    )


def _message(summary: str, trailer: str) -> bytes:
    text = summary.replace("\0", "").strip() or "Changes made in a task"
    subject = text.splitlines()[0]
    if len(subject) > _SUBJECT_LENGTH:
        text = f"{subject[: _SUBJECT_LENGTH - 1]}…\n\n{text}"
    else:
        text = f"{subject}\n\n{text[len(subject) :]}"
    return f"{text}\n\n{trailer}".encode(errors="replace")
