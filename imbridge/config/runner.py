"""Which of a project's keys are the bridge's, and which a runner's."""

from collections.abc import Iterator, Sequence

from imbridge.config.error_list import ErrorList
from imbridge.config.model import Project

RUNNER_SECTIONS = ("projects", "agents", "limits")

_OF_BOTH = ("path", "level", "rules", "agent", "agents", "skills")
_BRIDGES_LIMITS = ("runners", "rooms", "users", "daily_cost_usd", "daily_tokens")
_OF_THE_BRIDGE = (*_BRIDGES_LIMITS, "branch", "check_retries")


def check_for_runners(key: str, project: Project, errors: ErrorList) -> None:
    """A limit or a token that would count nowhere is a mistake. Other such keys get a warning."""
    limits = {
        "sandbox": project.sandbox == "required",
        "sandbox_command": bool(project.sandbox_command),
        "forge": project.forge is not None,
        "allow_hosts": project.allow_hosts is not None,
    }
    for name in filter(limits.get, limits):
        errors.add(f"{key}.{name}", "would count on no runner. Set it in each runner's own file.")


def as_runners_own(key: str, project: Project, tables: Sequence[str], errors: ErrorList) -> Project:
    """Unless it names its agents, it has all those that have a table."""
    for name in project.model_fields_set.intersection(_BRIDGES_LIMITS):
        errors.add(f"{key}.{name}", "belongs in the bridge's file, and not in a runner's.")
    for number, rule in enumerate(project.rules, 1):
        if not all(":" in approver for approver in rule.approvers):
            advice = 'a runner has no chats, so write each as "CHAT:ID", such as "slack:U01ABC".'
            errors.add(f"{key}.rules[{number}].approvers", advice)
    if tables and project.model_fields_set.isdisjoint(("agent", "agents")):
        return project.model_copy(update={"agent": tables[0], "agents": tuple(tables)})
    return project


def unused_on_bridge(name: str, project: Project) -> Iterator[str]:
    if project.runners and (keys := _changed(project) - {*_OF_BOTH, *_OF_THE_BRIDGE}):
        yield (
            f"Project {name} runs on runners, which take these keys from their own files, and not "
            f"from this one: {', '.join(sorted(keys))}."
        )


def unused_on_runner(name: str, project: Project) -> Iterator[str]:
    keys = sorted(_changed(project).intersection(_OF_THE_BRIDGE))
    keys += ["allow rules"] * any(rule.action == "allow" for rule in project.rules)
    if keys:
        yield f"For project {name}, these count only in the bridge's file: {', '.join(keys)}."


def _changed(project: Project) -> set[str]:
    return set(project.model_dump(exclude_defaults=True))
