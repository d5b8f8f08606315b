"""Becomes the command in a sandbox: `entry.py COMMAND...`.

Abstract unix sockets, such as the X server's, come with the machine's network and have no path to
hide. Landlock shuts out those made outside the sandbox, from Linux 6.12 on.
"""

import ctypes
import os
import select
import sys

LANDLOCK_CREATE_RULESET = 444
LANDLOCK_RESTRICT_SELF = 446
SCOPE_ABSTRACT_UNIX_SOCKET = 1
# SIGINT, SIGQUIT, SIGPIPE and SIGXFSZ. Importing `signal` would add half to the start-up time.
IGNORED_SO_FAR = (2, 3, 13, 25)


def bridge_is_gone() -> bool:
    """It reads standard error. Bubblewrap misses a parent that dies while it builds the sandbox."""
    errors = select.poll()
    errors.register(sys.stderr, 0)
    return bool(errors.poll(0))


def bridge_is_dying() -> bool:
    """Bubblewrap is killed when the thread that started it ends, before the pipes are closed."""
    if not (number := os.environ.pop("IMBRIDGE_PARENT_STAT", None)):
        return False
    with os.fdopen(int(number), "rb") as stat:
        try:
            return stat.read().rpartition(b")")[2].split()[0] in (b"Z", b"X")
        except ProcessLookupError:
            return True


def main(*argv: str) -> None:
    if bridge_is_dying() or bridge_is_gone():
        sys.exit(1)
    libc = ctypes.CDLL(None)
    rules = (ctypes.c_uint64 * 3)(0, 0, SCOPE_ABSTRACT_UNIX_SOCKET)  # files, network, scopes
    size = ctypes.c_size_t(ctypes.sizeof(rules))
    if (ruleset := libc.syscall(LANDLOCK_CREATE_RULESET, rules, size, 0)) >= 0:
        libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0)
    for number in IGNORED_SO_FAR:
        libc.signal(number, None)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(126)


if __name__ == "__main__":
    main(*sys.argv[1:])
