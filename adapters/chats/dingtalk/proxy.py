"""The proxy that the environment names for an address."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would send `wss:` around HTTPS_PROXY, and would read `~/.netrc`."""
    address = urlsplit(url)
    proxy = getproxies().get(address.scheme.replace("ws", "http"))
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
