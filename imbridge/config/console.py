"""The keys of `[console]`."""

from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from imbridge.ports.settings import Id, Section

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class TokenSettings(Section):
    """`[console.tokens.NAME]`. Once loaded, `room` is "CHAT:ID"."""

    token: SecretStr = Field(description="A random text, as from `openssl rand -hex 24`")
    project: Id
    room: Id = Field(description="Where its tasks and their cards are shown")


class ConsoleSettings(Section):
    """With no such table there is no console."""

    port: int = Field(default=8787, ge=1, le=65535)
    public_url: str = ""  # where a proxy or a tunnel offers it
    tokens: dict[str, TokenSettings] = Field(default_factory=dict)

    @property
    def address(self) -> str:
        """Where devices send their tokens."""
        return f"{self.port} {self.public_url}"

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, text: str) -> str:
        url = urlsplit(text)
        secure = url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
        extras = url.path.strip("/") or url.query or url.fragment or url.username
        if text and (not (secure and url.hostname) or extras or url.port == 0):
            raise ValueError("should be an address with no path, such as https://box.example.org")
        return text
