"""One message from an allowed person: which task it belongs to, and how to make work of it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from imbridge.access.rights import Access
from imbridge.chat.destination import project_in_lead
from imbridge.common.codes import unique_id
from imbridge.common.slash import refuse_slash_word
from imbridge.common.values import Address, Member, Request, RequestKind, Task
from imbridge.config.live import LiveConfig
from imbridge.config.model import Project
from imbridge.delivery.compose import Piece
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.tasks import conversation_scope, message_scope, person_scope
from imbridge.tasks.admission import NEW, Admission
from imbridge.util.background import Background

Choice = Literal["project", "agent", "model", "effort", "plan"]


class MessageContext:
    """One message, with its sender, its task and the choices that the sender has made."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        access: Access,
        admission: Admission,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
        jobs: Background,
        chat: str,
        message: Message,
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._admission = admission
        self._runner = runner
        self._jobs = jobs
        self.message = message
        self.member = Member.of(chat, message.sender)
        self.address = Address(chat, message.ref.place, message.ref.id)
        self.outbox = outboxes[chat]
        self.submitted: Request | None = None  # the work that was made of it

    @cached_property
    def task(self) -> Task | None:
        """That of its thread; else of the message it replies to; else its sender's in the room."""
        own = conversation_scope(self.address, self.member)
        if thread := self.address.place.thread:
            scopes = [own, message_scope(self.address, thread)]
        elif replies_to := self.message.replies_to:
            scopes = [message_scope(self.address, replies_to), own]
        else:
            scopes = [own]
        task = self._store.tasks.bound(*scopes)
        return task if task and self._access.is_current(task) else None

    @property
    def is_approver(self) -> bool:
        return self._access.is_approver(self.member)

    def require_task(self, task_id: str = "") -> Task:
        """The conversation's task, or the one named, if this person may use it here."""
        task = self._store.tasks.get(task_id.lower()) if task_id else self.task
        if task_id and not (task and self.can_see(task)):
            raise Problem(phrase("There is no task `{task}`.", task=task_id))
        if task is None:
            raise Problem(phrase("There is no task here yet. `tasks` lists the recent ones."))
        self._access.require(self.member, self.address, task)
        return task

    def can_see(self, task: Task) -> bool:
        """A task from another room, a direct message say, is its creator's own business."""
        return task.room == self.address.room or task.creator == self.member.id

    def switch_to(self, task_id: str | None) -> None:
        self._store.tasks.bind(conversation_scope(self.address, self.member), task_id)
        self.task = self._store.tasks.get(task_id) if task_id else None

    def chosen(self, choice: Choice) -> str | None:
        """What this person last chose in this room."""
        return self._store.notes.get(f"{choice} {person_scope(self.address, self.member)}")

    def choose(self, choice: Choice, value: str | None) -> None:
        self._store.notes.set(f"{choice} {person_scope(self.address, self.member)}", value)

    def projects(self) -> dict[str, Project]:
        if projects := self._access.projects(self.member, self.address):
            return projects
        raise Problem(
            phrase(
                "You have no project in this room. The owner can add `{room}` to a project's "
                "`rooms`, or `{person}` to its `users`.",
                room=self.address.room_or_topic,
                person=self.member.id,
            )
        )

    def new_task(self, title: str = "", name: str | None = None) -> Task:
        """Not stored yet. Choices that the owner no longer allows give way to the defaults."""
        projects = self.projects()
        name = name or self.chosen("project")
        name = name if name in projects else next(iter(projects))
        project = projects[name]
        agent = self.chosen("agent")
        agent = agent if agent in project.agents else project.agent
        model = self.chosen("model")
        model = model if model in self._config.now.agents[agent].models else None
        creator, room = self.member.id, self.address.room
        effort = self.chosen("effort")
        effort = effort if effort and effort in self._runner.traits(agent).efforts else None
        return Task(NEW, name, project.folder, agent, model, title, creator, room, effort=effort)

    def project_named_in(self, text: str) -> str | None:
        """As in "In cors, fix it". Raises if this person may not use that project here."""
        name = project_in_lead(text, self._config.now.projects)
        if name and name not in self.projects():
            raise Problem(
                phrase(
                    "Nothing was started: you cannot use project `{project}` here. If you meant "
                    "no project, start with other words.",
                    project=name,
                )
            )
        return name

    def reply_later(self, reply: Callable[[], Awaitable[Sequence[Piece]]]) -> Sequence[Piece]:
        """For a command that has to look at processes, which must not hold up the event loop."""

        async def job() -> None:
            if pieces := await reply():
                self.outbox.send(self.address, *pieces)

        self._jobs.start(job())
        return []

    def request(self, task: Task, text: str, kind: RequestKind) -> Request:
        message = self.message
        return Request(
            unique_id(),
            task.id,
            self.member,
            self.address,
            text,
            kind,
            quotes=message.quotes,
            attachments=message.attachments,
            unsupported=message.unsupported,
        )

    def submit(
        self,
        text: str,
        kind: RequestKind = "work",
        task: Task | None = None,
        publish: Publish | None = None,
    ) -> None:
        """To the conversation's task, unless another is given."""
        task = task or self._task_for(text, kind)
        if not task.title and task.id == NEW:
            task = replace(task, title=", ".join(each.name for each in self.message.attachments))
        if kind in ("work", "plan") and self._runner.traits(task.agent).commands_only:
            raise Problem(
                phrase(
                    "There is no agent here, only a shell. Start a command with `!`, as in `!ls`. "
                    "`help` lists the rest."
                )
            )
        if kind in ("work", "plan") and not self._config.now.projects[task.project].skills:
            refuse_slash_word(text)
        request = self._admission.submit(
            task, replace(self.request(task, text, kind), publish=publish)
        )
        self._store.tasks.bind(message_scope(self.address, self.message.ref.id), request.task)
        self._store.tasks.bind(conversation_scope(self.address, self.member), request.task)
        self._store.after_commit(lambda: self.outbox.mark_seen(self.message.ref))
        self.submitted = request

    def _task_for(self, text: str, kind: RequestKind) -> Task:
        named = self.project_named_in(text) if kind in ("work", "plan") else None
        if self.task and named not in (None, self.task.project):
            raise Problem(
                phrase(
                    "Nothing was started: this task is in `{project}`. Write `project {other}: "
                    "TEXT` for a task in `{other}`, or start with other words to stay here.",
                    project=self.task.project,
                    other=named,
                )
            )
        return self.task or self.new_task(text, named)


OpenContext = Callable[[str, Message], MessageContext]  # takes the chat's name
