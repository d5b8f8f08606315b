"""Find what a task's agents have left running, and the ports that it holds."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from imbridge.ports.work import LeftRunning
from imbridge.runner.scripts import PYTHON

SCREEN_HELPER = "screen-helper"  # its folder in a task's toolbox

_LISTENING = "0A"
_LONGEST_COMMAND = 200

_Found = tuple[LeftRunning, Collection[str]]  # with the inodes of its listening sockets


def agents_processes(tool_folder: Path) -> set[int]:
    tops = (top for top in _tops(tool_folder) if not _holds_commands(top))
    return {process.pid for top in tops for process in _family(top)}


def left_running(
    tool_folder: Path, agents_own: Collection[int], at_work: Collection[int] | None
) -> list[LeftRunning]:
    """A process that has lost its parent, or one that listens. An agent's helpers do neither.

    `at_work` are the commands in a command sandbox that have not returned, by their ids in there.
    """
    return [each for each, _ in _left_running(tool_folder, agents_own, at_work)]


def own_listeners(
    tool_folder: Path, agents_own: Collection[int], at_work: Collection[int] | None
) -> set[str]:
    """The inodes of the sockets on which those listen. A port's number can have several."""
    return {inode for _, held in _left_running(tool_folder, agents_own, at_work) for inode in held}


def _left_running(
    tool_folder: Path, agents_own: Collection[int], at_work: Collection[int] | None
) -> list[_Found]:
    found: list[_Found] = []
    for top in _tops(tool_folder):
        with suppress(psutil.Error, IndexError):
            # Orphans fall to the reaper, or to the first process in a sandbox.
            adopter = top.children()[0] if top.name() == "bwrap" else top
            children = sorted(adopter.children(), key=lambda p: (p.create_time(), p.pid))
            programs = children[:1]
            if _holds_commands(top):
                programs = [child for child in children if _inner_id(child) in (at_work or ())]
            for child in children:
                if child not in programs:
                    found += _described(_family(child), agents_own)
            for process in (process for program in programs for process in _family(program)):
                found += ((each, held) for each, held in _described([process], agents_own) if held)
    return found


def _holds_commands(top: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return "--as-pid-1" in top.cmdline()
    return False


def _inner_id(process: psutil.Process) -> int | None:
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        return int(status.partition(b"\nNSpid:")[2].partition(b"\n")[0].split()[-1])
    return None


def _tops(tool_folder: Path) -> Iterator[psutil.Process]:
    """Each program of a task has that task's tool folder first on its PATH."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get("PATH", "").startswith(f"{tool_folder}{os.pathsep}"):
                yield child


def _family(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def _described(family: list[psutil.Process], agents_own: Collection[int]) -> Iterator[_Found]:
    with suppress(psutil.Error, IndexError):
        words = family[0].cmdline()
        is_relay = words[0] == PYTHON and "".join(words[3:4]).endswith("/relay.py")
        if words[0] == PYTHON and "".join(words[3:4]).endswith(f"/{SCREEN_HELPER}"):
            words = ["imbridge-chat", "screen"]
        if family[0].pid not in agents_own and not is_relay:
            command = " ".join(
                (Path(words[0]).name if words[0][:1] == "/" else words[0], *words[1:])
            )
            held = dict(_listeners(family))
            command, ports = command.strip()[:_LONGEST_COMMAND], tuple(sorted({*held.values()}))
            yield LeftRunning(command, ports, _shares_network(family[0])), held


def _shares_network(process: psutil.Process) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{process.pid}/ns/net").samefile("/proc/self/ns/net")
    return True


def _listeners(processes: Iterable[psutil.Process]) -> Iterator[tuple[str, int]]:
    """Inodes and ports. psutil sees only the bridge's network, which a sandbox need not share."""
    for folder in (Path(f"/proc/{process.pid}") for process in processes):
        files = set()
        with suppress(OSError):
            for link in (folder / "fd").iterdir():
                with suppress(OSError):
                    files.add(str(link.readlink()))
        if any(file.startswith("socket:") for file in files):
            for table in ("net/tcp", "net/tcp6"):
                with suppress(OSError):
                    for row in map(str.split, (folder / table).read_text().splitlines()[1:]):
                        if row[3] == _LISTENING and f"socket:[{row[9]}]" in files:
                            yield row[9], int(row[1].rpartition(":")[2], 16)
