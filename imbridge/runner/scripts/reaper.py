"""Run a command, and leave none of its descendants behind: `reaper.py BRIDGE_PID COMMAND...`.

They are ended when the command exits, on SIGTERM or SIGHUP, and when the bridge dies. On Linux,
orphans are handed to this process, so none can slip away. Elsewhere, one that has left both the
process tree and the process group is missed.
"""

import os
import signal
import sys
import time

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 1
PATIENCE_SECONDS = 5  # a process of another user cannot be killed at all
STOPS = {signal.SIGTERM, signal.SIGHUP}
WAKES = {signal.SIGCHLD, signal.SIGALRM}
KEYBOARD = {signal.SIGINT, signal.SIGQUIT}  # a terminal sends these to the command as well


def watch_parent() -> None:
    """The signal only prompts a look: Linux also sends it when a mere thread of the parent ends."""
    if LINUX:
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(PR_SET_PDEATHSIG, int(signal.SIGALRM), 0, 0, 0)
    else:
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)


def processes() -> list[tuple[int, int, int]]:
    """The id, parent and group of each living process."""
    if not LINUX:
        with os.popen("exec /bin/ps -axo pid=,state=,ppid=,pgid=") as table:
            rows = [line.split() for line in table]
    else:
        rows = []
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            try:
                with open(f"/proc/{name}/stat", encoding="latin-1") as stat:  # noqa: PTH123
                    rows.append([name, *stat.read().rpartition(")")[2].split()[:3]])
            except OSError:
                continue
    return [(int(row[0]), int(row[2]), int(row[3])) for row in rows if len(row) == 4]


def descendants() -> set[int]:
    table, me = processes(), os.getpid()
    found = {me}
    while more := {pid for pid, parent, group in table if parent in found or group == me} - found:
        found |= more
    return found - {me}


def send(pids: set[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def reap(statuses: dict[int, int], command: int) -> bool:
    """Collect the dead, noting how the command ended. True while a child is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                statuses[command] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def supervise(command: int, parent: int) -> int:
    statuses: dict[int, int] = {}
    while reap(statuses, command) and not statuses and os.getppid() == parent:
        if signal.sigwait(STOPS | WAKES) in STOPS:
            break
    known = set() if LINUX else descendants()
    if not statuses:
        send({command}, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while reap(statuses, command) and not statuses and time.monotonic() < deadline:
            time.sleep(0.005)
    send(known, signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while reap(statuses, command) and time.monotonic() < deadline:
        send(descendants(), signal.SIGKILL)
        time.sleep(0.002)
    status = statuses.get(command, -signal.SIGKILL)
    return status if status >= 0 else 128 - status


def main(bridge: int, argv: list[str]) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS | WAKES | KEYBOARD)
    watch_parent()
    parent = os.getppid()
    if bridge not in (parent, os.getpid()):  # the latter if the bridge replaced itself with this
        return 1
    try:
        command = os.posix_spawn(
            argv[0], argv, os.environ, setsigmask=(), setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
        )
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 126
    os.closerange(0, 2)  # or the bridge would not notice the command closing them
    return supervise(command, parent)


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
