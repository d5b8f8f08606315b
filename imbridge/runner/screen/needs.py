"""The programs and libraries that screens need, and how each is installed."""

import os
import sys
from importlib.util import find_spec

from imbridge.common.extras import install_command
from imbridge.common.own_programs import find_program
from imbridge.ports.phrase import Phrase, Problem, phrase

BROWSER = "chromium"
FOR_INPUT = ("xdotool", "xclip")
FOR_DISPLAY = ("Xvfb", *FOR_INPUT)
BUS = "dbus-daemon"
EXTRA = install_command("desktop")

_BROWSERS = (BROWSER, "chromium-browser", "google-chrome-stable", "google-chrome")
_PACKAGES = {"Xvfb": "xvfb", BUS: "dbus"}


def install(*programs: str) -> str:
    return f"sudo apt-get install {' '.join(_PACKAGES.get(name, name) for name in programs)}"


def find(name: str) -> str | None:
    names = _BROWSERS if name == BROWSER else (name,)
    return next(filter(None, map(find_program, names)), None)


def require(*names: str) -> dict[str, str]:
    """Their paths."""
    found = {name: path for name in names if (path := find(name))}
    if missing := [name for name in names if name not in found]:
        raise _missing(", ".join(missing), install(*missing))
    return found


def has_extra() -> bool:
    return all(map(find_spec, ("mss", "jeepney", "PIL")))


def require_extra() -> None:
    if not has_extra():
        raise _missing("imbridge[desktop]", EXTRA)


def why_no_real_screen() -> Phrase | None:
    is_wayland = (
        os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland"
    )
    if sys.platform != "linux" or is_wayland:
        return phrase("The real screen is not supported here. It works only on Linux with X11.")
    if not os.environ.get("DISPLAY"):
        return phrase("There is no real screen: imbridge was started without `DISPLAY`.")
    return None


def _missing(what: str, command: str) -> Problem:
    return Problem(
        phrase(
            "This machine lacks {what}. The owner can run `{command}`.", what=what, command=command
        )
    )
