"""What stands in for the owner's folders at level `contained`."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from imbridge.runner.contained.readable import SYSTEM, installation, narrow, toolchains
from imbridge.runner.sandbox.caches import Cache
from imbridge.runner.sandbox.mounts import Arrangement, Mounts, Substitute
from imbridge.runner.scripts import PYTHON


class ContainedMounts(Mounts):
    """Of the owner's caches, a task sees only installed dependencies. The rest starts empty."""

    def begin(self) -> None:
        """Enough for the git that fills the copy."""
        tmp = self._storage / "tmp"
        programs = (
            *toolchains(self._account, self._project.path, self._environ),
            *installation(Path(PYTHON), self._account),
        )
        self._bare = self.now = replace(self._bare, tmp=tmp, visible=self._shown(programs))

    @property
    def writing_since(self) -> int | None:
        """When the copy was first ready, in nanoseconds."""
        with suppress(FileNotFoundError):
            return (self._storage / "since").stat().st_mtime_ns
        return None

    def empty_caches(self) -> Iterator[Substitute]:
        for cache in super()._caches():
            empty = self._empty(cache)
            # pnpm keeps its programs beside its store.
            yield empty if cache.folder in self.now.visible else replace(empty, shown=())

    def _caches(self) -> list[Cache]:
        kept = (each.folder / name for each in super()._caches() for name in each.dependencies)
        return [Cache(folder) for folder in kept if folder.is_dir() and not folder.is_symlink()]

    async def _arrange(self, environments: Collection[str], left_out: Collection[str]) -> None:
        await asyncio.to_thread(self.begin)
        await super()._arrange(environments, left_out)
        self.now = await asyncio.to_thread(self._contained, self.now, environments)
        if self.writing_since is None:
            self._storage.mkdir(exist_ok=True)
            (self._storage / "since").touch()

    def _contained(self, mounts: Arrangement, environments: Collection[str]) -> Arrangement:
        assert mounts.copy
        folders = [each.path for each in mounts.substitutes]
        inside = (Path(mounts.copy.original, name) for name in environments)
        pythons = (installation(f / "bin/python", self._account) for f in (*inside, *folders))
        visible = self._shown((*self._bare.visible, *chain(*pythons)))
        return replace(mounts, tmp=self._bare.tmp, visible=(*visible, *folders))

    def _shown(self, programs: Collection[Path]) -> tuple[Path, ...]:
        copy = self._bare.copy
        assert copy
        outside = (
            p for p in narrow(programs, self._account) if not copy.replaces(str(p.resolve()))
        )
        return tuple(dict.fromkeys((*SYSTEM, *outside)))
