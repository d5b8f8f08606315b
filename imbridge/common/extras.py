"""How the owner adds an optional part of the package."""

import shlex
import sys


def install_command(extra: str) -> str:
    """It names this Python, since a plain `pip` knows nothing of what pipx has installed."""
    return f"{shlex.quote(sys.executable)} -m pip install 'imbridge[{extra}]'"
