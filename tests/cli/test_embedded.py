"""`imbridge connect` with no configuration and no agent, as a newcomer first runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from tests.tools import clean_environment

IMBRIDGE = str(Path(sys.executable).with_name("imbridge"))


class Newcomer:
    def __init__(self, root):
        self.folder = root / "project"
        self.folder.mkdir()
        (self.folder / "README.md").write_text("hello from the readme\n")
        self.report = self.folder / "report.csv"
        self.report.write_text("stale")
        self.env = clean_environment(root / "home")
        self.env |= {"IMBRIDGE_HOME": str(root / "state"), "TERM": "xterm"}
        self.child = None

    def run(self, *arguments, script=""):
        done = subprocess.run(
            [IMBRIDGE, *arguments],
            input=script,
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
        return done.stdout

    def connect(self):
        self.child = pexpect.spawn(
            IMBRIDGE, ["connect"], cwd=self.folder, env=self.env, encoding="utf-8", timeout=120
        )
        self.child.expect_exact("\x1b[?2004h")  # the prompt has taken the keyboard

    def type(self, keys, *, until):
        self.child.send(keys)
        self.child.expect(until)

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0


@pytest.fixture
def newcomer(tmp_path):
    newcomer = Newcomer(tmp_path)
    yield newcomer
    if newcomer.child:
        newcomer.child.close(force=True)


def test_a_piped_read_runs_unasked_in_every_run(newcomer):
    for _ in range(2):
        output = newcomer.run("connect", script="!cat README.md\n")
        assert output.count("hello from the readme") == 1
        assert "Approve" not in output
        assert "\x1b" not in output


@pytest.mark.parametrize("rest", ["", "n\n", "!cat README.md\n"])
def test_a_card_that_is_not_approved_denies(newcomer, rest):
    output = newcomer.run("connect", script=f"!rm report.csv\n{rest}")
    assert "  | rm report.csv" in output
    assert newcomer.report.exists()
    assert ("hello from the readme" in output) == ("cat" in rest)
    assert ("Nobody was there to approve it" in output) == (rest != "n\n")
    assert ("denied it" in output) == ("Denied by" in output) == (rest == "n\n")


def test_a_piped_yes_releases_the_call_and_is_audited(newcomer):
    newcomer.run("connect", script="!rm report.csv\ny\n")
    assert not newcomer.report.exists()
    assert "is whole" in newcomer.run("audit", "verify")
    records = map(json.loads, newcomer.run("audit", "show", "--json").splitlines())
    assert [each["by"] for each in records if each["kind"] == "decision"] == [["terminal:owner"]]


def test_on_a_terminal_nothing_runs_before_the_key(newcomer):
    newcomer.connect()
    newcomer.type("!rm report.csv\r", until="A card is waiting")
    assert newcomer.report.exists()
    newcomer.type("y\r", until="(?i)approved")
    newcomer.type("!cat README.md\r", until="hello from the readme")
    assert not newcomer.report.exists()
    newcomer.leave()


def test_ctrl_c_stops_a_command_and_the_chat_goes_on(newcomer):
    newcomer.connect()
    newcomer.type("!sleep 600; rm report.csv\r", until="A card is waiting")
    newcomer.type("y\r", until="(?i)approved")
    newcomer.type("\x03", until="(?i)stopped")
    newcomer.type("!cat README.md\r", until="hello from the readme")
    newcomer.leave()
    assert newcomer.report.exists()


def test_leaving_denies_the_waiting_card(newcomer):
    newcomer.connect()
    newcomer.type("!rm report.csv\r", until="A card is waiting")
    newcomer.leave()
    assert newcomer.report.exists()
