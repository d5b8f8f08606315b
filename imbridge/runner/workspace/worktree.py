"""A task's own copy of the owner's repository."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from imbridge.ports.agent import Folders
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Launcher
from imbridge.ports.publishing import Destination, Outgoing
from imbridge.ports.risk import Assessment
from imbridge.ports.work import Delivery, Labels, Synced, Undone, WorkingTree
from imbridge.runner.workspace.after_setup import set_aside
from imbridge.runner.workspace.base import Prepared, Trees
from imbridge.runner.workspace.checking import read_trees, set_aside_since
from imbridge.runner.workspace.consent import NO_CONSENT, Consent
from imbridge.runner.workspace.copy import Copy
from imbridge.runner.workspace.delivering import deliver
from imbridge.runner.workspace.files import delete, empty
from imbridge.runner.workspace.locks import clear_locks, locks_in
from imbridge.runner.workspace.manifest import VERSION, Manifest
from imbridge.runner.workspace.objects import all_stores
from imbridge.runner.workspace.patch import patch_of
from imbridge.runner.workspace.populate import fill, update, upgrade
from imbridge.runner.workspace.refs import borrowed_ref, delete_ref
from imbridge.runner.workspace.scan import owner_git
from imbridge.runner.workspace.settings import without_login
from imbridge.runner.workspace.starting import Origin, fetch_base, home_remote, started_from
from imbridge.runner.workspace.syncing import sync, undo_broken_merges
from imbridge.runner.workspace.uncommitting import only_commits, uncommit
from imbridge.runner.workspace.undelivered import undelivered
from imbridge.runner.workspace.undoing import set_checkpoint, undo
from imbridge.util.background import in_thread


class Worktree:
    """Implements `Workspace`. `original` is the top of the owner's repository."""

    def __init__(
        self, original: Path, copy: Path, folders: Folders, origin: Origin, *, contained: bool
    ) -> None:
        self.folders = folders
        self.original = original
        self.copy = copy
        self.overlaid: tuple[Path, ...] = ()  # see `Copy`; set by whoever mounts them
        self._task_folder = copy.parent
        self._contained = contained
        self._lock = asyncio.Lock()
        self._generation = 0
        self._origin = origin
        self._chosen_base = ""

    def start_from(self, base: str) -> bool:
        self._chosen_base = base
        manifest = Manifest.load(self._task_folder)
        return bool(manifest and not (manifest.base and manifest.base.asked == base))

    async def prepare(self, launcher: Launcher, consent: Consent) -> Prepared:
        async with self._open(launcher, consent) as copy:
            if not copy.manifest.ready:
                await self._fill(copy)
            await _repair(copy)
            await copy.check_configs()  # `imbridge attach` starts git here with no sandbox
            return self._prepared(copy)

    async def clear_locks(self) -> None:
        manifest = Manifest.load(self._task_folder)
        for prefix in manifest.parts if manifest else ():
            names = await asyncio.to_thread(list, locks_in(self.copy / prefix))
            await clear_locks(self.copy, (prefix + name for name in names), abandoned=True)

    async def refresh(self, launcher: Launcher) -> Prepared:
        async with self._open(launcher) as copy:
            manifest = copy.manifest
            if manifest.ready and not manifest.delivered:
                await self._choose_base(copy)
                manifest.ready = await update(copy)
            if not manifest.ready:
                await self._fill(copy)
            return self._prepared(copy)

    async def finish_setup(self, launcher: Launcher, consent: Consent, *, ran: bool) -> Prepared:
        async with self._open(launcher, consent) as copy:
            if ran:
                await set_aside(copy)
            copy.manifest.setup_due = False
            set_checkpoint(copy)  # now, so that the first answer need not wait for the disk
            copy.save()
            return self._prepared(copy)

    async def deliver(
        self, launcher: Launcher, summary: str, consent: Consent, labels: Labels
    ) -> Delivery | None:
        async with self._open(launcher, consent) as copy:
            if not copy.manifest.ready or copy.manifest.setup_due:
                return None
            with copy.saying_where():
                await _repair(copy)
                set_checkpoint(copy)
                return await deliver(replace(copy, labels=labels), summary)

    async def before_commit(self, launcher: Launcher, call: Assessment) -> None:
        if only_commits(call):
            async with self._open(launcher) as copy:
                await uncommit(copy, call)

    async def read_trees(self, launcher: Launcher) -> tuple[WorkingTree | None, Trees]:
        async with self._open(launcher) as copy:
            return await read_trees(copy)

    async def set_aside_since(
        self, launcher: Launcher, before: Trees, consent: Consent
    ) -> tuple[Phrase, ...]:
        async with self._open(launcher, consent) as copy:
            await set_aside_since(copy, before)
            return tuple(copy.notes)

    async def diff(self, launcher: Launcher) -> bytes:
        async with self._open(launcher) as copy:
            if not copy.manifest.ready:
                await self._fill(copy)
            await _repair(copy)
            return await patch_of(copy)

    async def sync(self, launcher: Launcher, consent: Consent) -> Synced:
        async with self._open(launcher, consent) as copy:
            if not copy.manifest.ready:
                await self._fill(copy)
            await _repair(copy)
            set_checkpoint(copy)
            if base := copy.manifest.base:
                await self._fetch(copy, base.asked)
            return await sync(copy)

    async def undo(self, launcher: Launcher, consent: Consent) -> Undone:
        async with self._open(launcher, consent) as copy:
            await _repair(copy)
            return await undo(copy)

    async def prepare_push(self, launcher: Launcher, to: Destination, *, whole: bool) -> Outgoing:
        from imbridge.runner.workspace.pushing.from_copy import prepare_push

        async with self._open(launcher) as copy:
            await _repair(copy)
            return await prepare_push(copy, self._origin.login, to, whole=whole)

    async def push(self, launcher: Launcher, outgoing: Outgoing) -> None:
        from imbridge.runner.workspace.pushing.from_copy import push

        async with self._open(launcher) as copy:
            await push(copy, self._origin.login, outgoing)

    async def remote_url(self, remote: str) -> str | None:
        git = owner_git(self.original)
        manifest = Manifest.load(self._task_folder) or Manifest(str(self.original))
        url = await git.find("remote", "get-url", "--", remote or await home_remote(git, manifest))
        return url and without_login(url)

    async def undelivered(self, launcher: Launcher, *, output_too: bool) -> Phrase | None:
        try:
            async with self._open(launcher) as copy:
                if not copy.manifest.ready or copy.manifest.setup_due:
                    return None
                await _repair(copy)
                return await undelivered(copy, output_too=output_too)
        except Problem as problem:
            return problem.reason  # what cannot be checked is kept

    async def discard(self) -> None:
        async with self._lock:
            manifest = Manifest.load(self._task_folder) or Manifest(str(self.original))
            if manifest.ready:
                manifest.ready = False
                manifest.save(self._task_folder)
            await in_thread(empty, self.copy)
            await in_thread(delete, all_stores(self._task_folder))
            # A delivered branch may name a submodule's commit that nothing else holds.
            prefixes: Collection[str] = [""] if manifest.delivered else manifest.parts
            await delete_ref(manifest, prefixes, borrowed_ref(self._task_folder.name))

    async def _fill(self, copy: Copy) -> None:
        self._generation += 1
        copy.manifest.contained = self._contained
        if not copy.manifest.delivered:
            await self._choose_base(copy)
        await fill(copy)

    async def _choose_base(self, copy: Copy) -> None:
        earlier = copy.manifest.base.asked if copy.manifest.base else ""
        if asked := self._chosen_base or earlier or self._origin.base:
            await self._fetch(copy, asked)

    async def _fetch(self, copy: Copy, asked: str) -> None:
        task, login = self._task_folder.name, self._origin.login
        copy.manifest.base = await fetch_base(copy.owner(""), task, asked, login)

    def _prepared(self, copy: Copy) -> Prepared:
        manifest, notes = copy.manifest, tuple(dict.fromkeys(copy.notes))
        return Prepared(
            self._generation,
            manifest.environments,
            tuple(manifest.left_out),
            setup_due=manifest.setup_due,
            owners_own=not manifest.delivered,
            contained=manifest.contained,
            notes=notes,
            started_from=started_from(manifest),
        )

    @asynccontextmanager
    async def _open(self, launcher: Launcher, consent: Consent = NO_CONSENT) -> AsyncIterator[Copy]:
        start = str(self.folders.workspace.relative_to(self.copy))
        mounted = self.folders.mounted_at is not None
        async with self._lock:
            try:
                manifest = Manifest.load(self._task_folder) or Manifest(str(self.original))
                manifest.contained &= self._contained
                place = (self._task_folder, self.copy, start, mounted)
                yield Copy(*place, manifest, launcher, consent, overlaid=self.overlaid)
            except OSError as error:
                raise Problem(
                    phrase("The task's copy cannot be used: {error}", error=error)
                ) from error


async def _repair(copy: Copy) -> None:
    if copy.manifest.version < VERSION:
        await upgrade(copy)
    await undo_broken_merges(copy)
