"""The configuration of a running bridge."""

from dataclasses import dataclass

from imbridge.config.model import Config


@dataclass(slots=True)
class LiveConfig:
    """Read `now` at each use and keep no copy, so that a reload takes effect everywhere at once."""

    now: Config
