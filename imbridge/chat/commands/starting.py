"""`project NAME: TEXT` and `base REF: TEXT`, which choose where one task starts."""

import re
from dataclasses import replace
from difflib import get_close_matches

from imbridge.chat.command import SHELL, Reply, fold, pick
from imbridge.chat.context import MessageContext
from imbridge.chat.destination import is_about_code, read_destination
from imbridge.common.branch_names import is_branch_name
from imbridge.common.values import RequestKind, shortened
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.workspace import resolved_mode

WITH_TEXT = ".*:.*"

_PLAN = re.compile(r"(?i)(plan|计划)\s*[:：]\s*")
_TYPO = 0.75  # how alike two names are if a letter in four is wrong


class Starter:
    """Starts a task in the project, and from the base, that its first message names."""

    def __init__(self, config: LiveConfig) -> None:
        self._config = config

    def is_meant(self, word: str, context: MessageContext, argument: str) -> bool:
        """Not so "project layout: explain it", nor "base case: n is 0"."""
        projects = self._config.now.projects
        if not (wanted := read_destination(f"{word} {argument}", projects)):
            return False
        if wanted.project is None:
            return bool(wanted.base and wanted.base.isascii() and not is_about_code(wanted.base))
        names = [*map(fold, projects)]
        return bool(wanted.base or get_close_matches(fold(wanted.project), names, 1, _TYPO))

    def start(self, word: str, context: MessageContext, argument: str) -> Reply:
        wanted = read_destination(f"{word} {argument}", self._config.now.projects)
        if not wanted or not (wanted.text or context.message.attachments):
            raise Problem(
                phrase(
                    "Write it as `{usage}`. If this was for the agent, start with another word.",
                    usage="project NAME: TEXT" if word == "project" else "base REF: TEXT",
                )
            )
        text, kind = _work(context, wanted.text)
        present = context.task.project if context.task else None
        name = wanted.project or context.project_named_in(text) or present
        task = context.new_task(text, name and pick(name, context.projects()))
        if wanted.base:
            check_base(task.project, self._config.now.projects[task.project], wanted.base)
        context.submit(text, kind, replace(task, base=wanted.base))
        if kind == "plan":
            context.choose("plan", None)
        return []


def check_base(name: str, project: Project, base: str) -> None:
    if not is_branch_name(base):
        raise Problem(phrase("`{name}` cannot be the name of a branch.", name=shortened(base, 80)))
    if not project.runners and resolved_mode(project) == "in-place":
        raise Problem(
            phrase(
                "Tasks of `{project}` work directly in its folder, so they have no base.",
                project=name,
            )
        )


def _work(context: MessageContext, text: str) -> tuple[str, RequestKind]:
    if SHELL.match(text):
        return text[1:].strip(), "shell"
    if plan := _PLAN.match(text):
        return text[plan.end() :], "plan"
    return text, "plan" if context.chosen("plan") else "work"
