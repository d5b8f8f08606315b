"""The only way out of a sandbox with `allow_hosts`: a proxy in the bridge, on a unix socket.

Inside, `scripts/relay.py` relays loopback ports to that socket: one for the proxy, and one for each
listed server on this machine. The rest of the sandbox's loopback is its own.
"""

import asyncio
import itertools
import logging
import os
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import h11

from imbridge.common.paths import private_socket
from imbridge.ports.process import Command
from imbridge.runner.sandbox.hosts import Destination, Hosts
from imbridge.runner.sandbox.proxying import ProxyError, Route, serve_proxy, splice
from imbridge.runner.sandbox.routes import LeadsHere, Streams, Upstream, connect_directly
from imbridge.runner.scripts import script
from imbridge.runner.variables import PROXY_VARIABLES

log = logging.getLogger(__name__)

_PROXY_PORT = 28128  # unusual, to leave the usual ones to the project's own servers
_MOST_CONNECTIONS = 256
_CONNECT_SECONDS = 30
_REMEMBERED = 32
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError, h11.ProtocolError)


@dataclass(frozen=True, slots=True)
class Relay:
    """What a sandbox needs to reach the proxy."""

    socket: Path
    ports: tuple[int, ...]
    variables: Mapping[str, str]


class Egress:
    """`folder` is the task's alone, and read-only in the sandbox."""

    def __init__(self, hosts: Hosts, folder: Path) -> None:
        self.hosts = hosts
        self._socket = folder / f"egress-{os.urandom(4).hex()}.sock"
        self._owners_proxies: dict[str, str] = {}
        self._held_back: deque[Destination] = deque(maxlen=_REMEMBERED)
        self._server: asyncio.Server | None = None
        self._opening = asyncio.Lock()
        self._connections: set[asyncio.Task[None]] = set()

    @property
    def held_back(self) -> list[Destination]:
        """What was lately refused or still waits for an answer, newest first."""
        return list(self._held_back)

    async def route(self, command: Command, model_urls: Iterable[str], scripts: Path) -> Command:
        """The command as it has to run in a sandbox that has no network."""
        self.hosts.add_models(model_urls)
        relay = await self.open(command.env)
        ports = ",".join(map(str, relay.ports))
        argv = script("relay", str(relay.socket), ports, *command.argv, folder=scripts)
        return replace(command, argv=argv, env={**command.env, **relay.variables})

    async def open(self, env: Mapping[str, str]) -> Relay:
        self._owners_proxies |= {n: v for n, v in env.items() if n.upper() in PROXY_VARIABLES}
        await self._listen()
        relayed = self.hosts.on_loopback
        port = next(port for port in itertools.count(_PROXY_PORT) if port not in relayed)
        proxies = dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{port}")
        proxies["NO_PROXY"] = "localhost,127.0.0.1,::1"
        proxies |= {name.lower(): value for name, value in proxies.items()}
        # The JVM ignores those.
        java = [f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https")]
        java += ("-Daether.connector.http.useSystemProperties=true",)  # for Maven 3.9
        owners = env.get("JAVA_TOOL_OPTIONS", "")
        proxies["JAVA_TOOL_OPTIONS"] = " ".join((owners, *java)).strip()
        return Relay(self._socket, (port, *relayed), proxies)

    async def close(self) -> None:
        async with self._opening:
            if self._server:
                self._server.close()
                self._server = None
                self._socket.unlink(missing_ok=True)
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
        await self.hosts.withdraw_questions()

    async def _listen(self) -> None:
        async with self._opening:
            if self._server:
                return
            self._server = await asyncio.start_unix_server(
                self._connected, sock=private_socket(self._socket), backlog=_MOST_CONNECTIONS
            )

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._server or len(self._connections) >= _MOST_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(self._serve((reader, writer)))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, client: Streams) -> None:
        try:
            if server := self.hosts.on_loopback.get(int(await client[0].readline())):
                streams = await connect_directly(server, may_be_local=True)
                try:
                    await splice(client, streams)
                finally:
                    streams[1].close()
            else:
                await serve_proxy(client, self._reach)
        except* _BROKEN as broken:
            log.debug("A sandbox's connection broke: %r", broken.exceptions[0])

    async def _reach(self, wanted: Destination, scheme: str) -> Route:
        refusal = ProxyError(403, f"imbridge's sandbox: {wanted} is not in allow_hosts")
        self._hold_back(wanted)
        if not await self.hosts.admits(wanted):
            raise refusal
        if wanted in self._held_back:
            self._held_back.remove(wanted)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                if upstream := Upstream.choose(self._owners_proxies, scheme, wanted):
                    return Route(await upstream.connect(), upstream)
                local = self.hosts.may_be_local(wanted)
                return Route(await connect_directly(wanted, may_be_local=local), None)
        except LeadsHere:
            self._hold_back(wanted)
            raise refusal from None
        except (OSError, UnicodeError) as error:
            cause = str(error) or "it did not answer in time"
            raise ProxyError(502, f"imbridge could not reach {wanted}: {cause}") from None

    def _hold_back(self, wanted: Destination) -> None:
        if wanted in self._held_back:
            self._held_back.remove(wanted)
        self._held_back.appendleft(wanted)
