"""The client for each project's forge, and its failures in plain words."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Protocol

from imbridge.config.forges import remote_urls, repository_at
from imbridge.config.live import LiveConfig
from imbridge.config.model import ForgeSettings
from imbridge.plugins import forge_plugin
from imbridge.ports import forge as port
from imbridge.ports.forge import Forge, ForgeAddress, ForgeError, ForgePlugin
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.util.clock import monotonic


@dataclass(frozen=True, slots=True)
class Target:
    """A repository on a project's forge, as the configuration stands now."""

    project: str
    settings: ForgeSettings
    repository: str
    machine: str = ""  # the runner that has the token, if the bridge has not

    @property
    def site(self) -> str:
        return self.settings.api_url

    @property
    def plugin(self) -> ForgePlugin:
        assert self.settings.kind  # loading has filled it in
        return forge_plugin(self.settings.kind)

    @property
    def address(self) -> ForgeAddress:
        return ForgeAddress(self.site, self.repository, self.settings.token.get_secret_value())


class RemoteForges(Protocol):
    """The forges that runners offer."""

    def machine_of(self, task: str) -> str: ...

    def is_online(self, machine: str) -> bool: ...

    def remotes(self, task: str, project: str) -> Mapping[str, str]: ...

    def offered(self, project: str) -> Sequence[ForgeSettings]: ...

    def client(self, machine: str, project: str, repository: str) -> Forge: ...


class ForgeClients:
    """Keeps one client for each repository, and leaves a forge alone while it limits its rate."""

    def __init__(self, config: LiveConfig, remote: RemoteForges | None = None) -> None:
        self._config = config
        self._remote = remote
        self._open: dict[tuple[str | None, ForgeAddress], Forge] = {}
        self._limited_until: dict[tuple[str, str], float] = {}  # by site, and token or runner

    def settings(self, project: str, task: str = "") -> ForgeSettings | None:
        configured = self._config.project_of(task, project)
        return configured.forge if configured else None

    def all_settings(self, project: str) -> list[ForgeSettings]:
        """The project's own, and those of its runners."""
        offered = self._remote.offered(project) if self._remote else ()
        return [*filter(None, (self.settings(project), *offered))]

    def machine_of(self, task: str) -> str:
        return self._remote.machine_of(task) if self._remote else ""

    def is_reachable(self, target: Target) -> bool:
        return not (self._remote and target.machine) or self._remote.is_online(target.machine)

    async def remotes(self, project: str, task: str) -> Mapping[str, str]:
        """Those of the checkout that the task started from."""
        if self._remote and self.machine_of(task):
            return self._remote.remotes(task, project)
        return await asyncio.to_thread(remote_urls, self._config.now.projects[project].path)

    def target(self, project: str, remote_url: str, task: str = "") -> Target:
        """Raises `Problem` if the project has no forge for that remote. It asks no server."""
        if not (settings := self.settings(project, task)):
            raise Problem(
                phrase(
                    "Pull requests need a forge. The owner can add `[projects.{project}.forge]` "
                    "with a `token` to the configuration.",
                    project=project,
                )
            )
        if not (repository := repository_at(settings, remote_url)):
            raise Problem(
                phrase(
                    "The remote is not a repository on {site}. The owner can check `api_url` "
                    "under `[projects.{project}.forge]`.",
                    site=settings.api_url,
                    project=project,
                )
            )
        return Target(project, settings, repository, self.machine_of(task))

    @contextmanager
    def client(self, target: Target) -> Iterator[Forge]:
        """Raises `ForgeError`, as the client does."""
        account = (target.site, target.machine or target.address.token)
        if (left := self._limited_until.get(account, 0) - monotonic()) > 0:
            raise port.RateLimited(left)
        try:
            yield self._client(target)
        except port.RateLimited as limit:
            self._limited_until[account] = monotonic() + limit.seconds
            raise

    @contextmanager
    def asking(self, target: Target) -> Iterator[Forge]:
        """As `client`, but it raises `Problem`."""
        try:
            with self.client(target) as forge:
                yield forge
        except ForgeError as error:
            raise Problem(explained(error, target)) from error

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()

    def _client(self, target: Target) -> Forge:
        if self._remote and target.machine:
            return self._remote.client(target.machine, target.project, target.repository)
        if (key := (target.settings.kind, target.address)) not in self._open:
            self._open[key] = target.plugin.create(target.address)
        return self._open[key]


def explained(error: ForgeError, target: Target) -> Phrase:
    site, repository = target.site, target.repository
    match error:
        case port.BadToken():
            return phrase(
                "{site} does not accept the token: it is wrong or has expired. The owner can "
                "replace `token` under `[projects.{project}.forge]`.",
                site=site,
                project=target.project,
            )
        case port.Forbidden():
            return phrase(
                "The token lacks a right in `{repository}`. {site} says: {reason}",
                repository=repository,
                site=site,
                reason=error,
            )
        case port.NotFound():
            return phrase(
                "{site} found no such thing in `{repository}`, or the token may not see it: "
                "{reason}",
                site=site,
                repository=repository,
                reason=error,
            )
        case port.RateLimited():
            return phrase(
                "The token has reached the rate limit of {site}. Try again in {minutes} min.",
                site=site,
                minutes=ceil(error.seconds / 60),
            )
        case port.NoAnswer():
            return phrase("{site} gave no usable answer: {reason}.", site=site, reason=error)
    return phrase("{site} refused: {reason}", site=site, reason=error)
