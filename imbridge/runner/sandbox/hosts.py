"""Where a sandbox with `allow_hosts` may connect: to what is listed, and what a person admits."""

import asyncio
import ipaddress
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from yarl import URL

from imbridge.ports.phrase import Problem, phrase

log = logging.getLogger(__name__)

Admit = Callable[[str], Awaitable[bool | None]]  # None: there is nobody to ask

# A name that ends in a number is an address in disguise, such as 0x7f.1.
_NAME = re.compile(r"([\w*-]+\.)*(?!(\d+|0x[\da-f]*)$)[\w*-]+", re.ASCII)
_LONGEST_NAME = 253
_LOWEST_RELAYED_PORT = 1024  # nothing in the sandbox may listen below it
_MOST_QUESTIONS = 8
_QUIET_SECONDS = 60  # after a no, so that a program's retries raise no further cards


@dataclass(frozen=True, slots=True)
class Destination:
    """A host, and perhaps a port, that a sandbox connects to."""

    host: str  # lower-case ASCII; in a listed one, `*` stands for anything
    port: int | None  # None: any

    @classmethod
    def parse(cls, text: str) -> "Destination":
        """From HOST, HOST:PORT or a URL, which means its port alone. Raises `ValueError`."""
        url = URL(text if "://" in text else f"//{text}")
        host = (url.raw_host or "").lower().removesuffix(".")
        is_range = not url.scheme and url.path.strip("/").isdigit()
        if is_range or len(host) > _LONGEST_NAME or not (_address(host) or _NAME.fullmatch(host)):
            raise ValueError("not a host")
        return cls(host, url.port)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    def covers(self, other: "Destination") -> bool:
        if self.port not in (None, other.port):
            return False
        if is_loopback(other.host):
            return is_loopback(self.host) and _plain(self.host) == _plain(other.host)
        return self.host == other.host or (
            not is_local(other.host) and fnmatchcase(other.host, self.host)
        )


def is_loopback(host: str) -> bool:
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"


def is_local(host: str) -> bool:
    """This machine or its link, where services take a caller's word: a cloud's metadata, say."""
    address = _address(host)
    return is_loopback(host) or bool(address and address.is_link_local)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _plain(loopback: str) -> str:
    return "localhost" if loopback in ("127.0.0.1", "::1") else loopback


def listed(entries: Iterable[str]) -> list[Destination]:
    """Raises `Problem` for an entry that could never be reached."""
    destinations = []
    for entry in entries:
        try:
            destination = Destination.parse(entry.strip())
        except ValueError:
            raise Problem(
                phrase(
                    "`allow_hosts` cannot admit `{entry}`. Write a host as `example.org`, "
                    "`*.example.org` or `example.org:8443`.",
                    entry=entry,
                )
            ) from None
        destinations.append(_reachable(destination))
    return destinations


def _reachable(destination: Destination) -> Destination:
    if is_loopback(destination.host) and (destination.port or 0) < _LOWEST_RELAYED_PORT:
        raise Problem(
            phrase(
                "`allow_hosts` cannot admit `{entry}`. A server on this machine needs a port "
                "from 1024 up, as in `localhost:5432`.",
                entry=destination,
            )
        )
    return destination


class Hosts:
    """Decides which destinations one sandbox may reach."""

    def __init__(self, entries: Iterable[str], admit: Admit | None) -> None:
        self._listed = dict.fromkeys(listed(entries))
        self._admit = admit
        self._admitted: set[str] = set()
        self._barred: set[Destination] = set()
        self._quiet_until: dict[str, float] = {}
        self._questions: dict[str, asyncio.Task[None]] = {}

    def add_models(self, urls: Iterable[str]) -> None:
        for url in urls:
            with suppress(ValueError):  # an agent's settings may hold a template that it never uses
                self._listed[_reachable(Destination.parse(url))] = None

    def block_models(self, urls: Iterable[str]) -> None:
        """Nobody is asked about these, and no entry with a `*` admits them."""
        for url in urls:
            with suppress(ValueError):
                self._barred.add(Destination.parse(url))

    @property
    def on_loopback(self) -> dict[int, Destination]:
        """By port."""
        return {d.port: d for d in self._listed if d.port and is_loopback(d.host)}

    def may_be_local(self, wanted: Destination) -> bool:
        """Whoever owns a name decides where it leads, so it must be listed with its port."""
        return is_local(wanted.host) or wanted in self._listed

    def allows(self, wanted: Destination) -> bool:
        if wanted in self._barred:
            return any(d.covers(wanted) and "*" not in d.host for d in self._listed)
        return wanted.host in self._admitted or any(d.covers(wanted) for d in self._listed)

    async def admits(self, wanted: Destination) -> bool:
        """Asks about a new host. The answer counts even if the caller has given up by then."""
        host = wanted.host
        if not self.allows(wanted):
            if self._admit and wanted not in self._barred and self._worth_asking(host):
                self._questions[host] = asyncio.create_task(self._ask(self._admit, host))
            if question := self._questions.get(host):
                await asyncio.wait([question])
        return self.allows(wanted)

    async def withdraw_questions(self) -> None:
        questions = list(self._questions.values())
        self._questions.clear()
        for question in questions:
            question.cancel()
        await asyncio.gather(*questions, return_exceptions=True)

    def _worth_asking(self, host: str) -> bool:
        now = time.monotonic()
        self._quiet_until = {name: end for name, end in self._quiet_until.items() if end > now}
        return not (
            is_local(host)
            or host in self._questions
            or host in self._quiet_until
            or len(self._questions) >= _MOST_QUESTIONS
        )

    async def _ask(self, admit: Admit, host: str) -> None:
        answer: bool | None = False
        try:
            if answer := await admit(host):
                self._admitted.add(host)
        except Exception:
            log.exception("Could not ask about %s, so it stays out of reach", host)
        finally:
            if answer is not None:
                self._quiet_until[host] = time.monotonic() + _QUIET_SECONDS
            self._questions.pop(host, None)
