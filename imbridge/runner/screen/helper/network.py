"""The sandbox's network: which ports are served, and the proxy that leads out."""

import http.client
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

from . import Failed
from .processes import poll

_LISTENING = "0A"
_START_SECONDS = 10  # a server that was started a moment ago may not listen yet


def await_port(port: int) -> list[str]:
    """The inodes of the sockets that listen there, at any address.

    None is contacted, since the gate is yet to be asked.
    """
    return poll(lambda: [*_listeners(port)], _START_SECONDS)


def _listeners(port: int) -> Iterator[str]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            for row in map(str.split, Path(table).read_text().splitlines()):
                if row[3] == _LISTENING and row[1].endswith(f":{port:04X}"):
                    yield row[9]


def proxy() -> str:
    """Without a login, which Chromium would not take."""
    address = (proxies := getproxies()).get("https") or proxies.get("http") or proxies.get("all")
    if not address:
        return ""
    url = urlsplit(address if "://" in address else f"http://{address}")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


def await_admission(host: str, port: int) -> None:
    """The sandbox's proxy may ask people about a host, and a browser would not wait that long."""
    with closing(http.client.HTTPConnection(urlsplit(proxy()).netloc)) as connection:
        connection.set_tunnel(host, port)
        try:
            connection.connect()
        except OSError as error:
            raise Failed(f"The sandbox could not reach {host}: {error}") from None
