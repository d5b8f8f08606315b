"""A configuration as a host program gives it: a file or a dictionary, and objects of its own."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home
from imbridge.config.load import Loader, load_config
from imbridge.config.model import Config
from imbridge.config.sources import overrides_in
from imbridge.plugins.provided import Provided

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Source:
    """A configuration, how to load it again, and where its bridge keeps its state."""

    home: Home
    config: Config
    load: Callable[[], Config]


def from_file(file: StrPath | None, state: StrPath | None, provided: Provided) -> Source:
    home = Home.locate(Path(file) if file else None)
    if state is not None:
        home = Home(home.config_file, Path(state).expanduser().resolve())
    load = partial(load_config, home, provided=provided)
    return Source(home, load(), load)


def from_table(
    table: Mapping[str, object], state: StrPath | None, provided: Provided, *, projects: bool = True
) -> Source:
    """Relative paths start at the current folder, and no variable overrides a key."""
    if state is None:
        raise misconfigured("Give `state`, the folder for this bridge's database and audit log.")
    if not (table.get("chats") or provided.chats):  # a file would get the terminal
        raise misconfigured("The configuration has no chat.")
    folder, base = Path(state).expanduser().resolve(), Path.cwd()
    home = Home(folder / "config.toml", folder)

    def load() -> Config:
        overrides = overrides_in(os.environ)
        variables = {name: value for name, value in os.environ.items() if name not in overrides}
        loader = Loader(home, variables, provided, base=base, needs_project=projects)
        return loader.load({name: _as_toml(value) for name, value in table.items()})

    return Source(home, load(), load)


def _as_toml(value: object) -> object:
    match value:
        case Mapping():
            return {str(key): _as_toml(each) for key, each in value.items() if each is not None}
        case list() | tuple() | set() | frozenset():
            return [*map(_as_toml, value)]
        case os.PathLike():
            return os.fspath(value)
    return value
