"""What the conformance suite needs to know about one agent: `rigs/NAME.py` defines `RIG`."""

import json
import shutil
from abc import ABC, abstractmethod
from pathlib import Path


def write_files(folder, files):
    """Text is written as it is, and anything else as JSON."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


class Rig(ABC):
    """A script is a prompt that the scripted model plays; scripts are joined with spaces."""

    adapter: str  # the entry point
    instructions_file = "AGENTS.md"  # in the repository, and meant for the model
    asks_in_parallel = True  # False: it asks about the calls of one reply one after another
    steers = False
    reports_usage = True
    tells_denial_reason = True

    def __init__(self, home, workspace):
        self.home = home
        self.workspace = workspace
        self.refusal = lambda key, body: None  # or the status and text of the model's error

    @abstractmethod
    def model(self):
        """An async context manager, inside which the scripted model is serving."""

    @abstractmethod
    def sent_to_model(self):
        """Every request that the model has had, as one text."""

    @abstractmethod
    def table(self):
        """`[agents.NAME]`, with the pinned CLI as its `command`."""

    def home_files(self):
        """The owner's files that the agent needs, relative to the throwaway HOME."""
        return {}

    @abstractmethod
    def allow_everything(self, marker):
        """Write repository and user settings that try every way round the gate.

        Whatever they can start by themselves (hooks, MCP servers) creates the file `marker`.
        """

    def forget_sessions(self, folders):
        """Delete the transcripts, wherever this agent keeps them."""
        for folder in (folders.state, folders.settings):
            shutil.rmtree(folder)
            folder.mkdir()

    def say(self, text):
        return f"SAY{{{text}}}"

    def tell(self, text):
        """The model says this in the same reply as its next call."""
        return f"TELL{{{text}}}"

    def run(self, command):
        return f"RUN{{{command}}}"

    def read(self, path):
        """With the agent's own tool, if it has one. The model then repeats what it read."""
        return self.run(f"cat {path}")

    @abstractmethod
    def write(self, path, text):
        """Create a file; `path` is absolute."""

    def edit(self, path, old, new):
        """Change a file whose only line is `old`. It may read the file first."""
        return f"{self.read(path)} {self.write(path, new)}"

    @abstractmethod
    def parallel(self, *scripts):
        """The calls of these one-call scripts, in one reply of the model."""

    @abstractmethod
    def wait(self, seconds):
        """The model pauses before its next reply."""
