"""A file tool's changes, as the diff that a card shows."""

import re
from contextlib import suppress
from pathlib import Path

from imbridge.common.plain_files import plain_content
from imbridge.policy.diffing import Hunk, hunks
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.redaction import redacted
from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.calls import Change, Replacement

_LARGEST_FILE = 2_000_000
_CONTEXT = 3
_WHOLE_FILE = "@@ the whole file @@"
_LEFT_OUT = "@@ what the file already holds is not shown @@"
_LINE_NUMBERS = re.compile(r"@@ -[\d,]+ \+[\d,]+ @@")


def describe(change: Change, recorder: EffectRecorder) -> str:
    """The card goes to a chat, so it quotes from the disk only what the agent may read unasked."""
    places = recorder.findings.places
    real = recorder.resolve(change.path)
    name, new_name = places.name(real), places.name(recorder.resolve(change.move_to or change.path))
    exists = recorder.exists(change.path)
    header = f"--- {name if exists else '/dev/null'}\n"
    header += f"+++ {'/dev/null' if change.delete else new_name}\n"
    secret = places.is_closed(real) or is_secret_file(name) or is_secret_file(change.path)
    old = _content(recorder.findings.disk.actual(real))
    if (exists or change.based_on) and (secret or name.startswith("/")):
        return header + _text(_private(change, old, secret=secret))
    if change.diff is not None and not change.delete:
        return header + change.diff.removeprefix(header)
    return header + _text(_quoting(change, None if old is None or "\ufffd" in old else old))


def _quoting(change: Change, old: str | None) -> list[Hunk]:
    new = "" if change.delete else change.content
    if old is None and new is not None:
        return [Hunk(_WHOLE_FILE, _marked("+", new))]
    new = _replaced(old, change) if new is None else new
    if old is not None and new is not None:
        return list(hunks(_lines(old), _lines(new), _CONTEXT))
    return [
        Hunk(_how_often(one), _marked("-", one.old) + _marked("+", one.new))
        for one in change.replacements
    ]


def _private(change: Change, old: str | None, *, secret: bool) -> list[Hunk]:
    """Only the lines that change. An agent's CLI fills in the others from the disk."""
    if change.delete:
        return [Hunk(_WHOLE_FILE, [])]
    if change.diff is not None:
        changed = _changed_lines(change.diff, keeps_headers=not secret)
    elif change.content is None:
        changed = [
            Hunk(_how_often(one), hunk.lines)
            for one in change.replacements
            for hunk in _without_context(one.old, one.new)
        ]
    elif old is None:
        return [Hunk("@@ the whole file, which cannot be compared and so is not shown @@", [])]
    else:
        changed = _without_context(old, change.content)
    is_quoted = change.content is None or change.diff is not None
    if secret or not is_quoted:
        # The file may have changed since, as when a key is replaced while a card waits.
        former = set(change.based_on.splitlines()).difference((old or "").splitlines())
        changed = list(redacted(changed, former, names_removed=is_quoted))
    return [Hunk(_LEFT_OUT, []), *changed]


def _without_context(old: str, new: str) -> list[Hunk]:
    before, after = (_marked("", text.replace("\r\n", "\n")) for text in (old, new))
    return list(hunks(before, after, 0))


def _changed_lines(diff: str, *, keeps_headers: bool) -> list[Hunk]:
    found = [Hunk("@@", [])]
    for line in re.sub(r"\A--- .*\n\+\+\+ .*\n(?=@@)", "", diff).split("\n"):
        if numbers := _LINE_NUMBERS.match(line):
            found.append(Hunk(numbers[0], []))
        elif line.startswith("@@"):
            found.append(Hunk(line if keeps_headers else "@@", []))
        elif line.startswith(("-", "+")):
            found[-1].lines.append(line)
    return found if found[0].lines else found[1:]


def _content(path: str) -> str | None:
    if (content := plain_content(path, _LARGEST_FILE)) is not None:
        return content.decode(errors="replace")
    with suppress(OSError, ValueError):
        if not Path(path).exists():
            return ""
    return None


def _replaced(text: str | None, change: Change) -> str | None:
    for one in change.replacements:
        if text is None or (one.old not in text if one.old else text):
            return None
        if one.everywhere and text.count(one.old) * len(one.new) > _LARGEST_FILE:
            return None
        text = text.replace(one.old, one.new, -1 if one.everywhere else 1)
    return text


def _how_often(replacement: Replacement) -> str:
    return "@@ everywhere @@" if replacement.everywhere else "@@ once @@"


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return lines + ([f"{last}\n\\ No newline at end of file"] if last else [])


def _marked(sign: str, text: str) -> list[str]:
    return [sign + line for line in text.removesuffix("\n").split("\n") if text]


def _text(found: list[Hunk]) -> str:
    return "".join(f"{line}\n" for hunk in found for line in (hunk.header, *hunk.lines))
