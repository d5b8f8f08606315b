import io
import json
import re
import stat
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from adapters.chats.terminal import plugin
from tests.team import json_lines
from tests.tools import ROOT

CORE = str(ROOT / "tests/fakes/terminal_core.py")
HOSTILE = "a\x1b]52;c;eA==\x07b\x1b[2Jc\x9b2Jd\re\x08f\u202eg\ud800[bold]h[/x]"


class Terminal:
    def __init__(self, folder):
        self.journal = folder / "journal"
        self.argv = [sys.executable, CORE, str(self.journal)]
        self.env = {"LANG": "C.UTF-8", "TERM": "xterm", "HOME": str(folder), "TMPDIR": str(folder)}
        self.screen = io.StringIO()
        self.child = None

    def pipe(self, text=None, **options):
        data = text.encode() if isinstance(text, str) else text
        done = subprocess.run(
            self.argv, input=data, env=self.env, capture_output=True, timeout=60, **options
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def start(self):
        program, *arguments = self.argv
        self.child = pexpect.spawn(program, arguments, env=self.env, encoding="utf-8", timeout=60)
        self.child.delaybeforesend = None
        self.child.logfile_read = self.screen
        self.child.expect_exact(">")

    def type(self, keys, *, until):
        self.child.send(keys)
        self.child.expect_exact(until)

    def end(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0

    def noted(self, name):
        return [event[name] for event in json_lines(self.journal) if name in event]


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    if terminal.child:
        terminal.child.close(force=True)


def test_the_local_user_is_an_approver_by_default(terminal):
    terminal.pipe("hello")
    assert terminal.noted("by") == list(plugin.settings().approvers) == ["owner"]


def test_piped_lines_are_worked_off_in_order_as_plain_text(terminal):
    assert terminal.pipe("\ufeffone\r\n\r\n  \n两\nthree") == (
        "finished one\nfinished 两\nfinished three\n"
    )
    assert terminal.noted("loaded") == [[]]


def test_input_may_be_a_file_or_nothing(terminal, tmp_path):
    (tmp_path / "script").write_text("run a\ny\n")
    with (tmp_path / "script").open() as script:
        assert "a got approve" in terminal.pipe(stdin=script)
    assert terminal.pipe(stdin=subprocess.DEVNULL) == ""


def test_keys_and_ids_differ_between_runs(terminal):
    terminal.pipe("same\nsame")
    terminal.pipe("same")
    assert len(set(terminal.noted("key"))) == len(set(terminal.noted("id"))) == 3


@pytest.mark.parametrize(
    ("script", "results"),
    [
        ("run a,b,c\nY\nno\na", ["a got approve", "b got deny", "c got grant"]),
        ("run a,b\napprove\n拒绝", ["a got approve", "b got deny"]),
        ("run a\napprove a", ["a got approve"]),
        ("both a,b\ny\nn", ["a got approve", "b got deny"]),
        ("run a,b", ["a got nobody", "b got nobody"]),
        ("run a,b\nrun c\ny", ["a got deny", "b got deny", "c got approve"]),
        ("run a\nyes, but later", ["a got deny"]),
        ("y\nrun a", ["a got nobody"]),
        ("choose red,blue\n2", ["question got blue"]),
        ("choose 2,4\n2", ["question got 2"]),
        ("choose red,blue\nneither", ["question got neither"]),
        ("wonder\ny", ["question got y"]),
    ],
)
def test_a_piped_line_answers_a_card_or_else_denies_it(terminal, script, results):
    assert re.findall(r"\w+ got \w+", terminal.pipe(script)) == results


def test_a_line_past_the_limit_is_left_out_whole(terminal):
    output = terminal.pipe("x" * 3 * 2**20 + "\nnext\n")
    assert output == "A line of more than 1 MiB was left out.\nfinished next\n"


def test_an_upload_is_saved_in_a_private_folder(terminal, tmp_path):
    output = terminal.pipe("upload ../../$(x) 报告.txt")
    path = Path(re.search("saved to (.*)", output)[1])
    assert (path.parent.parent, path.read_bytes()) == (tmp_path, b"\x00data")
    assert re.fullmatch(r"[\w.]+报告\.txt", path.name)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_no_control_character_reaches_a_pipe(terminal):
    output = terminal.pipe(f"print {json.dumps(HOSTILE)}")
    assert output.replace("\n", "").isprintable()
    assert "a⟨U+001B⟩]52" in output


def test_no_escape_sequence_reaches_the_terminal(terminal):
    terminal.start()
    terminal.type(f"print {json.dumps(HOSTILE)}\r", until="finished print")
    terminal.end()
    screen = terminal.screen.getvalue()
    for sequence in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "d\re", "e\x08f", "\u202e"):
        assert sequence not in screen
    assert "[bold]h[/x]" in screen


def test_keys_answer_a_card(terminal):
    terminal.start()
    terminal.type("run a,b,c,d\r", until="╰")
    terminal.type("y\r", until="╰")
    terminal.type("n\r", until="╰")
    terminal.type("a\r", until="╰")
    terminal.type("approve d\r", until="finished run")
    terminal.type("choose red,blue\r", until="╰")
    terminal.type("2\r", until="finished choose")
    terminal.type("y\r", until="finished y")
    terminal.end()
    assert terminal.noted("click") == ["a:approve", "b:deny", "c:grant", "question:blue"]


def test_a_key_never_answers_a_card_that_came_after_typing_began(terminal, tmp_path):
    terminal.start()
    terminal.type(f"later {tmp_path}/go\r", until="watching")
    terminal.child.send("y")
    (tmp_path / "go").touch()
    terminal.child.expect_exact("╰")
    terminal.type("\r", until="came after you began typing")
    assert terminal.noted("click") == []
    terminal.type("y\r", until="late got approve")


def test_typing_ahead_approves_nothing(terminal):
    terminal.start()
    terminal.type("run a\ry\r", until="╰")
    terminal.end()
    assert terminal.noted("click") == []


def test_of_two_cards_a_key_answers_the_one_in_sight(terminal):
    terminal.start()
    terminal.type("both first,second\r", until="╰")
    terminal.child.expect_exact("╰")
    terminal.type("n\r", until="second got deny")
    terminal.child.expect("(?s)first.*╰")
    terminal.type("y\r", until="first got approve")


def test_ctrl_c_stops_work_and_progress_does_not_pile_up(terminal):
    terminal.start()
    terminal.type("half a thought\x03", until="Nothing is running")
    terminal.type("work\r", until="step 100")
    terminal.child.send("\x03")
    terminal.type("log\r", until="a line of the log")
    terminal.end()
    assert terminal.noted("text")[:3] == ["work", "stop", "log"]
    assert terminal.screen.getvalue().count("step") < 10


def test_ctrl_d_stops_work_and_ends(terminal):
    terminal.start()
    terminal.type("work\r", until="step 100")
    terminal.end()
    assert terminal.noted("text") == ["work", "stop"]


def test_a_card_shows_all_of_a_long_command_and_marks_the_folds(terminal):
    command = f"echo {'长 x  ' * 100}; git push --force\nreboot"
    terminal.start()
    terminal.type(f"print {json.dumps(command)}\r", until="finished print")
    screen = re.sub(r"\x1b\[[\d;]*m", "", terminal.screen.getvalue())
    body = re.search(r"│ (echo[^│]*│\r\n(?:│ ↪[^│]*│\r\n)+│ reboot)", screen)[1]
    assert re.sub(r"[│↪\s]", "", body) == re.sub(r"\s", "", command)
