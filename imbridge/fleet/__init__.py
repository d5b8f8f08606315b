"""One bridge, and runners on other machines. Imported only with `[fleet]`, or on a runner."""

import sys
from importlib import import_module
from importlib.util import find_spec

from imbridge.common.errors import misconfigured
from imbridge.common.extras import install_command


def require_extra() -> None:
    if not all(map(find_spec, ("nats", "nkeys", "nacl", "msgpack", "cryptography"))):
        raise misconfigured(f"Runners need an extra: {install_command('fleet')}")


def import_nats(*, websocket: bool) -> None:
    """It loads aiohttp if it can, a fifth of a runner's memory, and needs it only for WebSocket."""
    if websocket or "aiohttp" in sys.modules:
        return
    sys.modules["aiohttp"] = None  # type: ignore[assignment]  # importing it then fails
    try:
        import_module("nats")
    finally:
        del sys.modules["aiohttp"]
