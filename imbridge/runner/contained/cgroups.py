"""A ceiling that the kernel keeps, for what is too quick for the watchdog.

This needs cgroup v2, and a group that is the bridge's own, as its systemd service has.
"""

import functools
import os
from contextlib import suppress
from pathlib import Path

from imbridge.runner.scripts.watchdog import ResourceLimits, process_ceiling

_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = {"memory", "pids"}
_BRIDGE = "bridge"  # a group that has groups below it may hold no process itself
_JOIN = ("/bin/sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"')


@functools.cache
def delegated() -> Path | None:
    """The group below which tasks get theirs. The first call moves the bridge out of it."""
    with suppress(OSError):
        return take_over(_ROOT, Path("/proc/self/cgroup").read_text())
    return None


def take_over(root: Path, membership: str) -> Path | None:
    if not membership.startswith("0::/"):
        return None
    group = root / membership.removeprefix("0::/").strip()
    if not _CONTROLLERS.issubset((group / "cgroup.controllers").read_text().split()):
        return None
    members = (group / "cgroup.procs").read_text().split()
    if members != [str(os.getpid())] or not os.access(group / "cgroup.subtree_control", os.W_OK):
        return None  # such as a terminal's, which is not the bridge's to rearrange
    (group / _BRIDGE).mkdir(exist_ok=True)
    (group / _BRIDGE / "cgroup.procs").write_text(members[0])
    (group / "cgroup.subtree_control").write_text("+memory +pids")
    return group


def create(group: Path, limits: ResourceLimits) -> tuple[str, ...]:
    """Returns the words that put a command into it. The watchdog acts first, and can say why."""
    group.mkdir(exist_ok=True)
    (group / "memory.max").write_text(str(limits["memory"] * 5 // 4))
    (group / "pids.max").write_text(str(process_ceiling(limits)))
    if (swap := group / "memory.swap.max").exists():
        swap.write_text("0")
    return (*_JOIN, str(group))


def remove(group: Path) -> None:
    with suppress(OSError):
        group.rmdir()
