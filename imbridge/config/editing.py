"""Change the configuration file, keeping the owner's comments and layout."""

from collections.abc import Mapping, MutableMapping, MutableSequence
from pathlib import Path
from typing import Any

import tomlkit

from imbridge.config.ids import split_ids
from imbridge.config.saving import write_private
from imbridge.config.sources import read_table, read_text

_HEADER = """\
# imbridge. Every key is in docs/configuration.md.
# After a change, check it with `imbridge doctor` and apply it with `imbridge reload`.
"""


class ConfigFile:
    """`config.toml`, opened for editing."""

    def __init__(self, file: Path) -> None:
        self._file = file
        if file.exists():
            read_table(file)  # for its plain words about bad syntax
        self._document = tomlkit.parse(read_text(file) if file.exists() else _HEADER)

    def names(self, section: str) -> list[str]:
        tables = self._document.get(section)
        return list(tables) if isinstance(tables, dict) else []

    def values(self, section: str, name: str) -> dict[str, object]:
        table = self._table(section, name)
        return {} if table is None else dict(table.unwrap())

    def update(
        self, section: str, name: str, values: Mapping[str, object], notes: Mapping[str, str] = {}
    ) -> None:
        """Set keys of `[SECTION.NAME]`. A key that is new gets its note as a comment."""
        if (table := self._table(section, name)) is not None:
            _fill(table, values, notes)
            return
        # Appended as text, which is valid wherever the section's other tables stand.
        table = tomlkit.table()
        _fill(table, values, notes)
        header = f"[{section}.{tomlkit.key(name).as_string()}]"
        text = self._document.as_string().rstrip("\n")
        self._document = tomlkit.parse(f"{text}\n\n{header}\n{table.as_string()}")

    def remove_person(self, chat: str, user_id: str) -> list[str]:
        """Take the id out of the chat's table, however it is typed. Returns the keys changed."""
        table, changed = self._table("chats", chat), []
        for key in ("senders", "approvers", "approvals_user"):
            value = self.values("chats", chat).get(key, [])
            if _others(value, user_id) == split_ids(value):
                continue
            changed.append(key)
            if key == "approvals_user":
                del table[key]
            elif isinstance(value, list):
                _remove_from(table[key], value, user_id)
            else:
                table[key] = _others(value, user_id)
        return changed

    def save(self) -> None:
        write_private(self._file, self._document.as_string())

    def _table(self, section: str, name: str) -> Any:
        tables = (self._document.get(section, {})[k] for k in self.names(section) if _is(k, name))
        return next((table for table in tables if isinstance(table, dict)), None)


def _others(value: object, user_id: str) -> list[object]:
    return [each for each in split_ids(value) if str(each).strip() != user_id]


def _remove_from(array: MutableSequence[object], items: list[object], user_id: str) -> None:
    """Item by item, so that the comments on other people's lines stay."""
    for index, item in reversed(list(enumerate(items))):
        if not (others := _others(item, user_id)):
            del array[index]
        elif others != split_ids(item):
            array[index] = ", ".join(map(str, others))


def _is(key: str, name: str) -> bool:
    return key.strip().lower() == name.lower()


def _fill(
    table: MutableMapping[str, object], values: Mapping[str, object], notes: Mapping[str, str]
) -> None:
    for key, value in values.items():
        if isinstance(value, dict):
            inline = tomlkit.inline_table()
            inline.update(value)
            value = inline
        item = tomlkit.item(value)
        if key in notes and key not in table:
            item.comment(notes[key])
        table[key] = item
