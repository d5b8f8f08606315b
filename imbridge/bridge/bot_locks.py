"""One bridge to a bot: a platform would hand each message to either of two."""

import hashlib
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from imbridge.common.errors import misconfigured
from imbridge.config.model import Config
from imbridge.config.secrets import secrets_of
from imbridge.util.locks import exclusive


class BotLocks:
    """Keeps a second bridge on this account from using the same bot."""

    def __init__(self) -> None:
        self._held: dict[Path, ExitStack] = {}

    def claim(self, config: Config) -> None:
        """Add all the bots of this configuration, or none and raise `Misconfigured`."""
        claimed = {}
        with ExitStack() as on_failure:
            for path, name in _bots(config).items():
                if path not in self._held:
                    taken = f"Another imbridge on this account is using the same {name} bot."
                    lock = claimed[path] = on_failure.enter_context(ExitStack())
                    lock.enter_context(exclusive(path, misconfigured(taken)))
            on_failure.pop_all()
        self._held |= claimed

    def release_all_but(self, config: Config) -> None:
        for path in self._held.keys() - _bots(config).keys():
            self._held.pop(path).close()

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()


def _bots(config: Config) -> dict[Path, str]:
    """The name of each chat that has credentials, by the path of its lock."""
    bots = {}
    for name, settings in config.chats.items():
        if secrets := secrets_of(settings):
            identity = settings.adapter or name, settings.api_url, secrets
            bot = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
            bots[Path(tempfile.gettempdir(), f"imbridge-{os.getuid()}-{bot}.lock")] = name
    return bots
