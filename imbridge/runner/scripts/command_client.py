"""Run a command in a task's command sandbox, as if it were this process.

An adapter may start `command_client.py SOCKET FOLDER COMMAND...`. In an agent's sandbox, copies of
this file take the places of bash and git. It starts for each command, so it imports very little.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

# What an agent's sandbox has besides.
FOLDER = "/run/imbridge"
SERVER = f"{FOLDER}/commands"
SOCKET = f"{SERVER}/socket"
VARIABLES = f"{SERVER}/variables"
MARKERS = f"{SERVER}/markers"  # the names of variables that say which agent this is
REAL_BASH = f"{FOLDER}/bash"
PYTHON = f"{FOLDER}/python"
AGENTS_TMP = "/var/tmp"  # an agent unpacks and loads programs there, so commands have another
COMMANDS_TMP = f"{FOLDER}/tmp"  # which is this

# An agent's other variables may hold its keys.
PASSED_ON = (
    *("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "CI", "LC_ALL", "PAGER", "GH_PAGER"),
    *("GIT_PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT", "GIT_OPTIONAL_LOCKS"),
    *("AGENT", "AI_AGENT"),
)
LENGTH_BYTES = 4
UNREACHABLE = 125


def request(*words: str) -> bytes:
    body = b"\0".join(map(os.fsencode, words))
    return len(body).to_bytes(LENGTH_BYTES) + body


def run(address: str, folder: str, variables: list[str], argv: list[str]) -> int:
    server = _socket.socket(_socket.AF_UNIX)
    parent, _, name = address.rpartition("/")
    os.chdir(parent)  # the whole path may be too long for an address
    server.connect(name)
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    server.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    server.sendall(request("run", folder, *variables, "", *argv))
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(number, lambda number, _: server.send(bytes([number])))
    status = server.recv(1)
    return status[0] if status else 128 + int(_signal.SIGKILL)


def is_the_agents_own(argv: list[str]) -> bool:
    """A script that starts the agent or one of its helpers. No command can have written it."""
    if argv[0].endswith("/sh"):  # on some systems a link to bash
        return True
    script = argv[1] if argv[0].endswith("/bash") and argv[1:] else ""
    is_file = script.startswith("/") and os.path.isfile(script)
    return is_file and bool(os.statvfs(script).f_flag & os.ST_RDONLY)


def make_note_folder(note: str) -> None:
    """An agent may have the shell write a note into a temporary folder that it has just made."""
    folder = note.partition("/")[0]
    if os.path.isdir(f"{AGENTS_TMP}/{folder}") and not os.path.lexists(f"{COMMANDS_TMP}/{folder}"):
        os.mkdir(f"{COMMANDS_TMP}/{folder}")


def copy_note_back(note: str) -> None:
    """An agent may learn from such a note where a `cd` has led."""
    try:
        source = os.open(f"{COMMANDS_TMP}/{note}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        os.unlink(f"{COMMANDS_TMP}/{note}")
        with open(f"{AGENTS_TMP}/{note}", "xb") as target:
            target.write(os.read(source, 4096))
    except OSError:
        return


def main() -> int:
    if sys.argv[0].endswith(".py"):
        _, address, folder, *argv = sys.argv
        return run(address, folder, [*map("=".join, os.environ.items())], argv)
    if is_the_agents_own(sys.argv):
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # which Python ignores
            _signal.signal(number, _signal.SIG_DFL)
        os.execv(REAL_BASH, sys.argv)
    with open(VARIABLES, "rb") as file:
        variables = os.fsdecode(file.read()).split("\0")
    with open(MARKERS, "rb") as file:
        names = (*PASSED_ON, *os.fsdecode(file.read()).split())
    variables += (f"{name}={os.environ[name]}" for name in names if name in os.environ)
    notes = [part.split()[0] for part in sys.argv[-1].split(f"{AGENTS_TMP}/")[1:] if part.strip()]
    for name in notes:
        make_note_folder(name)
    status = run(SOCKET, os.getcwd(), variables, sys.argv)
    if notes and notes[-1].endswith("-cwd") and "/" not in notes[-1]:
        copy_note_back(notes[-1])
    return status


if __name__ == "__main__":
    try:
        os._exit(main())
    except OSError as error:
        print(f"imbridge: the task's sandbox cannot be reached: {error.strerror}", file=sys.stderr)
        sys.exit(UNREACHABLE)
