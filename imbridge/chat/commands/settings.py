"""Choose among the projects, agents, models and past sessions that the owner allows."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from imbridge.audit import AuditLog
from imbridge.chat.command import ONE_WORD, ChatCommand, Reply, fold, pick
from imbridge.chat.commands.starting import WITH_TEXT, Starter
from imbridge.chat.context import MessageContext
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Bullet
from imbridge.ports.agent import PastSession
from imbridge.ports.phrase import phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.tasks.admission import NEW, Admission

_DEFAULT = "default"
_EFFORTS_IN_CHINESE = {"默认": _DEFAULT, "低": "low", "中": "medium", "高": "high"}
_MOST_SESSIONS = 10


def _choices(word: str, current: str, names: Iterable[str]) -> Reply:
    if others := ", ".join(name for name in names if name != current):
        return [
            phrase(
                "Now `{name}`. `{word} NAME` switches to: {names}.",
                name=current,
                word=word,
                names=others,
            )
        ]
    return [phrase("Now `{name}`, the only choice here.", name=current)]


class SettingsCommands:
    """`project`, `base`, `agent`, `model`, `effort` and `sessions`."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        admission: Admission,
        runner: Runner,
    ) -> None:
        self._config = config
        self._store = store
        self._audit = audit
        self._admission = admission
        self._runner = runner
        self._starter = Starter(config)

    def _looks_like_a_name(self, context: MessageContext, word: str) -> bool:
        """Not so "project status?", nor a Chinese sentence, which is one word to a pattern."""
        config = self._config.now
        if not word or fold(word) in map(fold, (*config.projects, *config.agents)):
            return True
        return fold(word).isascii() and not fold(context.message.text).endswith("?")

    def _is_about_a_project(self, context: MessageContext, argument: str) -> bool:
        if ":" in fold(argument):
            return self._starter.is_meant("project", context, argument)
        return self._looks_like_a_name(context, argument)

    def _project(self, context: MessageContext, argument: str) -> Reply:
        name, colon, text = argument.replace("：", ":").partition(":")
        if colon and (text or context.message.attachments):
            return self._starter.start("project", context, argument)
        return _switch_project(context, name.strip())

    def _model(self, context: MessageContext, name: str) -> Reply:
        task = context.require_task() if context.task else context.new_task()
        names = (_DEFAULT, *self._config.now.agents[task.agent].models)
        if not name:
            return _choices("model", task.model or _DEFAULT, names)
        name = pick(name, names)
        model = None if name == _DEFAULT else name
        context.choose("model", model)
        if task.id != NEW:
            self._store.tasks.save(replace(task, model=model))
        return [phrase("From your next message on, the model is `{model}`.", model=name)]

    def _effort(self, context: MessageContext, name: str) -> Reply:
        task = context.require_task() if context.task else context.new_task()
        if not (efforts := self._runner.traits(task.agent).efforts):
            return [phrase("{agent} has no setting for reasoning effort.", agent=task.agent)]
        if not name:
            return _choices("effort", task.effort or _DEFAULT, (_DEFAULT, *efforts))
        name = pick(_EFFORTS_IN_CHINESE.get(name, name), (_DEFAULT, *efforts))
        effort = None if name == _DEFAULT else name
        context.choose("effort", effort)
        if task.id != NEW:
            self._store.tasks.save(replace(task, effort=effort))
        return [phrase("From your next message on, the effort is `{effort}`.", effort=name)]

    def _looks_like_an_effort(self, context: MessageContext, word: str) -> bool:
        return word in _EFFORTS_IN_CHINESE or self._looks_like_a_name(context, word)

    def _sessions(self, context: MessageContext, name: str) -> Reply:
        task = context.new_task()
        past = {_name(s): s for s in self._runner.past_sessions(task.project, task.agent)}
        if not past:
            return [
                phrase("The owner has no terminal sessions in `{project}`.", project=task.project)
            ]
        if not name:
            lines = (
                phrase(
                    "`session {name}` {time}: {title}",
                    name=name,
                    time=time.strftime("%m-%d %H:%M", time.localtime(session.changed_at)),
                    title=session.title,
                )
                for name, session in list(past.items())[:_MOST_SESSIONS]
            )
            return [*map(Bullet, lines), phrase("Send one of these to continue that session here.")]
        session = past[pick(name, past)]
        task = self._admission.store_new(replace(task, title=session.title, resume=session.token))
        context.switch_to(task.id)
        self._audit.try_append("admin", action="session", task=task.id, person=context.member.id)
        return [phrase("Your next message here continues task `{task}`.", task=task.id)]

    def commands(self) -> tuple[ChatCommand, ...]:
        choice = partial(ChatCommand, takes=ONE_WORD, only_if=self._looks_like_a_name)
        return (
            ChatCommand(
                ("project", "项目"),
                "project [NAME]",
                phrase("the project; `project NAME: TEXT` is for one task"),
                self._project,
                takes=f"{ONE_WORD}|{WITH_TEXT}",
                only_if=self._is_about_a_project,
            ),
            ChatCommand(
                ("base", "基线"),
                "base REF: TEXT",
                phrase("the branch that one task starts from"),
                partial(self._starter.start, "base"),
                takes=WITH_TEXT,
                only_if=partial(self._starter.is_meant, "base"),
            ),
            choice(("agent", "智能体"), "agent [NAME]", phrase("the agent"), _agent),
            choice(("model", "模型"), "model [NAME]", phrase("the model"), self._model),
            choice(
                ("effort", "推理强度"),
                "effort [LEVEL]",
                phrase("how hard the model thinks"),
                self._effort,
                only_if=self._looks_like_an_effort,
            ),
            ChatCommand(
                ("sessions", "session", "会话"),
                "sessions",
                phrase("one of the owner's terminal sessions, to continue"),
                self._sessions,
                takes="([0-9a-f]{6})?",
                approvers_only=True,
            ),
        )


def _switch_project(context: MessageContext, name: str) -> Reply:
    if not name:
        task = context.task or context.new_task()
        return _choices("project", task.project, context.projects())
    name = pick(name, context.projects())
    context.choose("project", name)
    context.switch_to(None)
    return [phrase("Your next message starts a new task in `{project}`.", project=name)]


def _agent(context: MessageContext, name: str) -> Reply:
    task = context.require_task() if context.task else context.new_task()
    project = context.projects()[task.project]
    names = dict.fromkeys((project.agent, *project.agents))
    if not name:
        return _choices("agent", task.agent, names)
    name = pick(name, names)
    context.choose("project", task.project)
    context.choose("agent", name)
    context.switch_to(None)
    return [phrase("Your next message starts a new task with {agent}.", agent=name)]


def _name(session: PastSession) -> str:
    """Not its place in the list, which changes as the owner works."""
    return hashlib.sha256(session.token.encode(errors="replace")).hexdigest()[:6]
