"""`plugin.toml`: what the core must know of an adapter even when it is not configured.

The file is optional, and lies in the package that the entry point names. The core reads it without
importing that package. Translations go beside it, in `phrases.zh.toml`.
"""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _in_home(path: str) -> str:
    pure = PurePosixPath(path)
    if pure.is_absolute() or ".." in pure.parts or path.startswith("~"):
        raise ValueError("give a path relative to the home folder, such as .mine/auth.json")
    return str(pure)


def _below_home(path: str) -> str:
    if _in_home(path) == ".":
        raise ValueError("give a file or folder inside the home folder")
    return _in_home(path)


def _one_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name:
        raise ValueError("give one name without a slash, such as .mine")
    return name


_Name = Annotated[str, AfterValidator(_one_name)]


class PluginManifest(BaseModel):
    """The keys of an adapter's `plugin.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = ""  # the product's name, for people
    # The lowest is offered first. Without a configuration, the first ranked agent whose name is a
    # program on PATH is used.
    rank: int | None = None
    quiet_loggers: tuple[str, ...] = ()  # they log tokens or messages, so only warnings are kept

    # Logins, keys and transcripts, relative to the home folder. Every task is kept from them.
    private: tuple[Annotated[str, AfterValidator(_below_home)], ...] = ()
    # Each variable that moves them, and the usual place of the file or folder that it names.
    moved_by: dict[str, Annotated[str, AfterValidator(_in_home)]] = {}
    service_variables: tuple[str, ...] = ()  # copied into the service's definition: never a key
    # Globs for the variables that choose its model or hold its key. A service lacks the shell's.
    provider_variables: tuple[str, ...] = ()

    # The owner's own agent obeys these, so the sandbox keeps them read-only, and an edit asks.
    settings_folders: tuple[_Name, ...] = ()  # in the home folder and in a project
    project_settings: tuple[_Name, ...] = ()  # other files and folders, at the top of a project
    settings_patterns: tuple[_Name, ...] = ()  # globs for further names, which only make edits ask
    marker_variables: tuple[str, ...] = ()  # tell a command which agent runs it: never a key

    local_terminal: bool = False  # this chat is the terminal that the bridge runs in
    # Packages that this chat needs, and that `connect` may import in a thread while it starts.
    preload: tuple[str, ...] = ()
