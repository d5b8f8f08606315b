"""The program that renders pages and drives a display. It never runs in the bridge's process.

A copy of this folder runs in the sandbox without site-packages, so it imports nothing of imbridge.
"""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Picture(NamedTuple):
    """What an order to take one returns."""

    png: bytes
    report: str = ""  # for the agent


class Failed(Exception):
    """The message tells the agent what went wrong."""
