"""The address of a git remote, taken apart."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(?P<host>\[[^\]/]+\]|[^/:]+):(?!:|//)(?P<path>.+)")
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Remote:
    """A repository on another machine. It holds none of the address's credentials."""

    scheme: str
    host: str
    port: int | None  # None: the scheme's usual one
    path: str  # with no slash at either end

    @classmethod
    def parse(cls, address: str) -> "Remote | None":
        """None for a local folder, and for what git hands to a helper program."""
        if short := _SCP_LIKE.fullmatch(address):
            return cls("ssh", short["host"].strip("[]").lower(), None, short["path"].strip("/"))
        try:
            url = urlsplit(address)
            port = None if url.port == _USUAL_PORTS.get(url.scheme) else url.port
        except ValueError:
            return None
        # Programs disagree on which host an address with a backslash names.
        if not url.hostname or url.scheme == "file" or "\\" in address:
            return None
        return cls(url.scheme, url.hostname, port, unquote(url.path).strip("/"))

    @property
    def is_http(self) -> bool:
        return self.scheme in _USUAL_PORTS

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + (f":{self.port}" if self.port else "")

    def __str__(self) -> str:
        return f"{self.origin}/{self.path}".removesuffix("/")
