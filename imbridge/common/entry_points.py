"""The installed adapters, and where their files are. Nothing here imports an adapter."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path

CHATS = "imbridge.chats"
AGENTS = "imbridge.agents"
FORGES = "imbridge.forges"

# This reads files of every installed package, so it is done once for all groups.
_every_entry_point = cache(entry_points)


@cache
def installed(group: str) -> EntryPoints:
    return _every_entry_point().select(group=group)


def data_files(entry: EntryPoint, name: str) -> list[Path]:
    """The files of that name in each package on the way to the entry point, outermost first."""
    top, *inner = entry.module.split(".")
    if (spec := find_spec(top)) is None:  # for a top-level name, this imports nothing
        return []
    if spec.submodule_search_locations is None:
        roots = [Path(spec.origin).with_name(top)] if spec.origin else []
    else:
        roots = [*map(Path, spec.submodule_search_locations)]
    places = (root.joinpath(*inner[:depth]) for root in roots for depth in range(len(inner) + 1))
    # A module has no folder, so its file lies beside it: `mine.py` has `mine.plugin.toml`.
    files = (p / name if p.is_dir() else p.with_name(f"{p.name}.{name}") for p in places)
    return [file for file in files if file.is_file()]
