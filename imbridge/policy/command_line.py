"""Following a command line as the shell would, through every folder that it might be in."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from imbridge.policy import reasons
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.findings import Findings
from imbridge.policy.limits import (
    DEEPEST_NESTING,
    LONGEST_COMMAND,
    MOST_COMMANDS,
    MOST_WORDS,
    TooLarge,
)
from imbridge.policy.programs.builtins import PUBLIC_VARIABLES
from imbridge.policy.programs.dispatch import dispatch
from imbridge.policy.programs.invocation import Invocation, Pipe
from imbridge.policy.programs.wrappers import ASSIGNMENT, assign
from imbridge.policy.shell.expansion import Expander, Matched
from imbridge.policy.shell.syntax import BEFORE_WORDS, Pipeline, Script, ShellCommand, parse
from imbridge.policy.shell.tokens import VARIABLE, Redirect, Tokenizer, Word
from imbridge.ports.risk import UNRESOLVED, Risk

Folders = frozenset[str]
"""Where the shell may be, as its $PWD would say."""
Outcome = tuple[Folders, Folders]
"""After success, and after failure."""

_MOST_FOLDERS = 16
_FORK_BOMB = re.compile(r"\{\s*+([\w:.]++)\s*+\|\s*+\1\s*+&")
# Other names may mean something to the shell: to zsh, `path` is $PATH.
_LOOP_VARIABLE = re.compile(r"[a-z]{1,3}|file(name)?|folder|name|item|pattern|term|word|module")
_PLAIN_VALUE = re.compile(r"[\w./+@,:=-]+")  # the same with or without quotes
# Past these doubts, each word is still either read rightly or known to be unknown.
_PLAIN_DOUBT = re.compile(r"[$<>]\(…\)|\$(\w+|[?!$#])|&|for|while|until|do|done")


class CommandLine:
    """Finds the effects of one shell command line."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._doubts: list[str] = []
        home = findings.places.home
        # Guesses that serve to find a denial. Only a loop's variable counts as known.
        self._variables = {
            "HOME": home,
            "XDG_CONFIG_HOME": f"{home}/.config",
            "XDG_STATE_HOME": f"{home}/.local/state",
            "IMBRIDGE_HOME": f"{home}/.config/imbridge",
        }
        self._looping = ""
        self._assigned: set[str] = set()
        self._guessed = False  # at the value of a variable that the line sets
        self._expander = Expander(findings.disk, self._variables, self._doubts)
        self._posix = False
        self._depth = self._commands = self._words = self._handed_on = self._moves = 0
        self._from_home: list[str] = []

    def judge(self, source: str, cwd: str) -> None:
        try:
            self.interpret(source, cwd)
        finally:
            self._note_doubts(source, cwd)

    def _note_doubts(self, source: str, cwd: str) -> None:
        # With the whole line for its words, so that a rule is found wherever it stands.
        line = EffectRecorder(self._findings, cwd, (source,))
        if self._doubts:
            reason = reasons.unclear_syntax(self._doubts[0])
            obscure = self._guessed or not all(map(_PLAIN_DOUBT.fullmatch, self._doubts))
            line.note(Risk.UNKNOWN, reason, runs_code=True, obscure=obscure)
            if _FORK_BOMB.search(source):
                line.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        if any(effect.risk is Risk.UNKNOWN for effect in self._findings.effects):
            for path in self._from_home:  # even `echo` may be handing it to another command
                replace(line, argv=()).hand_over(path, guards=False)

    def interpret(self, source: str, cwd: str, *, posix: bool = False) -> None:
        if len(source) > LONGEST_COMMAND:
            raise TooLarge
        script = parse(Tokenizer(source, self._doubts).all(), self._doubts)
        if posix and "$'" in source:
            self._doubts.append("$'")
        outer = self._posix, self._looping
        self._posix, self._looping = posix, ""
        self._script(script, frozenset({cwd}))
        self._posix, self._looping = outer

    def launch(self, call: Invocation) -> None:
        self._count(call)
        with self._nested():
            dispatch(call)

    def _count(self, call: Invocation) -> None:
        self._commands += 1
        self._handed_on += len(call.argv)  # each wrapper has the words looked at again
        if self._commands > MOST_COMMANDS or self._handed_on > 3 * MOST_WORDS:
            raise TooLarge

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > 2 * DEEPEST_NESTING:  # a shell in a shell is a command and a script
            raise TooLarge
        try:
            yield
        finally:
            self._depth -= 1

    def _script(self, script: Script, folders: Folders) -> Folders:
        succeeded, failed = folders, Folders()
        with self._nested():
            for pipeline in script:
                start = {"&&": succeeded, "||": failed}.get(pipeline.after) or succeeded | failed
                if len(start) > _MOST_FOLDERS:
                    self._doubts.append("cd")
                    start = frozenset(sorted(start)[:_MOST_FOLDERS])
                good, bad = self._pipeline(pipeline, start)
                succeeded = good | succeeded if pipeline.after == "||" else good
                failed = bad | failed if pipeline.after == "&&" else bad
        return succeeded | failed

    def _pipeline(self, pipeline: Pipeline, folders: Folders) -> Outcome:
        succeeded = failed = Folders()
        for folder in sorted(folders):
            pipe = Pipe()
            for command in pipeline.commands:
                stdin, pipe = pipe, Pipe()
                good, bad = self._command(command, folder, stdin, pipe)
            succeeded, failed = succeeded | good, failed | bad
        # zsh runs a pipeline's last command in this shell, and bash in a copy.
        if len(pipeline.commands) > 1 or pipeline.commands[0].negated:
            succeeded = failed = succeeded | failed | folders
        return succeeded, failed

    def _command(self, command: ShellCommand, folder: str, stdin: Pipe, stdout: Pipe) -> Outcome:
        here = frozenset({folder})
        cwd = self._findings.disk.resolve(folder)
        echoes = [word.text for word in command.words[:1]] == ["echo"]
        others = (*command.header, *(redirect.target for redirect in command.redirects))
        for at, word in enumerate((*others, *command.words)):
            self._doubt_expansions(word, is_printed=echoes and at >= len(others))
            self._guessed |= not self._assigned.isdisjoint(word.variables)
            for tokens in word.substitutions:
                self._script(parse(tokens, self._doubts), here)
        call = Invocation(self._findings, cwd, shell=self, stdin=stdin, stdout=stdout)
        call = replace(call, argv=self._arguments(command.words, call))
        for redirect in command.redirects:
            self._redirect(redirect, replace(call, argv=()))
        if command.opener:
            here = self._block(command, here, call)
        if call.argv[:1] in (("cd",), ("pushd",)):
            return self._change_folder(call, folder, may_fail=bool(command.redirects))
        if call.argv and command.words[0].bare in BEFORE_WORDS and self._doubts:
            call.screen(call.args)
        elif call.argv:
            self.launch(call)
        if call.argv == ("cat",):
            stdout.text = stdin.text
        if any(redirect.target.text != "/dev/null" for redirect in command.redirects):
            stdout.files = None
        return here, here

    def _doubt_expansions(self, word: Word, *, is_printed: bool) -> None:
        """What is only printed need not be known, as long as it is no secret."""
        is_printed &= not re.search(r"[*?\[{]", word.bare)  # a glob would list an unknown folder
        for name in word.variables:
            is_public = PUBLIC_VARIABLES.fullmatch(name) and name not in self._assigned
            if name not in ("?", self._looping) and not (is_printed and is_public):
                self._doubts.append(f"${name}")
        if word.has_output and not is_printed:
            self._doubts.append("$(…)")

    def _block(self, command: ShellCommand, here: Folders, call: Invocation) -> Folders:
        """Every branch counts as taken, which is exact only while the folder stays the same."""
        before = self._moves
        if command.header:
            after = self._loop(command, here, call)
        else:
            after = self._script(command.body, here)
        if command.opener == "(":
            self._moves = before
            return here
        if self._moves > before:
            self._doubts.append("cd")
        return after | here

    def _loop(self, command: ShellCommand, here: Folders, call: Invocation) -> Folders:
        variable, *words = command.header
        values = [value for word in words for value in self._expand(word, call)]
        outer, self._looping = self._looping, variable.text
        plain = values and all(map(_PLAIN_VALUE.fullmatch, values))
        if outer or not plain or not _LOOP_VARIABLE.fullmatch(variable.bare):
            self._doubts.append("for")
        after = here
        for count, value in enumerate(values or [UNRESOLVED]):
            # A long loop asks, well before it would meet a limit and be refused.
            spent = max(max(count, self._commands) / MOST_COMMANDS, self._words / MOST_WORDS)
            too_long = count > 0 and (bool(outer) or spent > 0.5)
            self._variables[variable.text] = UNRESOLVED if too_long else value
            after |= self._script(command.body, here)
            if too_long:
                self._doubts.append("for")
                break
        # One round may change what another finds, and the order of a glob's names is unsure.
        if self._findings.disk.changed and any(isinstance(value, Matched) for value in values):
            self._doubts.append("for")
        self._looping = outer
        return after

    def _arguments(self, words: list[Word], call: Invocation) -> tuple[str, ...]:
        argv: list[str] = []
        for word in words:
            assigns = ASSIGNMENT.fullmatch(word.bare)
            if assigns and argv[:1] in ([], ["export"]):
                start = assigns.start(2)
                value = self._expander.text(Word(word.text[start:], word.bare[start:]), call.cwd)
                if ":~" in word.bare:
                    self._doubts.append(word.text)
                self._variables[assigns[1]] = value
                self._assigned.add(assigns[1])
                if argv:
                    argv.append(f"{assigns[1]}={value}")
                else:
                    assign(call, f"{assigns[1]}={value}")
                continue
            if "?" in word.variables and argv[:1] != ["echo"]:
                self._doubts.append("$?")
            argv += self._expand(word, call)
        return tuple(argv)

    def _expand(self, word: Word, call: Invocation) -> list[str]:
        expanded = self._expander.arguments(word, call.cwd, posix=self._posix)
        if word.bare.startswith(("~", VARIABLE)):
            self._from_home += expanded
        self._look_at_matches(word, expanded, call)
        self._words += len(expanded)
        if self._words > MOST_WORDS:
            raise TooLarge
        return expanded

    def _look_at_matches(self, word: Word, expanded: list[str], call: Invocation) -> None:
        """A glob lists the folders that it passes, whatever the program does with the names."""
        if re.search(r"[*?\[]", word.bare) and "/" in word.text and expanded != [word.text]:
            for folder in {posixpath.dirname(name.rstrip("/")) for name in expanded}:
                call.look(folder)

    def _redirect(self, redirect: Redirect, call: Invocation) -> None:
        operator, word = redirect.operator, redirect.target
        if operator.startswith("<"):
            call.stdin.files = None
        if operator.startswith("<<"):
            call.stdin.text = word.text
            return
        if operator == ">&" and word.text in ("1", "2", "-"):
            return
        targets = self._expander.arguments(word, call.cwd)
        unsure = "?" in word.variables or re.search(r"[*?\[{]", word.bare)
        if unsure or operator in ("<>", "<&", ">&"):
            self._doubts.append(f"{operator}{word.text}")
        for target in targets:
            if operator in ("<", "<&"):
                call.read(target)
            else:
                call.write(target, appends=operator.endswith(">>"))

    def _change_folder(self, call: Invocation, folder: str, *, may_fail: bool) -> Outcome:
        self._count(call)
        self._moves += 1
        target = call.args[-1] if call.args else self._variables["HOME"]
        plain = call.program == "cd" and len(call.args) < 2 and type(target) is str
        if not plain or target.startswith(("-", "+")):
            self._doubts.append(" ".join(call.argv))
        # The shell drops `x/..` before it follows links, unless that leads nowhere.
        logical = self._findings.disk.normalised(posixpath.join(folder, target))
        physical = call.resolve(target)
        reached = {logical} if call.resolve(logical) == physical else {logical, physical}
        for path in reached:
            call.look(path)
        routes = (logical, posixpath.join(call.cwd, target))
        certain = all(map(self._findings.disk.can_enter, routes))
        stays = may_fail or not certain or self._findings.disk.changed
        return frozenset(reached), frozenset({folder} if stays else ())
