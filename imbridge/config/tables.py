"""Turn one table, as people type it, into its settings class."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from imbridge.common.errors import Misconfigured
from imbridge.config.error_list import ErrorList
from imbridge.config.ids import split_ids
from imbridge.config.secrets import SecretReader, secret_fields
from imbridge.config.sources import anchored
from imbridge.ports.settings import Section

S = TypeVar("S", bound=Section)

_ID_LISTS = ("senders", "approvers", "rooms", "users", "runners")
_COMMANDS = ("command", "sandbox_command")
_TOKENS = "console.tokens."
_FOR_A_SHELL = ("setup", "check")
# As shells, Compose and other programs' settings write one. Only capitals follow a bare `$`, since
# a password may start with that sign.
_VARIABLE = re.compile(
    r"\$?\{env:(\w+)\}|\$\{(\w+)(?::?[-?][^}]*)?\}|\$([A-Z][A-Z\d_]+)|%([A-Z][A-Z\d_]+)%"
)


class TableReader:
    """Reads tables into settings, and collects their secrets and mistakes."""

    def __init__(self, base: Path, variables: Mapping[str, str], errors: ErrorList) -> None:
        """Relative paths start at `base`."""
        self._base = base
        self._errors = errors
        self.secrets = SecretReader(variables, base)

    def read(self, key: str, model: type[S], table: object) -> S | None:
        """None if it has mistakes, which have then been noted."""
        if isinstance(table, dict):
            secret = secret_fields(model)
            table = {
                name: (self._secret if name in secret else self._normalise)(f"{key}.{name}", value)
                for name, value in table.items()
            }
        if (section := self._errors.validate(key, model, table)) is None:
            return None
        return section.model_copy(
            update={
                name: self._anchor(name, getattr(section, name))
                for name in section.model_fields_set
            }
        )

    def _secret(self, key: str, value: object) -> object:
        if isinstance(value, str) and not value.strip():
            self._errors.add(key, "is empty.")
        return self._followed(key, value.strip() if isinstance(value, str) else value)

    def _followed(self, key: str, value: object) -> object:
        if name := _variable_in(value):
            self._errors.add(
                key, f'variables are not filled in. Write {{ env = "{name}" }} instead.'
            )
        try:
            return self.secrets.read(value) if isinstance(value, dict) else value
        except Misconfigured as mistake:
            self._errors.add(key, str(mistake))
            return value

    def _normalise(self, key: str, value: object) -> object:
        match key.rpartition(".")[2], value:
            case name, _ if _variable_in(value) and name not in _FOR_A_SHELL:
                self._errors.add(key, "variables are not filled in. Write the value itself.")
            case name, _ if name in _ID_LISTS:
                return split_ids(value)
            case "env", dict(variables):
                return {name: self._followed(f"{key}.{name}", v) for name, v in variables.items()}
            case name, {"token": token, **rest} if name == "forge" or key.startswith(_TOKENS):
                return rest | {"token": self._secret(f"{key}.token", token)}
            case "tokens", dict(tokens):
                return {name: self._normalise(f"{key}.{name}", t) for name, t in tokens.items()}
            case "rules", list(rules):
                return [self._normalise(f"{key}[{n}]", rule) for n, rule in enumerate(rules, 1)]
            case _, {"approvers": approvers, **rule}:
                return rule | {"approvers": split_ids(approvers)}
            case "path" | "sandbox_read" | "sandbox_write", _ if _has_blank(value):
                # As a path, it would mean the folder that the configuration is in.
                self._errors.add(key, "has an empty path.")
            case _, float(number) if not math.isfinite(number):
                self._errors.add(key, "should be a finite number.")
        return value

    def _anchor(self, name: str, value: object) -> object:
        match value:
            case Path():
                return Path(os.path.realpath(anchored(value, self._base)))
            case (Path(), *_):
                return tuple(anchored(str(path), self._base) for path in value)
            case (str(program), *arguments) if name in _COMMANDS and "/" in program:
                return (str(anchored(program, self._base)), *arguments)
        return value


def _variable_in(value: object) -> str | None:
    """The name, if the whole value is a reference to a variable."""
    found = _VARIABLE.fullmatch(value.strip()) if isinstance(value, str) else None
    return next(filter(None, found.groups())) if found else None


def _has_blank(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, str) and (not item.strip() or "\0" in item) for item in items)
