"""Failures that are told to the owner."""

from imbridge.ports.phrase import Problem, phrase


class Misconfigured(Problem):
    """The configuration or a credential is wrong, so starting again will not help."""


def misconfigured(text: str) -> Misconfigured:
    """For the owner's terminal and log, which are in English."""
    return Misconfigured(phrase("{reason}", reason=text))


def failure(text: str) -> Problem:
    """Likewise, for what is no fault of the configuration."""
    return Problem(phrase("{reason}", reason=text))
