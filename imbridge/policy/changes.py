"""A file tool's changes, as the diff that a card shows."""

import difflib
from pathlib import Path

from imbridge.policy.access import Access
from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.calls import Change

_LARGEST_FILE = 2_000_000
_MOST_COMPARED_LINES = 1500  # difflib is quadratic at best
_CONTEXT = 3


def describe(change: Change, access: Access) -> str:
    real = access.resolve(change.path)
    name = access.survey.places.name(real)
    new_name = access.survey.places.name(access.resolve(change.move_to or change.path))
    quotable = _may_quote(change.path, real, access)
    old = _content(access.survey.disk.actual(real)) if quotable else None
    exists = access.exists(change.path)
    header = f"--- {name if exists else '/dev/null'}\n"
    header += f"+++ {'/dev/null' if change.delete else new_name}\n"
    if change.delete:
        return header + ("@@ the whole file @@\n" if old is None else _hunks(old, ""))
    if change.diff is not None:
        return change.diff if change.diff.startswith(header) else header + change.diff
    if change.content is not None:
        if old is None:
            return f"{header}@@ the whole file @@\n{_marked('+', change.content)}"
        return header + _hunks(old, change.content)
    new = _replaced(old, change)
    if old is not None and new is not None:
        return header + _hunks(old, new)
    return header + "".join(
        f"@@ {'everywhere' if one.everywhere else 'once'} @@\n"
        f"{_marked('-', one.old)}{_marked('+', one.new)}"
        for one in change.replacements
    )


def _may_quote(given: str, real: str, access: Access) -> bool:
    """The card goes to a chat, so it quotes from the disk only what the agent may read unasked."""
    places = access.survey.places
    name = places.name(real)
    private = places.is_closed(real) or is_secret_file(name) or is_secret_file(given)
    return not private and (not name.startswith("/") or not access.exists(given))


def _content(path: str) -> str | None:
    file = Path(path)
    try:
        if not file.exists():
            return ""
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            return file.read_bytes().decode()
    except (OSError, ValueError):
        pass
    return None


def _replaced(text: str | None, change: Change) -> str | None:
    for one in change.replacements:
        if text is None or (one.old not in text if one.old else text):
            return None
        if one.everywhere and text.count(one.old) * len(one.new) > _LARGEST_FILE:
            return None
        text = text.replace(one.old, one.new, -1 if one.everywhere else 1)
    return text


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    ending = [f"{last}\n\\ No newline at end of file\n"] if last else []
    return [f"{line}\n" for line in lines] + ending


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.removesuffix("\n").split("\n") if text)


def _hunks(old_text: str, new_text: str) -> str:
    old, new = _lines(old_text), _lines(new_text)
    start = max(_shared(old, new) - _CONTEXT, 0)
    end = max(_shared(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    groups: list[list[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if min(len(old), len(new)) <= _MOST_COMPARED_LINES:
        matcher = difflib.SequenceMatcher(None, old, new)
        groups = [list(group) for group in matcher.get_grouped_opcodes(_CONTEXT)]
    out = []
    for group in groups:
        before = _span(start + group[0][1], start + group[-1][2])
        after = _span(start + group[0][3], start + group[-1][4])
        out.append(f"@@ -{before} +{after} @@\n")
        for tag, i, j, k, m in group:
            out += [(" " if tag == "equal" else "-") + line for line in old[i:j]]
            out += ["+" + line for line in new[k:m] if tag != "equal"]
    return "".join(out)


def _shared(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
