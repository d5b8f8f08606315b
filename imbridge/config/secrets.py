"""Fetch secrets from where the configuration says they are, and tell which values are secret."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from pydantic import SecretStr

from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.config.sources import anchored, read_text
from imbridge.ports.settings import Section

KEYRING_SERVICE = "imbridge"

_KEY_NAME = re.compile(
    r"(^|_)(\w*KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT)(_|$)", re.IGNORECASE
)
_SHORTEST_KEY = 12  # masking a shorter value, such as "postgres", would garble ordinary text


def secret_fields(model: type[Section]) -> list[str]:
    return [
        name
        for name, field in model.model_fields.items()
        if SecretStr in (field.annotation, *get_args(field.annotation))
    ]


def secrets_of(section: Section) -> list[str]:
    values = (getattr(section, name) for name in secret_fields(type(section)))
    return [value.get_secret_value() for value in values if value]


def keys_among(variables: Mapping[str, str]) -> list[str]:
    """The values that are plainly keys, going by their names. The path of a key is not one."""
    return [
        value.strip()
        for name, value in variables.items()
        if _KEY_NAME.search(name)
        and len(value.strip()) >= _SHORTEST_KEY
        and not (value.startswith(("/", "~")) and Path(value).parent.is_dir())
    ]


class SecretReader:
    """Follows `{ env = "NAME" }`, `{ file = "path" }` and `{ keyring = "name" }`."""

    def __init__(self, variables: Mapping[str, str], base: Path) -> None:
        self._variables = variables
        self._base = base
        self.files: list[Path] = []
        self.keys: list[str] = []  # what it has read that should be masked

    def read(self, reference: Mapping[str, object]) -> str:
        match list(reference.items()):
            case [("env", str(name))]:
                source = f"the variable {name}"
                value = self._from_variable(name.strip())
            case [("file", str(name))]:
                source = f"the file {name}"
                self.files.append(anchored(name, self._base).resolve())
                value = read_text(self.files[-1]).strip()
            case [("keyring", str(name))]:
                source = f"the keyring's entry {name}"
                value = _from_keyring(name.strip())
            case _:
                raise misconfigured(
                    'should be text, or one of { env = "NAME" }, { file = "path" } '
                    'and { keyring = "name" }.'
                )
        if not value:
            raise misconfigured(f"{source} is empty.")
        if len(value) >= _SHORTEST_KEY and "env" not in reference:
            self.keys.append(value)
        return value

    def _from_variable(self, name: str) -> str:
        if not name.isidentifier():  # perhaps the secret itself, so it is not quoted
            raise misconfigured("`env` takes the name of a variable, such as BOT_TOKEN.")
        if name not in self._variables:
            raise misconfigured(f"{name} is set neither in the environment nor in `.env`.")
        return self._variables[name].strip()


def _keyring_failed(error: Exception) -> Misconfigured:
    return misconfigured(
        f"The keyring is locked or missing ({type(error).__name__}). "
        "Where nobody is logged in, keep secrets in a file instead."
    )


def _from_keyring(name: str) -> str:
    import keyring

    try:
        value = keyring.get_password(KEYRING_SERVICE, name)
    except Exception as error:  # each backend raises its own
        raise _keyring_failed(error) from None
    if value is None:
        raise misconfigured(f"is not in the keyring. Add it: keyring set {KEYRING_SERVICE} {name}")
    return value.strip()


def save_in_keyring(name: str, value: str) -> None:
    import keyring

    try:
        keyring.set_password(KEYRING_SERVICE, name, value)
    except Exception as error:
        raise _keyring_failed(error) from None
