"""The owner's commands reach a running bridge through a socket that only the owner can open.

A request is one line of JSON, and so is its reply. No request can decide a card.
"""

import json
import socket
from typing import Any, Literal

from imbridge.paths import Home, socket_address
from imbridge.ports.phrase import Problem, phrase

Order = Literal["status", "pause", "resume", "stop", "reload", "release"]

_SECONDS = 60


class NotRunning(Problem):
    def __init__(self) -> None:
        super().__init__(
            phrase("{reason}", reason="The bridge is not running. `imbridge connect` starts it.")
        )


def order(home: Home, what: Order, task: str = "") -> dict[str, Any]:
    """Raises `NotRunning`, or the bridge's refusal as `Problem`."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS)
        try:
            with socket_address(home.control_socket) as address:
                connection.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunning from None
        connection.sendall(json.dumps({"order": what, "task": task}).encode() + b"\n")
        with connection.makefile("rb") as stream:
            line = stream.readline()
    if not line:
        raise NotRunning
    reply: dict[str, Any] = json.loads(line)
    if "error" in reply:
        raise Problem(phrase("{reason}", reason=reply["error"]))
    return reply
