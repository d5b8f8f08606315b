"""Which hooks and filters the bridge's git may run in a copy, among the agent's edits."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace.git import CopyGit, terminated


async def _refuse(driver: str, command: str) -> None:
    raise Problem(phrase("Git must run `{command}`, and may only during a turn.", command=command))


@dataclass(frozen=True, slots=True)
class Consent:
    """Which hooks and filters git may run in one operation."""

    hooks: bool = False
    # Takes a driver, such as `filter=tidy`, and its command. Raises `Problem` if that may not run.
    permit: Callable[[str, str], Awaitable[None]] = _refuse


NO_CONSENT = Consent()


def switched_off(drivers: Iterable[str], *, required: bool) -> dict[str, str]:
    """Git settings under which these do not run. If `required`, git fails where it needs one."""
    settings = {}
    for kind, _, name in (driver.partition("=") for driver in drivers):
        if kind == "merge":
            settings[f"merge.{name}.driver"] = "false"
        else:
            settings |= {f"filter.{name}.{step}": "" for step in ("clean", "smudge", "process")}
            settings[f"filter.{name}.required"] = str(required)
    return settings


async def with_drivers(
    git: CopyGit, drivers: Mapping[str, list[str]], consent: Consent, *, merging: bool = False
) -> CopyGit:
    """Git that runs the drivers which the project's files use, once each is permitted."""
    if not drivers:
        return git
    wanted = [driver for driver in drivers if merging or driver.startswith("filter=")]
    files = await git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    used = set((await attributes(git, files, "filter", "merge")).values())
    permitted = [driver for driver in wanted if any(driver in each for each in used)]
    for driver in permitted:
        for command in dict.fromkeys(drivers[driver]):
            await consent.permit(driver, command)
    git = replace(git, path=None) if permitted else git
    return git.with_config(switched_off(drivers.keys() - permitted, required=True))


async def attributes(git: CopyGit, paths: list[str], *names: str) -> dict[str, frozenset[str]]:
    """For each path that has one of these attributes, its `name=value` pairs."""
    if not paths:
        return {}
    fields = await git.fields("check-attr", "-z", "--stdin", *names, stdin=terminated(paths))
    found: dict[str, frozenset[str]] = {}
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value != "unspecified":
            found[path] = found.get(path, frozenset()) | {f"{name}={value}"}
    return found
