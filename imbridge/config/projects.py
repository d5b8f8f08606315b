"""Check a project against the disk and the rest of the configuration."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from imbridge.common.branch_names import is_branch_name, template_mistakes
from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.common.own_programs import distrust
from imbridge.common.paths import Home
from imbridge.common.project_folder import check_project_folder
from imbridge.config.error_list import ErrorList
from imbridge.config.fleet import RUNNER_NAME
from imbridge.config.forges import completed
from imbridge.config.ids import Kind, qualified
from imbridge.config.model import NO_FOLDER, Project, Rule
from imbridge.config.rule_checks import MATCHERS, check_rule
from imbridge.config.runner import check_for_runners
from imbridge.ports.phrase import Problem
from imbridge.ports.settings import ChatSettings


def check_folder(folder: Path) -> None:
    """Raises `Misconfigured` unless an agent may work in it."""
    try:
        if not folder.is_dir():
            state = "is not a folder" if folder.exists() else "does not exist"
            raise misconfigured(f"{folder} {state}.")
        check_project_folder(folder, Path.home())
    except OSError as error:
        raise misconfigured(f"{folder} cannot be opened: {error.strerror}.") from None
    except Problem as problem:
        raise Misconfigured(problem.reason) from None


def distrust_writable(home: Home, projects: Iterable[Project]) -> None:
    """Keep the bridge from running a program that one of their agents has written."""
    distrust([home.tasks])
    for project in projects:
        with suppress(Misconfigured):  # a reload with `path = "/"` must not take git away
            check_folder(project.path)
            distrust([project.path, *project.sandbox_write])


class ProjectChecker:
    """Collects the mistakes in `[projects.NAME]` tables."""

    def __init__(self, chats: Mapping[str, ChatSettings] | None, errors: ErrorList) -> None:
        """`chats` is None when they have mistakes, so that no id can be placed."""
        self._chats = chats
        self._errors = errors

    def checked(self, key: str, project: Project) -> Project:
        """The project with its ids in the form "CHAT:ID"."""
        if project.runners and project.path == NO_FOLDER:
            check_for_runners(key, project, self._errors)
        else:
            self._check_machine(key, project)
        self._check_runners(f"{key}.runners", project)
        if "rooms" in project.model_fields_set and not project.rooms:
            self._errors.add(f"{key}.rooms", "is empty. List rooms, or leave it out for all.")
        self._check_branches(key, project)
        rules = (self._rule(f"{key}.rules[{n}]", rule) for n, rule in enumerate(project.rules, 1))
        forge = project.forge and completed(
            f"{key}.forge", project.forge, project.path, self._errors
        )
        return project.model_copy(
            update={
                "rooms": self._ids(f"{key}.rooms", "room", project.rooms),
                "users": project.users and self._ids(f"{key}.users", "user", project.users),
                "rules": tuple(rules),
                "forge": forge,
            }
        )

    def _check_machine(self, key: str, project: Project) -> None:
        try:
            check_folder(project.path)
        except Misconfigured as mistake:
            self._errors.add(f"{key}.path", str(mistake))
        if project.sandbox == "off":
            if project.level == "trusted":
                self._errors.add(f"{key}.level", '"trusted" needs the sandbox, which is off.')
            if project.allow_hosts is not None:
                self._errors.add(f"{key}.allow_hosts", "needs the sandbox, which is off.")

    def _check_runners(self, key: str, project: Project) -> None:
        if "runners" in project.model_fields_set and not project.runners:
            self._errors.add(key, "is empty. List names or labels, or leave it out.")
        if not all(re.fullmatch(RUNNER_NAME, name) for name in project.runners):
            self._errors.add(key, "a runner's name or label has only letters, digits, - and _.")

    def _check_branches(self, key: str, project: Project) -> None:
        if project.base and not is_branch_name(project.base):
            self._errors.add(f"{key}.base", 'should name a branch, such as "origin/main".')
        elif project.base and project.workspace == "in-place":
            self._errors.add(f"{key}.base", 'needs a copy for each task, and "in-place" has none.')
        for advice in template_mistakes(project.branch):
            self._errors.add(f"{key}.branch", advice)

    def _rule(self, key: str, rule: Rule) -> Rule:
        given = rule.model_fields_set
        if given.isdisjoint(MATCHERS):
            self._errors.add(key, "matches nothing. Give it a command, path, tool or host.")
        for name in (*MATCHERS, "approvers"):
            if name in given and not getattr(rule, name):
                self._errors.add(f"{key}.{name}", "is empty. Fill it in, or leave it out.")
        for name, advice in check_rule(rule):
            self._errors.add(f"{key}.{name}", advice)
        if rule.action != "ask" and (
            "approvals" in given or rule.approvers or rule.exclude_requester
        ):
            self._errors.add(
                key, f'says who approves, but "{rule.action}" asks nobody. Use action = "ask".'
            )
        approvers = self._ids(f"{key}.approvers", "user", rule.approvers)
        if 0 < len(approvers) < rule.approvals:
            self._errors.add(
                f"{key}.approvals", f"is {rule.approvals}, but only {len(approvers)} may approve."
            )
        return rule.model_copy(update={"approvers": approvers})

    def _ids(self, key: str, kind: Kind, typed: tuple[str, ...]) -> tuple[str, ...]:
        if self._chats is None:
            return typed
        ids = []
        for number, one in enumerate(typed, 1):
            try:
                ids.append(qualified(one, kind, self._chats))
            except Misconfigured as mistake:
                self._errors.add(f"{key}[{number}]", str(mistake))
                ids.append(one)
        return tuple(dict.fromkeys(ids))
