"""A runner's configuration, and the part of it that the bridge is told."""

import re
from collections.abc import Iterator
from pathlib import Path

from imbridge.config.forges import remote_urls
from imbridge.config.model import Config, Project
from imbridge.fleet.link.protocol import Offer, OfferedForge, OfferedProject, OfferedRule
from imbridge.plugins import create_agent

_LOGIN = re.compile(r"(?i)^(https?://)[^/]*@|^(\w+://[^/:@]*):[^/]*(?=@)")


def make_offer(config: Config) -> Offer:
    """It runs git, so not on the event loop."""
    projects = (_offered(name, project, config) for name, project in config.projects.items())
    return Offer(config.limits.parallel_tasks, tuple(projects))


def agents_of(project: Project) -> tuple[str, ...]:
    return tuple(dict.fromkeys((project.agent, *project.agents, "shell")))


def without_login(address: str) -> str:
    """A remote's address may hold a token. The name of an SSH user stays."""
    return _LOGIN.sub(r"\1\2", address)


def _offered(name: str, project: Project, config: Config) -> OfferedProject:
    forge, remotes = project.forge, remote_urls(project.path)
    return OfferedProject(
        name,
        str(project.path),
        project.level,
        tuple(_strict_rules(project)),
        tuple(
            (each, create_agent(each, config.agents[each]).traits) for each in agents_of(project)
        ),
        project.check,
        project.base,
        OfferedForge(forge.kind, forge.api_url, forge.draft, forge.fix_tries, forge.poll_seconds)
        if forge and forge.kind
        else None,
        tuple((remote, without_login(address)) for remote, address in remotes.items()),
        str(Path.home()),
    )


def _strict_rules(project: Project) -> Iterator[OfferedRule]:
    return (OfferedRule(**rule.model_dump()) for rule in project.rules if rule.action != "allow")
