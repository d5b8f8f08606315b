"""Carry out the bridge's orders, one line of JSON each, until it hangs up."""

import json
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from . import Failed, Json, Picture, network
from .browser import Browser
from .pages import photograph
from .processes import Child


class Orders:
    """All that the bridge can ask for. The gate has already allowed it."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self.server: Child | None = None  # of the display
        self.by_name: dict[str, Callable[..., object]] = {
            "await_port": network.await_port,
            "await_admission": network.await_admission,
            "photograph": self._photograph,
            "start_display": self._start_display,
        }

    def _photograph(self, browser: str, url: str, desktop: bool, full: bool) -> Picture:
        with closing(Browser(browser, self._folder, os.environ, "--headless")) as running:
            return photograph(running, url, desktop=desktop, full=full)

    def _start_display(self, programs: dict[str, str]) -> None:
        from .display import Display  # which needs the `desktop` extra

        display = Display(programs, self._folder, self._cleanup)
        self.server = display.server
        orders = (display.look, display.describe, display.perform, display.find)
        self.by_name |= {each.__name__: each for each in (*orders, display.start, display.open)}


def answer(work: Callable[[], object]) -> Json:
    try:
        return {"result": work()}
    except Failed as failure:
        return {"error": str(failure)}
    except Exception as error:  # nobody reads this program's standard error
        return {"error": f"{type(error).__name__}: {error}"}


def _encoded(reply: Json) -> bytes:
    """A line of JSON, and then the picture's bytes."""
    picture = b""
    if isinstance(taken := reply.get("result"), Picture):
        reply, picture = {**reply, "result": taken.report}, taken.png
    return json.dumps({**reply, "picture_size": len(picture)}).encode() + b"\n" + picture


def main(address: str, key: str) -> None:
    os.chdir(Path(address).parent)  # the whole path may be too long for an address
    # The bridge takes the end of the connection to mean that all else has ended.
    with socket.socket(socket.AF_UNIX) as bridge, ExitStack() as cleanup:
        bridge.connect(Path(address).name)
        bridge.sendall(f"{key}\n".encode())
        folder = tempfile.TemporaryDirectory("", "screen-", "/tmp", ignore_cleanup_errors=True)
        orders = Orders(Path(cleanup.enter_context(folder)), cleanup)
        for line in bridge.makefile("rb"):
            if orders.server and orders.server.has_ended:
                return
            number, name, arguments = json.loads(line)
            reply = answer(lambda: orders.by_name[name](**arguments))  # noqa: B023
            bridge.sendall(_encoded({**reply, "number": number}))
