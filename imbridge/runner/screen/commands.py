"""Read the command lines of `imbridge-chat screenshot`, `screen` and `real-screen`."""

import json
import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from yarl import URL

from imbridge.ports.screen import ScreenStep, Verb
from imbridge.runner.agent_tools.commands import BadRequest
from imbridge.runner.agent_tools.screen_usage import SCREENSHOT

_POINTING = ("click", "double-click", "right-click", "move")
_LONGEST_URL = 4000
_LONGEST_TEXT = 2000
_LONGEST_NAME = 200
_LONGEST_COMMAND = 8000
_MOST_KEYS = 20
_MOST_NOTCHES = 50
_NUMBER = re.compile(r"[0-9]{1,5}")
_KEY = re.compile(r"((ctrl|alt|shift|super|meta)\+)*\w{1,30}", re.ASCII | re.IGNORECASE)
# xdotool would take the name of one of its commands, such as `exec`, for that command.
_LONG_LOWER_CASE_KEYS = """
    space minus plus equal comma period slash backslash semicolon apostrophe grave bracketleft
    bracketright ctrl alt shift super meta
""".split()  # noqa: SIM905
_NAMED_KEY = re.compile(
    r"\w|F\d{1,2}|KP_\w+|XF86\w+|Return|Tab|Escape|BackSpace|Delete|Insert|Home|End|Page_Up"
    r"|Page_Down|Up|Down|Left|Right|Menu|Print"
)
_OTHER_NAMES = {
    "enter": "Return",
    "esc": "Escape",
    "backspace": "BackSpace",
    "del": "Delete",
    "pageup": "Page_Up",
    "pagedown": "Page_Down",
}


@dataclass(frozen=True, slots=True)
class Screenshot:
    """A request for a picture of a page."""

    url: URL
    desktop: bool
    full: bool
    post: bool


def screenshot(words: Sequence[str]) -> Screenshot:
    flags = {word for word in words if word.startswith("-")}
    others = [word for word in words if word not in flags]
    if len(others) != 1 or flags - {"--phone", "--desktop", "--full", "--no-post"}:
        raise BadRequest(f"It takes one URL.\n{SCREENSHOT}")
    if {"--phone", "--desktop"} <= flags:
        raise BadRequest("Take one picture for --phone, and another for --desktop.")
    return Screenshot(
        url(others[0]), "--desktop" in flags, "--full" in flags, "--no-post" not in flags
    )


def url(text: str) -> URL:
    """In a form that the gate and the browser cannot read in different ways."""
    has_scheme = re.match(r"[A-Za-z][\w+.-]*:(?!\d+([/?#]|$))", text)
    try:
        parsed = URL(text if has_scheme else f"http://{text}")
    except ValueError:
        raise BadRequest("That is not a URL.") from None
    if parsed.scheme not in ("http", "https"):
        raise BadRequest(
            "Only http: and https: pages are rendered. Serve a file first, such as with "
            "`python3 -m http.server --bind 127.0.0.1`."
        )
    is_plain = re.fullmatch(r"[a-z0-9_.:-]+", parsed.raw_host or "") and "\\" not in text
    if not is_plain or "@" in parsed.raw_authority or len(str(parsed)) > _LONGEST_URL:
        raise BadRequest(f"A URL has a host, no login, and at most {_LONGEST_URL:,} characters.")
    return parsed


def command(words: Sequence[str]) -> str:
    """One word is a line for bash; several are a program and its arguments."""
    line = words[0] if len(words) == 1 else shlex.join(words)
    if not 0 < len(line.strip()) <= _LONGEST_COMMAND:
        raise BadRequest(f"A command has 1 to {_LONGEST_COMMAND:,} characters.")
    return line


def name(words: Sequence[str]) -> str:
    if len(text := " ".join(words).strip()) > _LONGEST_NAME:
        raise BadRequest(f"A name has at most {_LONGEST_NAME} characters.")
    return text


def step(words: Sequence[str], usage: str) -> tuple[ScreenStep, str]:
    """An input, and the name of the element that it is for, if it gives no place."""
    match words:
        case [verb, x, y] if verb in _POINTING and _are_numbers(x, y):
            return ScreenStep(cast(Verb, verb), int(x), int(y)), ""
        case [verb, *rest] if verb in _POINTING and name(rest):
            return ScreenStep(cast(Verb, verb)), name(rest)
        case ["scroll", x, y, "up" | "down" | "left" | "right" as way, *rest] if not rest[1:]:
            count = rest[0] if rest else "3"
            if _are_numbers(x, y, count) and 0 < int(count) <= _MOST_NOTCHES:
                return ScreenStep("scroll", int(x), int(y), way, int(count)), ""
            raise BadRequest(f"X and Y are pixels, and there are 1 to {_MOST_NOTCHES} notches.")
        case ["type", *rest]:
            return ScreenStep("type", text=_typed(" ".join(rest))), ""
        case ["key", *rest]:
            if not 0 < len(keys := " ".join(rest).split()) <= _MOST_KEYS:
                raise BadRequest(f"Give 1 to {_MOST_KEYS} keys.")
            return ScreenStep("key", text=" ".join(map(_key, keys))), ""
    raise BadRequest(f"That is not one of the commands.\n{usage}")


def written(step: ScreenStep) -> str:
    """For a card. A text is in quotes, so that a line break at its end shows."""
    match step.verb:
        case "look":
            return "look"
        case "type":
            return f"type {json.dumps(step.text, ensure_ascii=False)}"
        case "key":
            return f"key {step.text}"
        case "scroll":
            return f"scroll {step.text} {step.count} at {step.x}, {step.y}"
    return f"{step.verb} at {step.x}, {step.y}"


def _are_numbers(*words: str) -> bool:
    return all(map(_NUMBER.fullmatch, words))


def _typed(text: str) -> str:
    if not 0 < len(text) <= _LONGEST_TEXT:
        raise BadRequest(f"A text has 1 to {_LONGEST_TEXT:,} characters.")
    if any(unicodedata.category(each) == "Cc" and each not in "\n\t" for each in text):
        raise BadRequest("A text has no control characters but line breaks and tabs. Use `key`.")
    return text


def _key(word: str) -> str:
    held, plus, key = word.rpartition("+")
    if len(key) > 1 and not _NAMED_KEY.fullmatch(key):
        lower = key.lower()
        key = lower if lower in _LONG_LOWER_CASE_KEYS else _OTHER_NAMES.get(lower, key.title())
    if not (_KEY.fullmatch(word) and (key in _LONG_LOWER_CASE_KEYS or _NAMED_KEY.fullmatch(key))):
        raise BadRequest(
            f"{word[:40]!r} is not a key. Keys are written as Return, Page_Down, F5 or ctrl+a."
        )
    return f"{held.lower()}{plus}{key}"
