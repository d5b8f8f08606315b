"""Programs that run beside an agent. Each needs only the standard library, to start quickly."""

import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def script(name: str, *arguments: str) -> tuple[str, ...]:
    return (sys.executable, "-I", "-S", str(FOLDER / f"{name}.py"), *arguments)
