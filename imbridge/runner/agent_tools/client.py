"""Hand this command line to the bridge, and print its reply.

A copy of this file is the `imbridge-chat` of each task. It runs without site-packages, and finds
the socket and the token from its own location because the agent's environment outlives a turn.
"""

import json
import os
import socket
import sys
from pathlib import Path

SOCKET = "chat.sock"
TOKEN = "token"
REQUEST_LIMIT = 2**20  # bytes
NO_TURN = "The turn has ended, and this works only during a turn."


def _exchange(words: list[str]) -> tuple[bool, str]:
    cwd = str(Path.cwd())
    # A socket's address is too short for a deep folder, so it is reached from within.
    os.chdir(Path(__file__).resolve().parents[1])
    try:
        token = Path(TOKEN).read_text()
    except FileNotFoundError:
        return False, NO_TURN
    request = json.dumps({"token": token, "cwd": cwd, "words": words}).encode()
    if len(request) > REQUEST_LIMIT:
        return False, "That is too long. Put it in a file, and use send-file."
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(request + b"\n")
        for line in connection.makefile("rb"):
            if not line.endswith(b"\n"):
                break
            if "start" not in (reply := json.loads(line)):
                return reply["ok"], reply["text"]
            _start(reply["start"])
    return False, "The bridge stopped before it replied."


def _start(argv: list[str]) -> None:
    """In this command's sandbox, and apart from it, since agents end what a command leaves."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        streams = [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_RDWR, 0) for each in range(3)]
        os.closerange(3, 1024)
        os.posix_spawn(argv[0], argv, os.environ, file_actions=streams)
    finally:
        os._exit(0)


def main() -> int:
    try:
        ok, text = _exchange(sys.argv[1:])
    except OSError as error:
        ok, text = False, f"Cannot reach the bridge: {error.strerror}."
    stream, line = (sys.stdout, text) if ok else (sys.stderr, f"imbridge-chat: {text}")
    stream.buffer.write(f"{line}\n".encode(errors="replace"))
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
