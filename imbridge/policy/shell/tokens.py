"""From a command's text to its words, operators and redirections."""

import codecs
import re
from dataclasses import dataclass, field
from itertools import accumulate

from imbridge.policy.limits import DEEPEST_NESTING, MOST_WORDS, TooLarge
from imbridge.ports.risk import UNRESOLVED

QUOTED = "\0"
VARIABLE = "\1"


@dataclass(slots=True)
class Word:
    """One word of a command, before expansion."""

    text: str = ""  # without its quotes; a variable stands as ${NAME}
    bare: str = ""  # `text`, with QUOTED or VARIABLE in place of each such character
    has_quotes: bool = False
    substitutions: list[list["Token"]] = field(default_factory=list)
    has_output: bool = False  # of a substitution that is understood, so that it may be printed

    @property
    def variables(self) -> list[str]:
        runs = (self.text[slice(*run.span())] for run in re.finditer(f"{VARIABLE}+", self.bare))
        return [name for run in runs for name in run[2:-1].split("}${")]

    def add(self, text: str, mask: str | None = None) -> None:
        self.text += text
        self.bare += mask * len(text) if mask else text


@dataclass(slots=True)
class Redirect:
    """A redirection, such as `> file`."""

    operator: str
    target: Word  # a heredoc's delimiter, until its body has been read


Token = Word | Redirect | str

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||\|&|[;&|()\n]")
_REDIRECT = re.compile(r"(\d*|\{\w+\})(<<<|<<-|<<|<>|<&|>>|>&|>\||[<>](?!\())|&>>?")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_NAME = re.compile(
    r"""\$(?:([A-Za-z_]\w*|[?\d@*#$!-])|\{(\w+)(:?[-?][^{}$`"'\\<>]*)?\})""", re.ASCII
)
_EXTENDS_NAME = re.compile(r"[\[\\\x80-\U0010ffff]|:[\w&]")  # at least in zsh
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*)'?", re.DOTALL)
_SIMPLE_ANSI_C = re.compile(r"\$'(?:[^'\\]|\\[ntr\\])*'")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`?", re.DOTALL)
_LITERAL_DOLLAR = re.compile(r"""\$(?=[ \t\n/|),.;:]|\\[^\n]|\Z)""")
_CAT_HEREDOC = re.compile(r"\$\(cat <<'(\w+)'\n")
# Every shell finds the same end for these.
_PLAIN_SUBSTITUTION = re.compile(
    r"""\$\((\w(?>(?:[\w ./=|&>:%+,@*~-]|'[^'()\\\n]*+'|"[^"'()\\\n$`]*+")*))\)""", re.ASCII
)
# Without quotes the output is taken for a glob, so it must not be the agent's to choose.
_ONE_FACT = re.compile(
    r"\$\(((?:[\w.-]++ (?:--version|-[vV])|pwd|date|whoami|hostname|nproc|uname(?: -\w)?)"
    r"(?: 2>&1)?)\)",
    re.ASCII,
)


