"""Wherever the policy claims to understand a line, the real program must read it alike.

The generated lines can name no program but `echo`, and no file outside a temporary folder.
"""

import random
import shlex
import shutil
import subprocess

from tests.tools import missing

# It takes echo's place, and reports each command's words, unknown commands' too.
# A newline would split the write, and a pipeline's reports would mix.
PRELUDE = r"""
exec 9>&1 >/dev/null
report() { local IFS=$'\037'; printf '%s\036' "${*//$'\n'/$'\035'}" >&9; }
echo() { report echo "$@"; }
command_not_found_handle() { report "$@"; }
"""
SPACELESS = r"""
    a b é 1 2 -n -- = a=b , . : % + @ ^ ! # ~ * ? [ab] [!a] [ ] { } {} {a,b} {,a} src/*.py *.md
    ' " '' "" 'a' "a" \\ \' \" \$ \* \# \a $ $f ${f} "$f" $'a\tb' $' `
    '$f' "\$f" "\a" "*" '{a,b}' "a'b" 'a"b'
"""
PIECES = [
    *SPACELESS.split(),
    *["'a b'", '"a  b"', "'a\nb'", "\\", "\\ ", "\\\n", '"a\\\nb"', "\t", "\u00a0", "\r"],
    *[";", "&", "|", "(", ")", "<", "\n", "echo", "fi", "done"],
]
REDIRECTS = ["2>&1", "2>/dev/null", ">&2", "<README.md", "<<<a", "&>/dev/null", "1>/dev/null"]
JOINTS = [";", " ; ", "\n", " && ", "&&\n", " | ", "|", " |& ", " # a; echo b\n", " \\\n && "]
FRAMES = [
    "({})",
    "{{ {}; }}",
    "if echo; then {}; fi",
    "for f in a 'b' *.md\ndo {}\ndone",
    "echo <<'E'\n{}\nE\necho a",
    "echo <<E; echo b\n{}\nE\necho a",
    "echo <<-E\n\t{}\n\tE\necho a",
    "echo \"$(cat <<'E'\n{}\nE\n)\"",
]


def generated_line(rng, depth=0):
    def command():
        if depth < 2 and rng.random() < 0.25:
            return rng.choice(FRAMES).format(generated_line(rng, depth + 1))
        words = [
            "".join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(rng.randint(0, 2))
        ]
        if rng.random() < 0.2:
            words.insert(rng.randint(0, len(words)), rng.choice(REDIRECTS))
        return " ".join(["echo", *words])

    return command() + "".join(rng.choice(JOINTS) + command() for _ in range(rng.randint(0, 2)))


def commands_in_bash(world, line):
    programs = world.root / "programs"
    if not programs.exists():
        programs.mkdir()
        (programs / "cat").symlink_to(shutil.which("cat"))
    done = subprocess.run(
        [shutil.which("bash"), "--norc", "-c", PRELUDE + line],
        cwd=world.workspace,
        env={"PATH": str(programs), "HOME": str(world.root / "home"), "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    records = done.stdout.decode().replace("\035", "\n").split("\036")[:-1]
    return {tuple(record.split("\037")) for record in records}


def test_bash_sees_the_same_words(world, rounds):
    for name in ("a", "b", "a b.md"):
        world.put(name)
    rng = random.Random(1)
    understood = 0
    while understood < rounds(1500):
        line = generated_line(rng)
        assessment = world.assess(line)
        ours = {effect.argv for effect in assessment.effects if effect.argv}
        # The policy knows that `$?` is a number, but not which.
        if "$?" in line or not assessment.only_reads or any(argv[0] != "echo" for argv in ours):
            continue
        understood += 1
        theirs = commands_in_bash(world, line)
        # A command is passed over after `||`, or when its input is missing.
        may_skip = "||" in line or "<" in line.replace("<<", "").replace("<README.md ", "")
        assert theirs <= ours if may_skip else theirs == ours, line


SED_SPACELESS = r"""
    s s/ / // /a/ a b e w r W i y p d g 1 $ , ! { } ; # [ ] [/] [^ [:alpha:] \ \/ \n | :
    s/a/b/ s|a|b| s/[ ]/b/ y/a/b/
"""
SED_PIECES = [*SED_SPACELESS.split(), "e x", "w x", " ", "\n", "\\\n"]


def test_a_sed_script_that_only_reads_passes_the_sandbox_of_gnu_sed(world, rounds):
    def complaint(script):
        command = ["sed", "--sandbox", "-n", "-e", script, "/dev/null"]
        return subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True).stderr

    if b"sandbox mode" not in complaint("e x"):
        missing("needs GNU sed")
    rng = random.Random(2)
    allowed = set()
    while len(allowed) < rounds(500):
        script = "".join(rng.choices(SED_PIECES, k=rng.randint(2, 8)))
        effects = world.assess(f"sed -n -e {shlex.quote(script)}").effects
        if all(effect.path is None and not effect.risk for effect in effects):
            allowed.add(script)
    assert [script for script in allowed if b"sandbox mode" in complaint(script)] == []
