"""Where the console listens, and under which names it answers."""

import asyncio
import errno
import socket
from contextlib import ExitStack
from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from imbridge.common.errors import misconfigured
from imbridge.config.console import ConsoleSettings

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")
_MOST_CONNECTIONS = 256  # each takes one of the files that the whole bridge may have open
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


@dataclass(slots=True)
class Site:
    """The fixed list of the console's addresses. Nothing in a request can add to it."""

    settings: ConsoleSettings

    @property
    def urls(self) -> list[URL]:
        """Links use the first."""
        local = (f"http://{host}:{self.settings.port}" for host in _LOCAL_NAMES)
        return [URL(each).origin() for each in (self.settings.public_url, *local) if each]

    def has_host(self, host: str) -> bool:
        return any(host.lower() == url.host_port_subcomponent for url in self.urls)

    def has_origin(self, origin: str) -> bool:
        return any(origin == str(url) for url in self.urls)


def bind_loopback(port: int) -> list[socket.socket]:
    """Both addresses: `localhost` may mean either, and a page from there can read the token."""
    with ExitStack() as on_failure:
        bound = []
        for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            try:
                bound.append(socket.create_server((host, port), family=family))
            except OSError as error:
                if family == socket.AF_INET6 and error.errno in _NO_IPV6:
                    continue
                cause = "another program has it" if error.errno == errno.EADDRINUSE else error
                raise misconfigured(
                    f"The console cannot listen on port {port} of {host}: {cause}. "
                    "Choose another `port` under [console]."
                ) from error
            on_failure.enter_context(bound[-1])
        on_failure.pop_all()
    return bound


async def accept(server: web.Server, listener: socket.socket) -> asyncio.Server:
    """Serves on a duplicate of the socket, so that closing the result keeps the port."""

    def protocol() -> asyncio.BaseProtocol:
        return server() if len(server.connections) < _MOST_CONNECTIONS else _HangUp()

    return await asyncio.get_running_loop().create_server(protocol, sock=listener.dup())


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
