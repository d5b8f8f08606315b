"""The short form of `make interruptions`."""

import subprocess
import sys

from tests.tools import ROOT, need_bubblewrap


def test_no_file_of_the_owners_is_lost_or_invented():
    need_bubblewrap()
    command = [sys.executable, "-m", "tests.chaos.interruptions", "--points=9"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("No file was lost or invented at 9 points.\n"), done.stderr
