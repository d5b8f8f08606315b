"""Start the helper in the sandbox of an `imbridge-chat` command, and give it orders."""

import asyncio
import itertools
import json
import secrets
import shutil
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from imbridge.common.paths import private_socket
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.agent_tools.server import Caller
from imbridge.runner.left_running import SCREEN_HELPER
from imbridge.runner.scripts import PYTHON

# Parsing holds up the event loop, even in a thread. So a picture follows its reply as plain bytes.
_LONGEST_REPLY = 2**18
_LARGEST_PICTURE = 18 * 10**6
_START_SECONDS = 30
_ORDER_SECONDS = 150  # longer than the helper's own limits
_END_SECONDS = 5
_MAIN = "import sys\nfrom helper.serve import main\nmain(*sys.argv[1:])\n"
_PNG = b"\x89PNG\r\n\x1a\n"


def install_helper(toolbox: Path) -> None:
    """With its libraries, which are plain Python: the sandbox may hide site-packages."""
    folder = toolbox / SCREEN_HELPER
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(Path(__file__).with_name("helper"), folder / "helper")
    for library in filter(None, map(find_spec, ("mss", "jeepney"))):
        skipped = shutil.ignore_patterns("tests", "windows")
        shutil.copytree(Path(str(library.origin)).parent, folder / library.name, ignore=skipped)
    (folder / "__main__.py").write_text(_MAIN)


class HelperLink:
    """The connection to one helper. The task's code could stand in for it, so it is not trusted."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count()
        self._one_order = asyncio.Lock()
        self._half_read: dict[str, Any] | None = None  # a reply whose picture is yet to come

    @classmethod
    async def start(cls, toolbox: Path, caller: Caller) -> "HelperLink":
        key, address = secrets.token_hex(16), toolbox / f"screen-{secrets.token_hex(4)}.sock"
        arrived: asyncio.Future[HelperLink] = asyncio.Future()

        async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, EOFError):
                said = await asyncio.wait_for(reader.readexactly(len(key) + 1), _START_SECONDS)
                if said == f"{key}\n".encode() and not arrived.done():
                    return arrived.set_result(cls(reader, writer))
            return writer.close()

        listener = private_socket(address)
        server = await asyncio.start_unix_server(greet, sock=listener, limit=_LONGEST_REPLY)
        try:
            caller.start((PYTHON, "-I", "-S", str(toolbox / SCREEN_HELPER), str(address), key))
            return await asyncio.wait_for(arrived, _START_SECONDS)
        except TimeoutError:
            raise Problem(phrase("The screen's helper did not start in the sandbox.")) from None
        finally:
            server.close()
            address.unlink(missing_ok=True)

    @property
    def alive(self) -> bool:
        return not (self._reader.at_eof() or self._writer.is_closing())

    async def order(
        self, name: str, /, *, seconds: float | None = _ORDER_SECONDS, **arguments: object
    ) -> Any:
        return (await self._exchange(name, seconds, arguments))[0]

    async def order_picture(self, name: str, /, **arguments: object) -> tuple[Any, bytes]:
        """The result, and a PNG."""
        result, picture = await self._exchange(name, _ORDER_SECONDS, arguments)
        if not picture.startswith(_PNG):
            raise Problem(phrase("The browser or the display gave no picture."))
        return result, picture

    async def _exchange(
        self, name: str, seconds: float | None, arguments: dict[str, object]
    ) -> tuple[Any, bytes]:
        async with self._one_order:
            number = next(self._numbers)
            self._writer.write(json.dumps([number, name, arguments]).encode() + b"\n")
            try:
                async with asyncio.timeout(seconds):
                    reply, picture = await self._read_reply()
                    while reply["number"] != number:  # those to cancelled orders come first
                        await asyncio.sleep(0)
                        reply, picture = await self._read_reply()
            except (OSError, EOFError, ValueError, LookupError, TypeError, RecursionError):
                self._writer.close()
                raise Problem(
                    phrase("The browser or the display has ended. The next command starts another.")
                ) from None
        return result_of(reply), picture

    async def _read_reply(self) -> tuple[dict[str, Any], bytes]:
        """Cancelling this loses nothing."""
        reply = self._half_read = self._half_read or json.loads(await self._reader.readline())
        if not (isinstance(size := reply["picture_size"], int) and size <= _LARGEST_PICTURE):
            raise ValueError(size)
        picture = await self._reader.readexactly(size)
        self._half_read = None
        return reply, picture

    async def close(self) -> None:
        """Returns once it has ended its programs."""
        with suppress(OSError, RuntimeError):
            self._writer.write_eof()
            async with asyncio.timeout(_END_SECONDS):
                while await self._reader.read(2**16):
                    pass
        self._writer.close()


def result_of(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise Problem(phrase("{reason}", reason=str(reply["error"])[:10_000]))
    return reply.get("result")