class Tokenizer:
    """Splits a command's text into tokens."""

    def __init__(self, source: str, doubts: list[str], depth: int = 0) -> None:
        self._source = source
        self._doubts = doubts
        self._depth = depth
        self._at = self._expansions = 0
        self._heredocs: list[Redirect] = []

    def all(self) -> list[Token]:
        if control := _CONTROL.search(self._source):
            self._doubts.append(ascii(control[0]).strip("'"))
        return self._tokens(closed_by_parenthesis=False)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._source, self._at):
            self._at = match.end()
        return match

    def _next_is(self, *texts: str) -> bool:
        return self._source.startswith(texts, self._at)

    def _nest(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST_NESTING:
            raise TooLarge

    def _tokens(self, *, closed_by_parenthesis: bool) -> list[Token]:
        self._nest()
        tokens: list[Token] = []
        unclosed = 0
        while self._take(_GAP) and self._at < len(self._source):
            if redirect := self._take(_REDIRECT):
                tokens.append(self._redirect(redirect))
            elif operator := self._take(_OPERATOR):
                unclosed += {"(": 1, ")": -1}.get(operator[0], 0)
                if closed_by_parenthesis and unclosed < 0:
                    break
                tokens.append(operator[0])
                if operator[0] == "\n":
                    self._read_heredocs()
            else:
                tokens.append(self._word())
        if self._heredocs:
            self._doubts.append("<<")
        self._depth -= 1
        return tokens

    def _redirect(self, match: re.Match[str]) -> Redirect:
        descriptor, operator = match[1] or "", match[2] or match[0]
        self._take(_GAP)
        redirect = Redirect(operator, self._word())
        target = redirect.target
        usual = ("", "0") if operator.startswith("<") else ("", "1", "2")
        # In zsh, >!file overwrites and <1-9> is a glob.
        zsh = target.bare.startswith("!") or (operator == "<" and re.match(r"\d*-", target.bare))
        if descriptor not in usual or zsh or not (target.text or target.has_quotes):
            self._doubts.append(match[0])
        if operator in ("<<", "<<-"):
            self._heredocs.append(redirect)
        return redirect

    def _read_heredocs(self) -> None:
        heredocs, self._heredocs = self._heredocs, []
        for heredoc in heredocs:
            delimiter = heredoc.target
            indent = r"\t*" if heredoc.operator == "<<-" else ""
            last_line = re.compile(f"^{indent}{re.escape(delimiter.text)}$\n?", re.MULTILINE)
            end = last_line.search(self._source, self._at)
            if not end or not re.fullmatch(r"[\w.-]+( [\w.-]+)*", delimiter.text):
                self._doubts.append("<<")
            body = self._source[self._at : end.start() if end else None]
            self._at = end.end() if end else len(self._source)
            heredoc.target = Word()
            if delimiter.has_quotes:
                heredoc.target.add(body, QUOTED)
                continue
            if "\\\n" in body:  # joins lines, and so can make or unmake the delimiter
                self._doubts.append("<<")
            Tokenizer(body, self._doubts, self._depth)._quoted(heredoc.target, closer="")

    def _word(self) -> Word:
        word = Word()
        while self._at < len(self._source):
            if plain := self._take(_PLAIN):
                word.add(plain[0])
            elif self._next_is("\\"):
                self._escape(word)
            elif self._next_is("'", '"', "$'"):
                word.has_quotes = True
                self._quotation(word)
            elif self._next_is("$", "`", "<(", ">("):
                if not self._output(word, _ONE_FACT):
                    self._expansion(word)
            else:
                break
        return word

    def _escape(self, word: Word) -> None:
        character = self._source[self._at + 1 : self._at + 2]
        self._at += 2
        # Bash joins lines before it looks for operators, so one inside a word may hide a "2>".
        if not character or (character == "\n" and self._next_is("<", ">")):
            self._doubts.append("\\")
        if character != "\n":
            word.has_quotes = True
            word.add(character, QUOTED)

    def _quotation(self, word: Word) -> None:
        if ansi := self._take(_ANSI_C):
            if not _SIMPLE_ANSI_C.fullmatch(ansi[0]):
                self._doubts.append("$'")
            word.add(
                re.sub(r"\\(?:[ntr\\']|x[\da-fA-F]{2}|[0-3][0-7]{2})", _decode, ansi[1]), QUOTED
            )
        elif self._next_is('"'):
            self._at += 1
            self._quoted(word, closer='"')
        else:
            end = self._source.find("'", self._at + 1)
            if end < 0:
                self._doubts.append("'")
                end = len(self._source)
            word.add(self._source[self._at + 1 : end], QUOTED)
            self._at = end + 1

    def _quoted(self, word: Word, closer: str) -> None:
        """Between double quotes, or with no closer, an unquoted heredoc."""
        while self._at < len(self._source):
            if plain := self._take(_IN_QUOTES):
                word.add(plain[0], QUOTED)
            elif closer and self._next_is(closer):
                self._at += 1
                return
            elif self._next_is("\\$", "\\`", "\\\\", "\\\n", '\\"'):
                self._escape(word)
            elif self._next_is("\\", '"', '$"', "$'"):
                word.add(self._source[self._at], QUOTED)
                self._at += 1
            elif not (self._heredoc_as_text(word) or self._output(word, _PLAIN_SUBSTITUTION)):
                self._expansion(word)
        if closer:
            self._doubts.append(closer)

    def _heredoc_as_text(self, word: Word) -> bool:
        """`"$(cat <<'EOF' … EOF)"`, which is how agents write a commit message."""
        start = _CAT_HEREDOC.match(self._source, self._at)
        if not start or self._heredocs:
            return False
        end = self._source.find(f"\n{start[1]}", start.end() - 1)
        closing = re.compile(rf"\n{start[1]}\n[ \t]*\)").match(self._source, max(end, 0))
        body = self._source[start.end() : end]
        # Older shells find the substitution's end by counting parentheses.
        depths = [0, *accumulate(1 if p == "(" else -1 for p in re.findall("[()]", body))]
        if end < 0 or not closing or min(depths) < 0 or depths[-1] or "\\\n" in f"{body}\n":
            return False
        word.add(body.rstrip("\n"), QUOTED)
        self._at = closing.end()
        return True

    def _output(self, word: Word, substitution: re.Pattern[str]) -> bool:
        if not (match := self._take(substitution)):
            return False
        self._count_expansion()
        word.substitutions.append(Tokenizer(match[1], self._doubts, self._depth).all())
        word.add(UNRESOLVED, QUOTED)
        word.has_output = True
        return True

    def _count_expansion(self) -> None:
        self._expansions += 1
        if self._expansions > MOST_WORDS:
            raise TooLarge

    def _expansion(self, word: Word) -> None:
        self._count_expansion()
        if self._take(_LITERAL_DOLLAR):
            word.add("$", QUOTED)
            return
        if variable := self._take(_NAME):
            if variable[3] or _EXTENDS_NAME.match(self._source, self._at):
                self._doubts.append(variable[0])
            word.add(f"${{{variable[1] or variable[2]}}}", VARIABLE)
            return
        if backticks := self._take(_BACKTICKS):
            self._doubts.append("$(…)")
            inner = re.sub(r"\\([`$\\])", r"\1", backticks[1])
            word.substitutions.append(Tokenizer(inner, self._doubts, self._depth).all())
        elif self._next_is("$(", "<(", ">("):
            self._doubts.append(f"{self._source[self._at]}(…)")
            self._at += 2
            word.substitutions.append(self._tokens(closed_by_parenthesis=True))
        else:
            # What follows, as in ${x:-$(y)}, is read as more of the word.
            self._doubts.append(self._source[self._at : self._at + 2])
            self._at += 1
            if self._next_is('"'):
                return
        word.add(UNRESOLVED, QUOTED)


def _decode(escape: re.Match[str]) -> str:
    return codecs.decode(escape[0], "unicode_escape")
