"""The owner's commands reach a running bridge through a socket that only the owner can open.

A request is one line of JSON, and so is its reply, which a task's events may come before.
No request can decide a card.
"""

import json
import socket
import sys
from typing import Any, Literal

from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home, socket_address
from imbridge.ports.phrase import Problem

Order = Literal[
    "status",
    "activity",
    "users",
    "pause",
    "resume",
    "stop",
    "reload",
    "release",
    "console",
    "runners",
]

LONGEST_LINE = 16 * 10**6  # bytes

_SECONDS = 60


class NotRunning(Problem):
    """No bridge answers on the control socket."""

    def __init__(self) -> None:
        super().__init__(failure("The bridge is not running. `imbridge connect` starts it.").reason)


def order(home: Home, what: Order, **details: str) -> dict[str, Any]:
    """Raises `NotRunning`, or the bridge's refusal as `Problem`."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS)
        try:
            with socket_address(home.control_socket) as address:
                connection.connect(address)
            connection.sendall(json.dumps({"order": what, **details}).encode() + b"\n")
            with connection.makefile("rb") as stream:
                line = stream.readline()
        except (FileNotFoundError, ConnectionError):
            raise NotRunning from None
        except PermissionError:
            raise failure(f"Only the account that owns {home.state} can do that.") from None
        except TimeoutError:
            raise failure(f"The bridge did not answer within {_SECONDS} s. See its log.") from None
    if not line:
        raise NotRunning
    reply: dict[str, Any] = json.loads(line)
    if "error" in reply:
        raise (misconfigured if reply.get("misconfigured") else failure)(reply["error"])
    return reply


def print_warning(reply: dict[str, Any]) -> None:
    if warning := reply.get("warning"):
        print(warning, file=sys.stderr)
