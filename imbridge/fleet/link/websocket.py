"""A NATS client for `wss://` that obeys `HTTPS_PROXY`, which nats-py ignores.

It touches private names of nats-py, whose minor version is therefore pinned.
"""

from urllib.request import getproxies, proxy_bypass

import aiohttp
from nats.aio.client import DEFAULT_BUFFER_SIZE, Client, Srv
from nats.aio.transport import WebSocketTransport


class WebSocketClient(Client):
    """Connects through the proxy, if there is one for that host."""

    async def _connect_to_server(self, s: Srv) -> None:
        if self._transport:  # of a try that failed
            await self._transport.wait_closed()  # type: ignore[no-untyped-call]
        proxy = None if proxy_bypass(s.uri.hostname or "") else getproxies().get("https")
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        self._transport = transport = WebSocketTransport()
        await transport._client.close()
        transport._client = aiohttp.ClientSession(proxy=proxy)
        seconds = self.options["connect_timeout"]
        await transport.connect_tls(s.uri, self.ssl_context, DEFAULT_BUFFER_SIZE, seconds)
        self._transport_encrypted = True
