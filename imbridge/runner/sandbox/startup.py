"""Refuse a project whose sandbox cannot work, and warn of one that is weaker than expected."""

import logging

from imbridge.common.errors import misconfigured
from imbridge.config.model import Config
from imbridge.ports.phrase import Problem
from imbridge.runner.sandbox.probe import require_sandbox, sandbox_problem

log = logging.getLogger(__name__)


def check_sandboxes(config: Config) -> None:
    for name, project in config.local_projects.items():
        try:
            require_sandbox(project)
        except Problem as problem:
            raise misconfigured(f"Project {name}: {problem}") from None
        if reason := sandbox_problem(project):
            log.warning(
                "NO SANDBOX for project %s: approved code can reach all that this account can. %s",
                *(name, reason),
            )
        if project.level == "contained":
            _prepare_containment(name, config)


def _prepare_containment(name: str, config: Config) -> None:
    from imbridge.runner.contained import cgroups
    from imbridge.runner.weaknesses import handed_in_logins, weaknesses

    cgroups.delegated()  # while the bridge is still alone in its group
    project = config.projects[name]
    for agent in dict.fromkeys((project.agent, *project.agents)):
        for weaker in weaknesses(agent, config.agents[agent]):
            log.warning("Level contained is WEAKER for project %s with %s. %s", name, agent, weaker)
    for weaker in handed_in_logins(project):
        log.warning("Level contained is WEAKER for project %s. %s", name, weaker)


def has_cgroup(config: Config) -> bool:
    if all(project.level != "contained" for project in config.local_projects.values()):
        return False
    from imbridge.runner.contained.cgroups import delegated

    return delegated() is not None
