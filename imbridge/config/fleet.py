"""The keys of `[fleet]`."""

import ipaddress
from collections.abc import Iterable
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, field_validator, model_validator

from imbridge.ports.settings import Section, Words

RUNNER_NAME = r"[a-z0-9][a-z0-9_-]{0,31}"  # labels too

_ENCRYPTED = ("tls", "wss")


class FleetSettings(Section):
    """With no such table there are no runners."""

    listen: str = "127.0.0.1:4222"
    url: str = ""  # what runners are told
    certificate: Path | None = None  # with `key`; by default the bridge makes one
    key: Path | None = None
    behind_proxy: bool = False  # which ends TLS, and forwards WebSocket to `listen`
    lease_seconds: float = Field(default=30, ge=1, le=300)
    command: Words = ("nats-server",)

    @property
    def host(self) -> str:
        return _split(f"//{self.listen}").hostname or ""

    @property
    def port(self) -> int:
        return _split(f"//{self.listen}").port or 0

    @property
    def public_url(self) -> str:
        plain = is_loopback(self.host) and not self.certificate
        return self.url or f"{'nats' if plain else 'tls'}://{self.listen}"

    @property
    def uses_websocket(self) -> bool:
        return self.public_url.startswith(("ws:", "wss:"))

    @property
    def serves_tls(self) -> bool:
        return urlsplit(self.public_url).scheme in _ENCRYPTED and not self.behind_proxy

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        address = _split(f"//{text}")
        if address.netloc != text or address.username or not (address.hostname and address.port):
            raise ValueError('should be an address and a port, such as "0.0.0.0:4222"')
        return text

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, text: str) -> str:
        if not text:
            return text
        url = _split(text)
        known = url.scheme in ("nats", "ws", *_ENCRYPTED)
        if not (known and url.hostname) or url.username or url.query or url.fragment:
            raise ValueError('should be like "tls://hub.example.org:4222", or start with wss://')
        if url.scheme not in _ENCRYPTED and not is_loopback(url.hostname):
            raise ValueError(
                "is not encrypted. Off loopback, it has to start with tls:// or wss://"
            )
        return url.geturl()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.behind_proxy and not self.url.startswith("wss:"):
            raise ValueError("with `behind_proxy`, `url` is the proxy's wss:// address")
        if not (self.serves_tls or is_loopback(self.host)):
            raise ValueError("without TLS, `listen` has to be on loopback, such as 127.0.0.1")
        if self.host in ("0.0.0.0", "::") and not self.url:
            raise ValueError('runners need an address: add url = "tls://THIS_HOST:PORT"')
        if bool(self.certificate) != bool(self.key):
            raise ValueError("set both `certificate` and `key`, or neither")
        if self.certificate and not self.serves_tls:
            raise ValueError("`certificate` would not be used, since the server has no TLS")
        if not self.command:
            raise ValueError("`command` is empty")
        return self


def is_among(runners: Iterable[str], name: str, labels: Iterable[str]) -> bool:
    """Whether a project's `runners` name this runner, or one of its labels."""
    return not {name, *labels}.isdisjoint(runners)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(text: str) -> SplitResult:
    """With no host if its port is not one."""
    try:
        url = urlsplit(text)
        return url if url.port != 0 else urlsplit("")
    except ValueError:
        return urlsplit("")
