"""HTTP as a chat needs it: through the owner's proxy, and with errors that hold no address."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from adapters.chats.shared.wire import compact_json
from imbridge.ports.chat import OutcomeUnknown, ReceiptLost, Refused, RetryAfter

CALL_SECONDS = 30
TRANSFER = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=60)

_NO_ANSWER = (TimeoutError, aiohttp.ClientConnectionError, aiohttp.ClientPayloadError)
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


def new_session() -> aiohttp.ClientSession:
    # aiohttp's `trust_env` would leave websockets off HTTPS_PROXY, and would send ~/.netrc logins.
    proxies = getproxies()

    async def route(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.update_proxy(_proxy_for(request.url, proxies), None, None)
        return await send(request)

    return aiohttp.ClientSession(
        middlewares=(route,),
        timeout=aiohttp.ClientTimeout(total=CALL_SECONDS, sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class Client:
    """The base of a client for a platform's API. Its session opens with the first request."""

    _session: aiohttp.ClientSession | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        self._session = self._session or new_session()
        return self._session

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def exchange(
        self,
        platform: str,
        method: str,
        url: str,
        body: Mapping[str, object] | aiohttp.FormData | None,
        headers: Mapping[str, str],
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """Send JSON or a file, and read the whole answer."""
        is_file = isinstance(body, aiohttp.FormData)
        with reaching(platform):
            is_json = isinstance(body, Mapping)
            async with self.session.request(
                method,
                url,
                data=aiohttp.JsonPayload(body, dumps=compact_json) if is_json else body,
                headers=headers,
                timeout=TRANSFER if is_file else self.session.timeout,
                allow_redirects=False,
            ) as response:
                return response, await response.read()

    async def fetch(self, store: str, url: str, limit: int) -> bytes:
        """From an address that is its own credential."""
        with reaching(store):
            async with self.session.get(url, timeout=TRANSFER) as response:
                check_status(store, response.status, response.headers)
                return await read_at_most(response, limit)


def _proxy_for(url: URL, proxies: dict[str, str]) -> URL | None:
    scheme = "https" if url.scheme in ("https", "wss") else "http"
    address = proxies.get(scheme)
    if not address or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = URL(address if "://" in address else f"http://{address}")
    if proxy.scheme not in ("http", "https"):
        raise Refused(f"{scheme.upper()}_PROXY must name an HTTP proxy, not a {proxy.scheme} one")
    return proxy


@contextmanager
def reaching(platform: str) -> Iterator[None]:
    """Raise network failures as `ChatError`. Their own text can quote a URL that holds a token."""
    try:
        yield
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        raise Refused(f"{platform}'s address is not an http(s) URL: check api_url") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        unanswered = isinstance(error, _NO_ANSWER) and not isinstance(error, _NO_CONNECTION)
        kind = ReceiptLost if unanswered else OutcomeUnknown
        raise kind(f"could not reach {platform}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {error.status}"
        case aiohttp.ClientResponseError():
            return f"it answered HTTP {error.status}"
        case aiohttp.ClientConnectorError():
            return str(error)  # names the host and port alone
        case aiohttp.ClientConnectionError() | ConnectionError():
            return "the connection was cut"
        case _:
            return type(error).__name__


def check_status(platform: str, status: int, headers: Mapping[str, str]) -> None:
    """Raise what an HTTP status alone says."""
    if status == 429:
        raise RetryAfter(retry_seconds(headers))
    if status >= 400:
        kind = OutcomeUnknown if status >= 500 or status == 408 else Refused
        raise kind(f"{platform} answered HTTP {status}")


def retry_seconds(headers: Mapping[str, str]) -> float:
    wait = headers.get("Retry-After", "")
    return float(wait) if wait.isdecimal() else 1


async def read_at_most(response: aiohttp.ClientResponse, limit: int) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        content += chunk
        check_size(len(content), limit)
    return bytes(content)


def check_size(size: int | None, limit: int) -> None:
    if size is not None and size > limit:
        raise Refused(f"the file is larger than {limit:,} bytes")
