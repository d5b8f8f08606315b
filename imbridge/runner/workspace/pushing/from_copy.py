"""Publish what a task has delivered. It is in the owner's repository, which no agent can write."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.git import commit_id, listed, shown
from imbridge.runner.workspace.manifest import Pushed
from imbridge.runner.workspace.own_work import find_own_work
from imbridge.runner.workspace.publishing import transfer
from imbridge.runner.workspace.pushing.contents import contents_of, template_in
from imbridge.runner.workspace.pushing.history import commits_in, is_ancestor
from imbridge.runner.workspace.pushing.placing import Placed, last_push, place
from imbridge.runner.workspace.pushing.replaying import Replayer
from imbridge.runner.workspace.pushing.separating import Separated, Work, separate
from imbridge.runner.workspace.refs import set_ref, task_ref
from imbridge.runner.workspace.remotes import Login, Remote
from imbridge.runner.workspace.starting import home_remote

NOTHING_TO_PUBLISH = phrase("This task has no changes of its own to publish.")
_MOST_NAMES = 20  # that are tried for a branch


async def prepare_push(copy: Copy, login: Login, to: Destination, *, whole: bool) -> Outgoing:
    """With `whole`, its contents are all that the branch adds to its base, pushed before or not."""
    work = await _delivered(copy, to)
    with TemporaryDirectory(dir=copy.task_folder) as scratch:
        return await _Builder(copy, login, to, Path(scratch)).build(work, whole=whole)


async def push(copy: Copy, login: Login, outgoing: Outgoing) -> None:
    git, pushes = copy.owner(""), copy.manifest.pushes
    last = await last_push(git, _to(pushes, outgoing.remote, outgoing.branch), outgoing.previous)
    owned = last.owned if last else not outgoing.previous
    pushes.append(
        Pushed(outgoing.remote, outgoing.branch, outgoing.commit, outgoing.own_commit, owned)
    )
    copy.manifest.parts[""].by_bridge = []  # the agent may no longer commit them anew
    copy.save()
    await set_ref(git, task_ref(copy.task_folder.name, "pushed"), outgoing.own_commit)
    await (await Remote.of(git, outgoing.remote, login, push=True)).send(outgoing)


async def _delivered(copy: Copy, to: Destination) -> Work:
    git, part, source = copy.git(""), copy.manifest.parts[""], to.source
    if not (tip := part.tip or (to.branch and part.head)):  # a named branch may have nothing new
        raise Problem(NOTHING_TO_PUBLISH)
    named = ("rev-parse", "--verify", "-q", "--end-of-options", f"{source}^{{commit}}")
    if source and await git.find(*named) != tip:
        raise Problem(
            phrase(
                "`{source}` is not where the task's work is, and only that work can be pushed.",
                source=source,
            )
        )
    own = await find_own_work(git, part, [tip], tip)
    await transfer(copy, "", tip, own)  # the owner may have deleted the branch
    return Work(tip, part.source, own)


def _to(pushes: list[Pushed], remote: str, branch: str) -> list[Pushed]:
    return [each for each in pushes if (each.remote, each.branch) == (remote, branch)]


class _Builder:
    def __init__(self, copy: Copy, login: Login, to: Destination, scratch: Path) -> None:
        self._copy, self._login, self._to = copy, login, to
        self._git, self._manifest, self._task = copy.owner(""), copy.manifest, copy.task_folder.name
        self._replayer = Replayer(self._git, scratch)

    async def build(self, work: Work, *, whole: bool) -> Outgoing:
        git, start = self._git, self._manifest.base
        home = await home_remote(git, self._manifest)
        base, base_commit = await self._base(await Remote.of(git, home, self._login))
        remote = await Remote.of(git, self._to.remote or home, self._login, push=True)
        branch, present = await self._branch(remote, base, work.tip)

        started = [start.commit] if start and start.remote else []
        if not (fork := await git.find("merge-base", work.tip, base_commit, *started)):
            raise Problem(
                phrase("The task's work has no commit in common with `{base}`.", base=base)
            )
        public = [base_commit, present, *started, *await self._tracked(home)]
        own = await separate(self._replayer, work, fork, public)
        placed = Placed(own.commit)
        if present:
            last = await last_push(git, _to(self._manifest.pushes, remote.name, branch), present)
            placed = await place(self._replayer, own.commit, present, branch, last)
        known = [base_commit, "" if whole else present]
        contents = await contents_of(git, await commits_in(git, [placed.commit], known))
        if not contents.commits and (whole or not (present or self._to.branch)):
            raise Problem(NOTHING_TO_PUBLISH)
        return Outgoing(
            *(remote.name, remote.address, base, branch, placed.commit, present),
            tree=(await self._replayer.read(placed.commit)).tree,
            contents=contents,
            forced=placed.forced,
            owners_files=tuple(f.path for f in contents.files if f.path in shown(own.mixed)),
            notes=tuple(_notes(own, placed, branch)),
            warnings=await self._conflicts(placed.commit, base, base_commit),
            template=await template_in(git, base_commit),
            own_commit=own.commit,
        )

    async def _base(self, remote: Remote) -> tuple[str, str]:
        """The branch that the task started from, if the remote has it, or else its default."""
        start, owners = self._manifest.base, self._manifest.owners_branch
        upstream = await self._git.find("config", f"branch.{owners}.merge") or ""
        wanted = [start.branch] if start else [upstream.removeprefix("refs/heads/"), owners]
        refs = [f"refs/heads/{name}" for name in (self._to.base, *wanted) if name]
        listing = await remote.look(*refs)
        if not any(ref in listing.commits for ref in refs):
            default = listing.default_branch
            refs = [f"refs/heads/{name}" for name in (default, "main", "master") if name]
            listing = await remote.look(*refs)
        if not (ref := next((ref for ref in refs if ref in listing.commits), None)):
            raise Problem(
                phrase(
                    "`{remote}` has no branch to build on. The owner can push one first.",
                    remote=remote.name,
                )
            )
        commit = await remote.fetch(ref, listing.commits[ref], task_ref(self._task, "base"))
        return ref.removeprefix("refs/heads/"), commit

    async def _branch(self, remote: Remote, base: str, tip: str) -> tuple[str, str]:
        """Its name, and where it stands. One that was not asked for is nobody else's."""
        names = [self._to.branch] if self._to.branch else [*self._names(remote.name, base)]
        listing = await remote.look(*(f"refs/heads/{name}" for name in names))
        for name in names:
            if not (seen := listing.commits.get(ref := f"refs/heads/{name}")):
                return name, ""
            if name == listing.default_branch and not self._to.branch:
                continue
            present = await remote.fetch(ref, seen, task_ref(self._task, "branch"))
            pushes = _to(self._manifest.pushes, remote.name, name)
            continued = await is_ancestor(self._git, present, tip) and name == self._checked_out
            if self._to.branch or continued or await last_push(self._git, pushes, present):
                return name, present
        raise Problem(
            phrase(
                "`{remote}` has too many branches named like `{branch}`.",
                remote=remote.name,
                branch=names[0],
            )
        )

    @property
    def _checked_out(self) -> str:
        return self._manifest.parts[""].checked_out

    def _names(self, remote: str, base: str) -> Iterator[str]:
        pushes = reversed(self._manifest.pushes)
        earlier = [each.branch for each in pushes if each.remote == remote and each.owned]
        used = self._checked_out if self._checked_out != "(detached)" else ""
        named = self._manifest.parts[""].named or self._copy.branch
        usual = used if used not in ("", base, self._copy.branch) else named
        numbered = (f"{usual}-{number}" for number in itertools.count(2))
        return itertools.islice(itertools.chain(earlier[:1], [usual], numbered), _MOST_NAMES)

    async def _tracked(self, remote: str) -> list[str]:
        listing = ("for-each-ref", "--format=%(objectname)", f"refs/remotes/{remote}/")
        return (await self._git.text(*listing)).split()

    async def _conflicts(self, commit: str, base: str, base_commit: str) -> tuple[Phrase, ...]:
        fork = commit_id(await self._git.find("merge-base", commit, base_commit))
        if not (files := (await self._replayer.applied(fork, commit, base_commit)).conflicts):
            return ()
        return (phrase("It conflicts with `{base}` in: {files}", base=base, files=listed(files)),)


def _notes(own: Separated, placed: Placed, branch: str) -> Iterator[Phrase]:
    if own.left_out and not own.mixed:
        yield phrase("The owner's uncommitted work and unpushed commits are left out.")
    if own.squashed:
        yield phrase("To leave out the owner's work, the task's commits were made into one.")
    if own.lost_signatures:
        yield phrase("The commits were made anew, so they are no longer signed.")
    if placed.on_others:
        yield phrase("It goes on top of other people's commits on `{branch}`.", branch=branch)
