"""Try a project's token on its forge. Nothing is changed there."""

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from imbridge.config.forges import remote_urls, repository_at
from imbridge.config.model import ForgeSettings, Project
from imbridge.doctor.report import warning
from imbridge.forges.clients import Target, explained
from imbridge.ports.chat import Finding
from imbridge.ports.forge import BadToken, Forbidden, Forge, ForgeError, NotFound

_RIGHTS = "Give the token the rights that docs/forges.md lists."


async def check_forge(name: str, project: Project) -> AsyncIterator[Finding]:
    if not (settings := project.forge):
        return
    remotes = await asyncio.to_thread(remote_urls, project.path)
    if not (repository := _repository(settings, project.base, remotes)):
        fix = "Correct `api_url`, or add the repository with `git remote add`."
        yield Finding(False, f"no remote of {project.path} is on {settings.api_url}", fix)
        return
    target = Target(name, settings, repository)
    forge = target.plugin.create(target.address)
    try:
        async for finding in _try(forge, target):
            yield finding
    finally:
        await forge.close()


def _repository(settings: ForgeSettings, base: str, remotes: dict[str, str]) -> str | None:
    names = sorted(remotes, key=lambda name: (not base.startswith(f"{name}/"), name != "origin"))
    return next(filter(None, (repository_at(settings, remotes[name]) for name in names)), None)


async def _try(forge: Forge, target: Target) -> AsyncIterator[Finding]:
    where = f"{target.repository} on {target.site}"
    try:
        repository = await forge.repository()
        await forge.find(repository.default_branch)
    except ForgeError as error:
        fix = "Check the network, HTTPS_PROXY, `kind` and `api_url`, then try again."
        if isinstance(error, Forbidden | NotFound):
            fix = _RIGHTS
        yield Finding(
            False, str(explained(error, target)), "" if isinstance(error, BadToken) else fix
        )
        return
    if repository.can_push:
        branch = repository.default_branch
        yield Finding(True, f"the token opens {where}, whose default branch is {branch}")
    else:
        fix = "Give its account the right to write to the repository."
        yield Finding(False, f"the token can read {where}, but not push to it", fix)
    if target.site.startswith("http://") and not _is_local(target.site):
        yield warning("the token travels unencrypted", "Use an https:// address as `api_url`.")


def _is_local(site: str) -> bool:
    return urlsplit(site).hostname in ("localhost", "127.0.0.1", "::1")
