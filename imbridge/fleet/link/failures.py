"""An exception, on its way from the end that raised it to the end that called."""

import logging
from dataclasses import dataclass

from imbridge.ports import forge
from imbridge.ports.agent import SessionGone
from imbridge.ports.phrase import Phrase, Problem, phrase

log = logging.getLogger(__name__)

_FORGE_ERRORS = {
    kind.__name__: kind
    for kind in (forge.ForgeError, forge.BadToken, forge.Forbidden, forge.NotFound, forge.NoAnswer)
}


@dataclass(frozen=True, slots=True)
class Failure:
    """Only the kinds that a port's callers tell apart keep their class."""

    kind: str
    reason: Phrase
    seconds: float = 0

    @classmethod
    def of(cls, error: Exception, machine: str) -> "Failure":
        kind = type(error).__name__
        if isinstance(error, Problem):
            return cls(kind, error.reason)
        if isinstance(error, forge.ForgeError):
            seconds = error.seconds if isinstance(error, forge.RateLimited) else 0
            return cls(kind, phrase("{reason}", reason=error), seconds)
        log.error("A call from the other end failed", exc_info=error)
        if isinstance(error, OSError) and error.strerror:
            return cls(kind, phrase("`{name}` failed: {error}", name=machine, error=error.strerror))
        return cls(
            kind, phrase("Something went wrong on `{name}`. Its log says what.", name=machine)
        )

    def as_exception(self) -> Exception:
        if self.kind == forge.RateLimited.__name__:
            return forge.RateLimited(self.seconds)
        if self.kind in _FORGE_ERRORS:
            return _FORGE_ERRORS[self.kind](str(self.reason))
        return (SessionGone if self.kind == SessionGone.__name__ else Problem)(self.reason)
