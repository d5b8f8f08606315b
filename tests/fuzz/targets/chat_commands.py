"""A message is read as a command, a destination or work, and none of its words is invented."""

from inspect import signature
from typing import get_type_hints
from unittest.mock import Mock

from imbridge.chat.cards import code_in
from imbridge.chat.command import SHELL, fold, recognise
from imbridge.chat.commands import Commands
from imbridge.chat.destination import project_in_lead, read_destination
from imbridge.chat.keyboard import keyboard_changes
from tests.fuzz.inputs import as_text, mutate_text

_GROUPS = [kind for name, kind in get_type_hints(Commands.__init__).items() if name != "return"]
# The commands are only recognised, never run, so their groups need none of the bridge's parts.
_COMMANDS = Commands(*(kind(*(Mock() for _ in signature(kind).parameters)) for kind in _GROUPS)).all
_PROJECTS = ("shop", "my shop", "c++", "商店")

SEEDS = [
    *(command.usage for command in _COMMANDS),
    *(f"/{name}: `bcd234` text." for command in _COMMANDS for name in command.names),
    "project my shop, base origin/main: fix it",
    "项目商店：修好它",
    "In the shop repo, fix it",
    "！ls —all “a b” ‘c’ …",
]


def mutate(data, rng):
    return mutate_text(data, rng, SEEDS)


def check(data):
    text = as_text(data).encode(errors="replace").decode().strip()  # as the intake does
    if parsed := recognise(text, _COMMANDS):
        assert not SHELL.match(text)
        assert any(name in fold(text) for name in parsed.command.names)
        argument = parsed.argument or ""
        assert argument.replace("`", "") in text.replace("`", "")
        if code := code_in(argument):
            assert len(code) == 6
    if destination := read_destination(text, _PROJECTS):
        assert text.endswith(destination.text)
        assert all(name in text for name in (destination.project, destination.base) if name)
    assert project_in_lead(text, _PROJECTS) in (None, *_PROJECTS)
    if changes := keyboard_changes(text):
        assert changes[-1].text != f"!{text}"
