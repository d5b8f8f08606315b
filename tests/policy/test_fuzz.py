"""No input makes the policy fail or hang. Nothing here is run."""

import random
from pathlib import Path

import pytest

from imbridge.policy import limits, reasons
from imbridge.ports.calls import Change, Fetch, Read, Replacement, Write

RULES = [{"command": "git push origin main"}, {"path": "docs/**"}, {"host": "*.example.invalid"}]
NOISE = [*"'\"\\$`(){}[]<>|&;#~*?!=-/.,:@ \t\n\r\0\1é\ud800", "$(", "${", "<<", "..", "--", " -"]
FILES = sorted(Path(__file__).with_name("commands").glob("*.txt"))
LINES = [line for file in FILES for line in file.read_text(encoding="utf-8").splitlines()]


def mutated(rng, text):
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(text))
        other = rng.choice(LINES)
        insert = rng.choice([rng.choice(NOISE), other[rng.randint(0, len(other)) :], ""])
        text = text[:at] + insert + text[at + rng.choice([0, 0, 1, 5, 100]) :]
    return text.replace("⏎", "\n")


def check(world, action):
    verdict = world.verdict(action, rules=RULES)
    assert reasons.UNCHECKED not in verdict.reasons, ascii(action)
    assert all(0 < len(str(reason).encode().decode()) < 250 for reason in verdict.reasons)


def test_mutated_commands_get_a_verdict(world, rounds):
    rng = random.Random(3)
    for _ in range(rounds(3000)):
        check(world, mutated(rng, rng.choice(LINES)))


def test_mutated_file_tools_get_a_verdict(world, rounds):
    rng = random.Random(4)
    paths = ["src/app.py", "outside/notes.txt", "src", ".", "", "**/*.{py,md}", "a" * 5000]
    for _ in range(rounds(300)):
        one, other = (rng.choice([p, mutated(rng, p)]) for p in rng.choices(paths, k=2))
        check(world, Read((one,), rng.choice(["files", "names", "tree"]), other))
        check(world, Write((Change(one, content=other), Change(other, delete=True))))
        check(world, Write((Change(one, replacements=(Replacement(other, one),), move_to=other),)))
        check(world, Fetch(rng.choice(["https://", "file://", ""]) + one))


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        *(("echo ", text) for text in ["\\a", "''", "$", "$a", "`", "{", "[", "1", "a ", "{a|"]),
        *(("echo ", text) for text in ["<<a ", "<<a\n", "\"$(cat <<'a'\n\"", "$'", "()", ">a"]),
        *(("cat ", text) for text in ["../", "a/", "*/", "*a", "-n ", "README.md "]),
        *(("sed '", text) for text in ["s/[", "/a/", "{", "\\"]),
        *(("python -c '", text) for text in ["~/a ", "http://", "/a"]),
        ("awk '", "print "),
        ("printf '", "%1"),
        ("find . ", "! "),
        ("git merge ", "a "),
        ("git show ", "@{"),
        ("curl -d ", "a"),
        ("frobnicate -", "a"),
        ("frobnicate ", "a:"),
        ("rg x ", "-g a "),
        ("", "cd a;"),
        ("", "nohup "),
        ("", "rg x;"),
    ],
)
@pytest.mark.timeout(60)
def test_the_longest_repetitive_command_gets_a_verdict(world, start, repeated):
    count = (limits.LONGEST_COMMAND - len(start) - 1) // len(repeated)
    for length in (count, min(count, limits.MOST_WORDS // 2 - 10)):
        check(world, start + repeated * length + "'" * start.endswith("'"))
