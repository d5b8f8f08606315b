"""At level `contained`, the agent's file tools may reach only what its commands can.

They run beside the agent's login and transcripts, where no sandbox holds them to that.
"""

import os
import posixpath
from enum import IntEnum

from imbridge.policy import file_tools, reasons
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.places import SYSTEM_STORES
from imbridge.policy.scope import TMP, Containment, Scope, is_within
from imbridge.ports.calls import Action, Fetch, Read, Write
from imbridge.ports.risk import Risk

_KERNEL = ("/proc", "/sys", "/dev")


class Reach(IntEnum):
    """What contained commands can do with a path."""

    NONE = 0
    READ = 1
    WRITE = 2


class AllowList:
    """The listed folder that is nearest to a path decides."""

    def __init__(self, scope: Scope, containment: Containment, recorder: EffectRecorder) -> None:
        self._recorder = recorder
        self._places = places = recorder.findings.places
        hidden = (places.home, *([scope.mount.original] if scope.mount else []))
        readable = (*containment.readable, *scope.readable)
        self._folders = {
            TMP: Reach.WRITE,
            **dict.fromkeys(hidden, Reach.NONE),
            **dict.fromkeys(map(places.real_path, readable), Reach.READ),
            **dict.fromkeys(map(places.real_path, containment.writable), Reach.WRITE),
            places.top: Reach.WRITE,
        }

    def hold(self, action: Action) -> None:
        match action:
            case Read():
                self._read(action)
            case Write(changes):
                for change in changes:
                    for path in filter(None, (change.path, change.move_to)):
                        self._write(path)
            case Fetch(url) if url.strip().casefold().startswith("file:"):
                self._recorder.note(Risk.FORBIDDEN, reasons.reads_beyond_sandbox(url))

    def _read(self, action: Read) -> None:
        recorder = self._recorder
        roots = [
            p for given in action.paths or (".",) for p in file_tools.spellings(given, recorder)
        ]
        if glob := action.glob:
            if file_tools.may_climb(glob):
                recorder.note(Risk.FORBIDDEN, reasons.reads_beyond_sandbox(glob))
            starts = file_tools.glob_starts(glob, recorder)
            roots += [posixpath.join(root, start) for root in roots for start in starts]
        for real in (real for root in roots for real in recorder.locate(root)):
            if not self._reach(real) or (action.reach != "files" and self._hides_below(real)):
                recorder.note(Risk.FORBIDDEN, reasons.reads_beyond_sandbox(self._places.name(real)))

    def _write(self, given: str) -> None:
        recorder = self._recorder
        for path in file_tools.spellings(given, recorder):
            for real in (*recorder.locate(path), *recorder.locate(path, follows=False)):
                if self._reach(real) is not Reach.WRITE:
                    name = self._places.name(real)
                    recorder.note(Risk.FORBIDDEN, reasons.writes_beyond_sandbox(name))

    def _reach(self, real: str) -> Reach:
        if self._places.is_closed(real) or any(is_within(real, folder) for folder in _KERNEL):
            return Reach.NONE
        above = [folder for folder in self._folders if is_within(real, folder)]
        return self._folders[max(above, key=len)] if above else Reach.NONE

    def _hides_below(self, root: str) -> bool:
        if is_within(root, self._places.top):
            return False
        hidden = (*self._folders, *self._places.closed_paths, *SYSTEM_STORES, *_KERNEL)
        below = (path for path in hidden if is_within(path, root) and os.path.lexists(path))
        return not all(map(self._reach, below))
