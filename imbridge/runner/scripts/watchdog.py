"""Keeps the processes of a command sandbox within their limits. Part of `command_server.py`."""

import os
import re
import resource
import signal
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

MB = 2**20
INTERVAL_SECONDS = 0.2
STOP_SECONDS = 1
SERVER_THREADS = 600  # two for each connection
KEPT_FREE = 200 * MB  # of the disk, for the bridge and other tasks
CLEANUP_ALLOWANCE = 10 * MB  # what a task that is past its limit may still write


class ResourceLimits(TypedDict):
    """What all the commands of a sandbox may use together."""

    memory: int  # bytes
    processes: int  # threads count too
    disk: int  # bytes
    folders: list[str]  # the writable ones
    since: int | None  # nanoseconds; files that changed later count. None: none counts yet.
    cgroup: str  # the sandbox's own, if it has one


class ProcessInfo(NamedTuple):
    """One process, as /proc describes it."""

    pid: int
    state: str
    session: int  # each command has its own
    threads: int
    resident: int  # bytes, shared ones too

    @property
    def command(self) -> str:
        return " ".join(_read(f"/proc/{self.pid}/cmdline").split("\0")).strip()[:200]

    @property
    def memory(self) -> int:
        """Its share of what no file backs. That is slow to read."""
        rows = [line.split() for line in _read(f"/proc/{self.pid}/smaps_rollup").splitlines()]
        own = [int(row[1]) for row in rows if row[0] in ("Pss_Anon:", "Pss_Shmem:")]
        return sum(own) * 1024 if own else self.resident


Choice = Callable[[list[ProcessInfo]], list[ProcessInfo]]
End = Callable[[Choice, str, str], None]  # whom, the limit's name, and what to tell them


def processes() -> list[ProcessInfo]:
    """Without the server."""
    found = []
    for pid in {*map(int, filter(str.isdigit, os.listdir("/proc")))} - {1}:  # noqa: PTH208
        if row := _read(f"/proc/{pid}/stat").rpartition(")")[2].split():
            resident = int(row[21]) * resource.getpagesize()
            found.append(ProcessInfo(pid, row[0], int(row[3]), int(row[17]), resident))
    return found


def signal_all(number: int) -> None:
    assert os.getpid() == 1  # anywhere else, this would reach all of the account's processes
    with suppress(ProcessLookupError):
        os.kill(-1, number)


def stop_all() -> bool:
    """False if one of them goes on running."""
    deadline = time.monotonic() + STOP_SECONDS
    while True:
        signal_all(signal.SIGSTOP)
        if not any(each.state in "RS" for each in processes()):
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)


def watches(limits: ResourceLimits, active: threading.Event, end: End) -> list[Callable[[], None]]:
    """Each needs a thread, because adding up files may take long."""
    _cap_processes(process_ceiling(limits))
    checks = [partial(_check_processes, limits, end)]
    if limits["cgroup"]:
        checks.append(partial(_check_cgroup, limits["cgroup"], {"0"}, end))
    if limits["since"] is not None:
        checks.append(partial(_Disk(limits, limits["since"]).check, end))
    return [partial(_repeat, check, active) for check in checks]


def process_ceiling(limits: ResourceLimits) -> int:
    """For a burst between two checks."""
    return 2 * limits["processes"] + SERVER_THREADS


def _cap_processes(most: int) -> None:
    """Linux spares root, and before 5.14 counts all of the account's processes."""
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if version >= (5, 14) and _read("/proc/self/uid_map").split()[2:] == ["1"]:
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(resource.RLIMIT_NPROC, (most, most))


def _repeat(check: Callable[[], None], active: threading.Event) -> None:
    while active.wait():
        time.sleep(INTERVAL_SECONDS)
        check()


