"""Questions about which commits lead to which."""

from collections.abc import Iterable

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.git import Git, commit_id, terminated

MOST_COMMITS = 250


async def commits_in(git: Git, tips: Iterable[str], without: Iterable[str]) -> list[str]:
    """Parents come before their children."""
    revisions = terminated([*tips, *(f"^{commit}" for commit in without if commit)], "\n")
    listing = await git.text("rev-list", "--topo-order", "--reverse", "--stdin", stdin=revisions)
    return [commit_id(line) for line in listing.split()]


async def is_ancestor(git: Git, older: str, newer: str) -> bool:
    """A commit is its own ancestor."""
    return not (await git.attempt("merge-base", "--is-ancestor", older, newer)).status


def check_count(commits: int) -> None:
    if commits > MOST_COMMITS:
        raise Problem(
            phrase(
                "That would publish {count} commits, and a card shows at most {limit}.",
                count=commits,
                limit=MOST_COMMITS,
            )
        )
