"""sed, awk and jq, whose scripts can open files and start programs."""

import re
from collections.abc import Iterator

from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse

_BRACKETS = r"\[\^?+\]?+(?>(?:\[:[a-z]+:\]|\[(?![:.=])|[^\[\]\n])*)\]"
_DELIMITER = r"[!#%&,/:;=?@|~+_^-]"


def _regex(delimiter: str) -> str:
    return rf"(?>(?:(?!{delimiter})(?:\\.|{_BRACKETS}|[^\\\[\n]))*){delimiter}"


def _text(delimiter: str) -> str:
    return rf"(?>(?:(?!{delimiter})(?:\\.|[^\\\n]))*){delimiter}"


def _address(group: str) -> str:
    other = rf"\\(?P<{group}>{_DELIMITER}){_regex(f'(?P={group})')}"
    return rf"(?:[+~]?\d+(?:~\d+)?|\$|(?:/{_regex('/')}|{other})[IM]*+)"


_SED_COMMAND = re.compile(
    rf"""(?>{_address("a")}(?:[ ]*,[ ]*{_address("b")})?|)[ \t]*+(?>![ \t]*|)(?:
        \{{
      | [aic][ \t]*+(?>\\\n|)(?>(?:\\.|[^\\\n])+)(?:\\\Z)?
      | (?P<access>[rRwW])[ \t]*+(?P<file>[^\n]+)
      | (?:
            s(?P<s>{_DELIMITER}){_regex("(?P=s)")}{_text("(?P=s)")}[gpiImM\d]*+
          | y(?P<y>{_DELIMITER}){_text("(?P=y)")}{_text("(?P=y)")}
          | [btT:][ ]*+\w*+(?=[;\n]|[ ]*\}}(?:[;\n]|\Z)|\Z)
          | [qQl][ ]*\d*
          | [pPdDnNgGhHxzF=}}]
        )[ \t]*+(?=[;\n}}]|\Z)
    )""".replace("#", r"\#"),
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_SED_GAP = re.compile(r"(?:[ \t\n;]|#[^\n]*)*")

_AWK_ESCAPES = re.compile(
    r"system\s*+\(|getline|ENVIRON|ARG[VC]|SYMTAB|PROCINFO|extension|\\\n"
    r"|@\s*+(load|include|namespace|[\w:]++\s*+\()"  # gawk's directives and indirect calls
)
_AWK_PRINT = re.compile(r'print(?=((?>(?:"(?>(?:\\.|[^"\\\n])*)"|[^";}/>|#])*))(.?))', re.DOTALL)
_JQ_ESCAPES = re.compile(
    r'(?<![\w.])((env|ENV|modulemeta|get_search_list)\b|(import|include)\s*+["#@])'
)
_JQ_STRING = re.compile(r'"(?>(?:\\.|[^"\\])*)("|\Z)', re.DOTALL)
_LONGEST_PROGRAM = 5000


def sed(call: Invocation) -> None:
    parsed = parse("sed", call.args)
    suffixes = parsed.values("-i --in-place")
    script = "\n".join(parsed.values("-e --expression") or [parsed.take()])
    if suffixes and not script and parsed.operands and not call.exists(parsed.operands[0]):
        # BSD's `-i ''`. To GNU sed the script is one more file, so it is checked as both.
        script = parsed.operands[0]
    for recorder, file in _sed_files(script):
        (call.read if recorder in "rR" else call.write)(file)
    for file in parsed.operands:
        if not suffixes:
            call.read(file)
        for suffix in dict.fromkeys(["", *suffixes] if suffixes else []):
            if re.search(r"[/*]", suffix):
                raise Unclear(suffix)
            call.write(file + suffix)


def _sed_files(script: str) -> Iterator[tuple[str, str]]:
    at = 0
    while (gap := _SED_GAP.match(script, at)) and gap.end() < len(script):
        if not (command := _SED_COMMAND.match(script, gap.end())):
            raise Unclear(script[gap.end() :])
        if command["access"]:
            yield command["access"], command["file"]
        at = command.end()


def awk(call: Invocation) -> None:
    parsed = parse("awk", call.args)
    program = parsed.take()
    if len(program) > _LONGEST_PROGRAM or _AWK_ESCAPES.search(program):
        raise Unclear(program)
    for statement in _AWK_PRINT.finditer(program):
        # Past a slash or a comment there is no telling where the statement ends.
        ended = statement[2] in ("", ";", "}")
        if not ended and re.search(r"[>|]", program[statement.end(1) :]):
            raise Unclear(program)
    for file in parsed.operands:
        call.read(file)


def jq(call: Invocation) -> None:
    parsed = parse("jq", call.args)
    program = parsed.take() if parsed.operands else "."
    # With a comment or an interpolation in it, there is no telling where a string ends.
    code = program if "#" in program or "\\(" in program else _JQ_STRING.sub('""', program)
    if len(program) > _LONGEST_PROGRAM or _JQ_ESCAPES.search(code):
        raise Unclear(program)
    for file in parsed.operands:
        call.read(file)
