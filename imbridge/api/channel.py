"""One order over the control socket, whose reply may take long and have many lines."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from typing import Any

from imbridge.api.errors import Unreachable
from imbridge.common.errors import failure
from imbridge.common.paths import Home, socket_address
from imbridge.control.client import LONGEST_LINE

Reply = dict[str, Any]


async def replies(home: Home, **order: object) -> AsyncGenerator[Reply, None]:
    """Leaving early closes the socket, which ends the order. Raises `Problem`."""
    request = json.dumps(order).encode() + b"\n"
    if len(request) > LONGEST_LINE:
        raise failure("That is too large to send. Send the end of a long log.")
    try:
        with socket_address(home.control_socket) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=LONGEST_LINE)
    except PermissionError:
        raise Unreachable(f"Only the account that owns {home.state} can do that.") from None
    except OSError:
        raise Unreachable(
            f"No bridge is running with its state in {home.state}. `imbridge connect` starts it."
        ) from None
    with closing(writer):
        writer.write(request)
        while True:
            try:
                reply: Reply = json.loads(await reader.readline())
            except (OSError, ValueError):
                raise Unreachable("The bridge stopped before it had answered.") from None
            if "error" in reply:
                raise failure(reply["error"])
            yield reply


async def reply_to(home: Home, **order: object) -> Reply:
    async with aclosing(replies(home, **order)) as lines:
        return await anext(lines)
