"""Describe the configuration's tables. Their classes are found by their keys, not by name."""

import json
import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from pydantic import SecretStr
from pydantic_core import to_jsonable_python

import imbridge
from imbridge.ports.settings import Section

_CORE_TABLES = {
    "projects": {"path", "level", "rules"},
    "rules": {"action", "exclude_requester"},
    "approvals": {"timeout_seconds", "grant_seconds"},
    "limits": {"parallel_tasks", "keep_days"},
}


@cache
def sections():
    """The class of each kind of table."""
    for module in pkgutil.walk_packages(imbridge.__path__, "imbridge."):
        # Scripts are for another process, and may act when they are imported.
        source = module.module_finder.find_spec(module.name).loader.get_source(module.name)
        if "Section" in (source or ""):
            import_module(module.name)
    found = {
        name: next(kind for kind in _below(Section) if keys <= kind.model_fields.keys())
        for name, keys in _CORE_TABLES.items()
    }
    for group in ("chats", "agents"):
        for entry in entry_points(group=f"imbridge.{group}"):
            found[f"{group}.{entry.name}"] = entry.load().settings
    return found


def _below(kind):
    for child in kind.__subclasses__():
        yield child
        yield from _below(child)


def describe_section(kind):
    fields = kind.model_fields
    return {
        "keys": list(fields),
        "required": [key for key, field in fields.items() if field.is_required()],
        "defaults": {
            key: _written(field.get_default(call_default_factory=True))
            for key, field in fields.items()
            if not field.is_required()
        },
    }


def describe_sections():
    return {name: describe_section(kind) for name, kind in sections().items()}


def tables_of(config):
    """Each table of a configuration: its name, its kind and its keys."""
    for name, table in config["chats"].items():
        yield f"chats.{name}", f"chats.{name}", table
    for name, table in config["agents"].items():
        yield f"agents.{name}", f"agents.{table.get('adapter', name)}", table
    for name, table in config["projects"].items():
        yield f"projects.{name}", "projects", table
        for number, rule in enumerate(table.get("rules", ())):
            yield f"projects.{name}.rules.{number}", "rules", rule
    for name in ("approvals", "limits"):
        yield name, name, config[name]


def read_tables(config):
    """The value that each key is read as. A secret that is kept elsewhere stands for itself."""
    read = {}
    for name, kind, table in tables_of(config):
        section = sections()[kind].model_validate(_without_references(table))
        read[name] = {key: _written(getattr(section, key)) for key in table if key != "rules"}
    return read


def _without_references(table):
    def plain(value):
        if isinstance(value, dict) and value.keys() & {"env", "file", "keyring"}:
            return next(iter(value.values()))
        return _without_references(value) if isinstance(value, dict) else value

    return {key: plain(value) for key, value in table.items()}


def _written(value):
    """As text, so that a list must stay the same. Whole numbers and their floats are alike."""
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(to_jsonable_python(value), ensure_ascii=False)
