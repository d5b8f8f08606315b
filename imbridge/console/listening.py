"""Where the console listens, and under which names it answers."""

import errno
import socket
from contextlib import ExitStack
from dataclasses import dataclass

from yarl import URL

from imbridge.common.errors import misconfigured
from imbridge.config.console import ConsoleSettings

_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


@dataclass(slots=True)
class Site:
    """The fixed list of the console's addresses. Nothing in a request can add to it."""

    port: int
    urls: tuple[URL, ...]  # links use the first

    @classmethod
    def of(cls, settings: ConsoleSettings) -> "Site":
        local = (f"http://{host}:{settings.port}" for host in ("localhost", "127.0.0.1", "[::1]"))
        urls = (URL(each).origin() for each in (settings.public_url, *local) if each)
        return cls(settings.port, tuple(urls))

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
