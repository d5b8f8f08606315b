"""What the installed adapters declare in their `plugin.toml`, whether configured or not."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint

from pydantic import ValidationError

from imbridge.common.entry_points import AGENTS, CHATS, data_files, installed
from imbridge.common.errors import misconfigured
from imbridge.ports.manifest import PluginManifest


def agent_manifests() -> Mapping[str, PluginManifest]:
    return _manifests(AGENTS)


def chat_manifests() -> Mapping[str, PluginManifest]:
    return _manifests(CHATS)


def all_manifests() -> list[PluginManifest]:
    return [*agent_manifests().values(), *chat_manifests().values()]


def preferred_agents() -> list[str]:
    return [name for name, manifest in agent_manifests().items() if manifest.rank is not None]


def terminal_chats() -> list[str]:
    """The first is the chat of a configuration that names none."""
    return [name for name, manifest in chat_manifests().items() if manifest.local_terminal]


@cache
def _manifests(group: str) -> Mapping[str, PluginManifest]:
    """By name, in the order of their ranks."""
    found = {entry.name: _read(entry) for entry in installed(group)}
    names = sorted(found, key=lambda name: (found[name].rank is None, found[name].rank, name))
    return {name: found[name] for name in names}


def _read(entry: EntryPoint) -> PluginManifest:
    """Raises `Misconfigured`: skipping a file with a mistake would leave a login unprotected."""
    if not (files := data_files(entry, "plugin.toml")):
        return PluginManifest()
    try:
        return PluginManifest.model_validate(tomllib.loads(files[-1].read_text("utf-8")))
    except ValidationError as error:
        fault = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
    except (OSError, ValueError) as error:
        fault = str(error)
    raise misconfigured(
        f"The adapter `{entry.name}` has a mistake in {files[-1]}: {fault}. "
        "Correct it, or uninstall the adapter."
    )
