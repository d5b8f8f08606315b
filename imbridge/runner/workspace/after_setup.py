"""What `setup` has done to a copy is no work of the task's."""

from imbridge.ports.phrase import phrase
from imbridge.runner.workspace.changes import Changes
from imbridge.runner.workspace.committing import withhold_generated
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.git import listed
from imbridge.runner.workspace.git_dir import exclude
from imbridge.runner.workspace.locks import clear_locks, locks_in


async def set_aside(copy: Copy) -> None:
    """Its new files stay, and git ignores them. Tracked files are put back."""
    made: list[str] = []
    restored: list[str] = []
    for prefix in reversed(copy.present()):
        part, told = copy.manifest.parts[prefix], len(copy.notes)
        git, _ = await copy.permitted(prefix)
        del copy.notes[told:]
        await clear_locks(git.root, locks_in(git.root), abandoned=True)
        await withhold_generated(git, part, changes := await Changes.read(git))
        if tracked := {*changes.known, *changes.on_disk}.difference(changes.untracked):
            restored += (prefix + path for path in tracked)
        if tracked or changes.head != part.head:
            await git.run("reset", "--hard", "-q", part.head)
        made += (prefix + path for path in changes.untracked)
        new = (*changes.untracked, *changes.generated, *changes.secrets, *changes.repositories)
        part.made_by_setup = sorted({*part.made_by_setup, *new})
        exclude(git.root, new)
        copy.settle(prefix)
    if restored:
        news = phrase(
            "`setup` changed tracked files, which were put back: {files}", files=listed(restored)
        )
        copy.notes.append(news)
    if made:
        news = phrase("`setup` made files that stay out of commits: {files}", files=listed(made))
        copy.notes.append(news)
