"""Programs that run beside an agent. Each needs only the standard library, to start quickly."""

import os
import shutil
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
# Not the link in a virtual environment, which a task may have its own view of.
PYTHON = os.path.realpath(sys.executable)


def script(name: str, *arguments: str, folder: Path = FOLDER) -> tuple[str, ...]:
    return (PYTHON, "-I", "-S", str(folder / f"{name}.py"), *arguments)


def copy_to(parent: Path) -> Path:
    return Path(shutil.copytree(FOLDER, parent / "scripts", dirs_exist_ok=True))
