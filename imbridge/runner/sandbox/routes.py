"""How the bridge reaches a host for a sandbox: directly, or through the owner's own proxy."""

import asyncio
import base64
import socket
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass

from yarl import URL

from imbridge.runner.sandbox.hosts import Destination, is_local, is_loopback

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_SECONDS_BEFORE_NEXT_ADDRESS = 4


class LeadsHere(Exception):
    """The name stands for this machine."""


@dataclass(frozen=True, slots=True)
class Upstream:
    """The owner's proxy. Its address may hold a password, so no error quotes it."""

    url: URL

    @classmethod
    def choose(cls, env: Mapping[str, str], scheme: str, wanted: Destination) -> "Upstream | None":
        def variable(name: str) -> str:
            return env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY", "")

        address = variable(scheme) or variable("all")
        bypasses = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        if not address or is_loopback(wanted.host) or bypasses(str(wanted), {"no": variable("no")}):
            return None
        try:
            url = URL(address if "://" in address else f"http://{address}")
            if url.scheme in ("http", "https") and url.host:
                return cls(url)
        except ValueError:
            pass
        raise ConnectionError(f"{scheme.upper()}_PROXY must name an HTTP proxy")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        if self.url.user is None:
            return []
        login = f"{self.url.user}:{self.url.password or ''}".encode()
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login))]

    async def connect(self) -> Streams:
        secure = self.url.scheme == "https"
        return await asyncio.open_connection(self.url.raw_host, self.url.port, ssl=secure)


async def connect_directly(wanted: Destination, *, may_be_local: bool) -> Streams:
    """Connects to the very addresses that it checked, as a second look-up could differ."""
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(wanted.host, wanted.port, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not may_be_local and any(map(is_local, addresses)):
        raise LeadsHere
    for address in addresses[:-1]:
        try:
            async with asyncio.timeout(_SECONDS_BEFORE_NEXT_ADDRESS):
                return await asyncio.open_connection(address, wanted.port)
        except OSError:
            continue
    return await asyncio.open_connection(addresses[-1], wanted.port)
