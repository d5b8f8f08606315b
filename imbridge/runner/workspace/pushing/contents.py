"""All that is in the commits of a push, also what a later one of them takes out again."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.publishing import Contents, OutgoingCommit, OutgoingFile
from imbridge.runner.workspace.changes import SUBMODULE
from imbridge.runner.workspace.git import Git, shown, terminated
from imbridge.runner.workspace.pushing.history import check_count

_MOST_FILES = 2000
_LARGEST_SHOWN_MB = 5  # of one file; git takes a larger one for binary
_LARGEST_TEXT_MB = 30  # of all versions of the files that are shown
_EACH_COMMIT = ("diff-tree", "--stdin", "--root", "-r", "--no-renames", "--ignore-submodules=none")
_LARGE_FILE = re.compile(rb"(?m)^\+oid sha256:([0-9a-f]{64})\n[+ -]size \d")
_TEMPLATE = re.compile(
    r"(?i)((\.github|\.gitea|\.forgejo|docs)/)?pull_request_template\.(md|txt)"
    r"|\.gitlab/merge_request_templates/default\.md"
)
_TEMPLATE_FOLDERS = (
    ".",
    ".github/",
    ".gitea/",
    ".forgejo/",
    "docs/",
    ".gitlab/merge_request_templates/",
)
_LONGEST_TEMPLATE = 20_000


async def contents_of(git: Git, commits: Sequence[str]) -> Contents:
    check_count(len(commits))
    if not commits:
        return Contents((), (), b"")
    git = git.with_config(
        {"core.bigFileThreshold": f"{_LARGEST_SHOWN_MB}m", "core.quotePath": "off"}
    )
    listing = terminated(commits, "\n")
    raw = await git.fields(*_EACH_COMMIT, "-c", "--no-commit-id", "-z", stdin=listing)
    entries = [
        (line.lstrip(":").split(), path) for line, path in zip(raw[::2], raw[1::2], strict=True)
    ]
    paths = sorted({path for _, path in entries})
    await _check_size(
        git, paths, {word for words, _ in entries for word in words if len(word) >= 40}
    )

    secret = [path for path in paths if is_secret_file(path)]
    patch = await git.run(
        *(*_EACH_COMMIT, "--cc", "--always", "--pretty=fuller", "--no-show-signature", "--"),
        *(f":(exclude,literal){path}" for path in secret),
        stdin=listing,
    )
    counts = await git.fields(*_EACH_COMMIT, "--numstat", "--no-commit-id", "-z", stdin=listing)
    subjects = await git.run(
        "rev-list",
        "--no-walk=unsorted",
        "--no-commit-header",
        "--format=%s%x00",
        "--stdin",
        stdin=listing,
    )
    return Contents(
        tuple(
            map(
                OutgoingCommit,
                commits,
                map(str.strip, subjects.decode(errors="replace").split("\0")),
            )
        ),
        _files(paths, counts, hidden={*secret}),
        patch,
        shown(path for words, path in entries if SUBMODULE in words),
        tuple(sorted({oid.decode() for oid in _LARGE_FILE.findall(patch)})),
    )


async def template_in(git: Git, commit: str) -> str:
    """For a pull request's description."""
    names = await git.fields("ls-tree", "-z", "--name-only", commit, "--", *_TEMPLATE_FOLDERS)
    if not (name := next(filter(_TEMPLATE.fullmatch, names), None)):
        return ""
    text = await git.run("cat-file", "blob", f"{commit}:{name}")
    return text[:_LONGEST_TEMPLATE].decode("utf-8-sig", errors="replace")


def _files(paths: list[str], counts: list[str], hidden: set[str]) -> tuple[OutgoingFile, ...]:
    added, removed = Counter[str](), Counter[str]()
    for insertions, deletions, path in (line.split("\t", 2) for line in counts):
        if insertions == "-":  # binary
            hidden.add(path)
        else:
            added[path] += int(insertions)
            removed[path] += int(deletions)
    return tuple(
        OutgoingFile(shown([path])[0], added[path], removed[path], path not in hidden)
        for path in paths
    )


async def _check_size(git: Git, paths: list[str], objects: set[str]) -> None:
    answers = await git.run(
        "cat-file", "--batch-check=%(objectsize)", stdin=terminated(objects, "\n")
    )
    sizes = (int(line) for line in os.fsdecode(answers).split("\n") if line.isdigit())
    text = sum(size for size in sizes if size <= _LARGEST_SHOWN_MB * 2**20)
    if len(paths) > _MOST_FILES or text > _LARGEST_TEXT_MB * 10**6:
        raise Problem(
            phrase(
                "That would publish {count} files with {size} MB of text, and a card shows at most "
                "{most_files} files and {most_mb} MB.",
                count=len(paths),
                size=text // 10**6,
                most_files=_MOST_FILES,
                most_mb=_LARGEST_TEXT_MB,
            )
        )
