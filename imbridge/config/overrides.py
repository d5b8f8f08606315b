"""Lay variables such as IMBRIDGE_CHATS__SLACK__BOT_TOKEN over the file's keys."""

import json
from collections.abc import Mapping

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from imbridge.common.errors import misconfigured
from imbridge.config.error_list import ErrorList
from imbridge.config.sources import Table


class _Tables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="IMBRIDGE_", env_nested_delimiter="__")

    chats: Table
    projects: Table
    agents: Table
    approvals: Table
    limits: Table
    voice: Table
    console: Table
    fleet: Table


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: str) -> object:
        # Only lists and tables are JSON: a secret such as 1e5 must not turn into a number.
        return json.loads(value) if value.lstrip().startswith(("[", "{")) else value


def overridden(table: Table, overrides: Mapping[str, str], errors: ErrorList) -> Table:
    for name in overrides:
        section = name.lower().removeprefix("imbridge_").partition("__")[0]
        if section not in _Tables.model_fields:
            errors.unknown_key(name, section, _Tables.model_fields)
    source = _Variables(_Tables)
    source.env_vars = {name.lower(): value for name, value in overrides.items()}
    try:
        return _merged(table, source())
    except (SettingsError, RecursionError):
        raise misconfigured(f"These variables do not fit: {', '.join(overrides)}.") from None


def _merged(under: Table, over: Table, *, variables: bool = False) -> Table:
    """A variable's name has no letter case and no dash, so it takes the file's spelling."""
    merged = dict(under)
    for name, value in over.items():
        spelling = name.upper() if variables else name
        same = [key for key in under if key.lower() == name.lower()]
        dashed = [key for key in under if key.lower().replace("-", "_") == name.lower()]
        key = [*same, *dashed, spelling][0]
        if isinstance(value, dict):
            old = under.get(key)
            value = _merged(old if isinstance(old, dict) else {}, value, variables=name == "env")
        merged[key] = value
    return merged
