"""A turn's time limits. Time spent waiting for people does not count."""

from collections.abc import Iterator
from contextlib import contextmanager

from imbridge.config.model import Limits
from imbridge.ports.phrase import Phrase, phrase
from imbridge.util.clock import monotonic


class TurnTimer:
    """Measures a turn against its time limits."""

    def __init__(self, limits: Limits) -> None:
        self.waits = 0
        self.calls_running = 0  # a long build is not a silent agent
        self._limits = limits
        self._began = monotonic()
        self._waiting_since = 0.0
        self._last_sign = 0.0
        self._listening = False  # only an agent that has a prompt can be silent
        self._has_progressed = False

    @property
    def seconds(self) -> float:
        return (self._waiting_since if self.waits else monotonic()) - self._began

    def prompted(self) -> None:
        self._last_sign, self._listening = self.seconds, True

    def answered(self) -> None:
        self._listening = False

    def sign_of_life(self) -> None:
        self._last_sign, self._has_progressed = self.seconds, True

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self.waits:
            self._waiting_since = monotonic()
        self.waits += 1
        try:
            yield
        finally:
            self.waits -= 1
            if not self.waits:
                self._began += monotonic() - self._waiting_since
            self.sign_of_life()

    def seconds_left(self) -> float:
        """Whatever happens, no limit can be reached sooner than this."""
        limits = self._limits
        quiet = min(limits.first_progress_seconds, limits.silence_seconds)
        return min(
            limits.turn_seconds - self.seconds, self._longest_silence() - self._silence(), quiet
        )

    def exceeded(self) -> Phrase | None:
        if self.seconds >= (limit := self._limits.turn_seconds):
            return phrase(
                "Stopped: the turn reached its limit of {seconds} s.", seconds=f"{limit:g}"
            )
        if self._silence() >= (limit := self._longest_silence()):
            return phrase(
                "Stopped: the agent gave no sign of life for {seconds} s.", seconds=f"{limit:g}"
            )
        return None

    def _longest_silence(self) -> float:
        limits = self._limits
        return limits.silence_seconds if self._has_progressed else limits.first_progress_seconds

    def _silence(self) -> float:
        if not self._listening or self.calls_running:
            return 0
        return self.seconds - self._last_sign
