"""The owner at their terminal: a throwaway account in which to run `imbridge`."""

import os
import subprocess
import sys
from pathlib import Path

from imbridge.paths import Home
from tests.tools import clean_environment

IMBRIDGE = str(Path(sys.executable).with_name("imbridge"))
NO_KEYRING = "keyring.backends.fail.Keyring"


class Owner:
    def __init__(self, folder):
        self.account = folder / "account"
        self.env = clean_environment(self.account) | {"PYTHON_KEYRING_BACKEND": NO_KEYRING}
        self.bin = Path(self.env["PATH"].split(os.pathsep)[0])
        self.env["IMBRIDGE_HOME"] = str(self.account / "imbridge")
        self.home = Home(self.account / "imbridge/config.toml", self.account / "imbridge")
        self.project = self.account / "shop"
        self.project.mkdir()

    def write(self, config):
        self.home.create()
        self.home.config_file.write_bytes(config if isinstance(config, bytes) else config.encode())
        self.home.config_file.chmod(0o600)

    def install(self, name, script):
        """Put a stand-in for a program first on PATH."""
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, *arguments, input=""):
        done = subprocess.run(
            [IMBRIDGE, *map(str, arguments)],
            env=self.env,
            cwd=self.project,
            input=input,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done
