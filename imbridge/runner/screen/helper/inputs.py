"""The pointer and the keyboard of an X display, through xdotool."""

import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from . import Failed, Json
from .processes import Child, poll

_SECONDS = 50
_PASTE_SECONDS = 5
_PASTE_QUIET_SECONDS = 0.3  # a program may read a selection more than once
_CLICKS = {
    "move": (),
    "click": ("click", "1"),
    "double-click": ("click", "--repeat", "2", "--delay", "60", "1"),
    "right-click": ("click", "3"),
}
_WHEEL = {"up": "4", "down": "5", "left": "6", "right": "7"}


class Inputs:
    """`env` names the display."""

    def __init__(self, programs: Mapping[str, str], env: Mapping[str, str]) -> None:
        self._programs = programs
        self._env = {**env, "LC_ALL": "C.UTF-8"}

    def perform(self, step: Json) -> None:
        verb, text = step["verb"], step["text"]
        if verb == "type":
            self._type(text)
        elif verb == "key":
            self._run("key", "--delay", "40", "--", *text.split())
        else:
            wheel = ("click", "--repeat", str(step["count"]), "--delay", "30")
            button = (*wheel, _WHEEL[text]) if verb == "scroll" else _CLICKS[verb]
            self._run("mousemove", str(step["x"]), str(step["y"]), *button)

    def ask(self, *words: str) -> str:
        """Empty if there is no such window."""
        return self._xdotool(words).stdout.strip()

    def window(self, window: str) -> Json:
        """Its id, its title, and its left, top, right and bottom."""
        found = dict(re.findall(r"(\w+)=(-?\d+)", self.ask("getwindowgeometry", "--shell", window)))
        x, y, width, height = (int(found.get(key, 0)) for key in ("X", "Y", "WIDTH", "HEIGHT"))
        title = self.ask("getwindowname", window)[:200]
        return {"id": window, "title": title, "box": [x, y, x + width, y + height]}

    def _type(self, text: str) -> None:
        for part in filter(None, re.split(r"([\n\t])", text)):
            if part in "\n\t":
                self._run("key", "Return" if part == "\n" else "Tab")
            elif part.isascii():
                self._run("type", "--delay", "8", "--file", "-", text=part)
            else:
                self._paste(part)

    def _paste(self, text: str) -> None:
        """xdotool loses characters that no key has. Terminals paste the primary selection."""
        with tempfile.TemporaryDirectory(dir="/tmp") as folder, ExitStack() as running:
            (file := Path(folder, "text")).write_text(text, encoding="utf-8")
            owners = []
            for name in ("clipboard", "primary"):
                argv = (self._programs["xclip"], "-quiet", "-selection", name, str(file))
                owner = Child(argv, self._env, file.parent / name, apart=False)
                owners.append(running.enter_context(closing(owner)))

            def waits() -> list[int]:
                return [each.log.read_bytes().count(b"request number") for each in owners]

            poll(lambda: all(waits()), _PASTE_SECONDS, 0.02)
            before = waits()
            self._run("key", "shift+Insert")
            if not poll(lambda: waits() != before, _PASTE_SECONDS, 0.02):
                raise Failed("No program took the text. Click in a text field first.")
            time.sleep(_PASTE_QUIET_SECONDS)

    def _run(self, *words: str, text: str = "") -> None:
        done = self._xdotool(words, text)
        if done.returncode or "No such key name" in done.stderr:
            raise Failed(f"The input failed: {done.stderr.strip().splitlines()[0][:300]}")

    def _xdotool(self, words: tuple[str, ...], text: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            (self._programs["xdotool"], *words),
            input=text,
            env=self._env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