def _check_processes(limits: ResourceLimits, end: End) -> None:
    found, most = processes(), limits["processes"]
    if sum(each.threads for each in found) > most:
        message = f"ended, because the task had more than {most} processes and threads."
        end(partial(_largest, lambda each: each.threads, most // 2), "processes", message)
    room = limits["memory"] - _used("/dev")  # which holds /dev/shm
    if sum(each.resident for each in found) > room and sum(each.memory for each in found) > room:
        message = f"ended, because the task used more than {limits['memory'] // MB} MB of memory."
        end(partial(_largest, lambda each: each.memory, room), "memory", message)
        if room < limits["memory"] // 2:
            _delete_files("/dev")


def _check_cgroup(group: str, seen: set[str], end: End) -> None:
    """The kernel has ended a process already, and has told nobody why."""
    kills = {*re.findall(r"oom_kill (\d+)", _read(f"{group}/memory.events"))}
    if kills - seen:
        seen |= kills
        end(lambda _: [], "memory", "")


def _largest(
    weight: Callable[[ProcessInfo], int], room: int, found: list[ProcessInfo]
) -> list[ProcessInfo]:
    """The processes of the largest commands, until the others fit."""
    weights, sessions = {each: weight(each) for each in found}, Counter[int]()
    for each, amount in weights.items():
        sessions[each.session] += amount
    left, chosen = sessions.total(), set()
    for session, amount in sessions.most_common():
        if left > room:
            chosen.add(session)
            left -= amount
    return sorted((p for p in found if p.session in chosen), key=weights.__getitem__, reverse=True)


class _Disk:
    """Adds up the task's files only when the free space has shrunk enough to matter."""

    def __init__(self, limits: ResourceLimits, since: int) -> None:
        self._folders, self._limit, self._since = limits["folders"], limits["disk"], since
        self._used = 0
        self._margin = self._limit // 20  # what earlier runs have left is not known yet
        self._most_free = self._free()

    def check(self, end: End) -> None:
        free = self._free()
        self._most_free = {disk: max(n, self._most_free.get(disk, 0)) for disk, n in free.items()}
        shrunk = {disk: self._most_free[disk] - n for disk, n in free.items()}
        crowded = any(
            n < KEPT_FREE and shrunk[disk] > CLEANUP_ALLOWANCE for disk, n in free.items()
        )
        if sum(shrunk.values()) <= self._margin and not crowded:
            return
        before, self._used, self._most_free = self._used, self._add_up(), free
        self._margin = max(self._limit - self._used, min(CLEANUP_ALLOWANCE, self._limit // 20))
        if self._used > max(self._limit, before):
            message = f"ended, because the task wrote more than {self._limit // MB} MB to disk."
            end(_writers, "disk", message)
        elif crowded and self._used > before + CLEANUP_ALLOWANCE:
            end(_writers, "full", "ended, because the machine's disk is nearly full.")

    def _free(self) -> dict[int, int]:
        found = filter(None, map(_space, self._folders))
        return {space.f_blocks: space.f_bavail * space.f_frsize for space in found}  # by disk

    def _add_up(self) -> int:
        files = (*_deleted_but_open(), *(info for top in self._folders for _, info in _walk(top)))
        own = (info for info in files if info.st_ctime_ns > self._since)
        return sum({(i.st_dev, i.st_ino): i.st_blocks * 512 for i in own}.values())


def _writers(found: list[ProcessInfo]) -> list[ProcessInfo]:
    """All of them, since a file does not say who wrote it. The newest is the likeliest."""
    return sorted(found, reverse=True)


def _walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    pending = [top]
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            if not os.access(folder, os.R_OK | os.X_OK):
                Path(folder).chmod(stat.S_IRWXU)
            for entry in list(os.scandir(folder)):
                with suppress(OSError):
                    yield entry.path, entry.stat(follow_symlinks=False)
                    pending += [entry.path] * entry.is_dir(follow_symlinks=False)


def _deleted_but_open() -> Iterator[os.stat_result]:
    for each in processes():
        with suppress(OSError):
            for handle in Path(f"/proc/{each.pid}/fd").iterdir():
                with suppress(OSError):
                    if not (info := handle.stat()).st_nlink:
                        yield info


def _delete_files(top: str) -> None:
    for path, info in _walk(top):
        if stat.S_ISREG(info.st_mode):
            with suppress(OSError):
                Path(path).unlink()


def _space(folder: str) -> os.statvfs_result | None:
    with suppress(OSError):
        return os.statvfs(folder)
    return None


def _used(folder: str) -> int:
    space = os.statvfs(folder)
    return (space.f_blocks - space.f_bfree) * space.f_frsize


def _read(path: str) -> str:
    """Empty if the process has gone, or hides. Any other failure must end the server."""
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        return Path(path).read_text(errors="replace")
    return ""
