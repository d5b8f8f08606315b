"""Start a task for a program, once for each key."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from imbridge.access.rights import Access
from imbridge.chat.command import SHELL
from imbridge.chat.commands.starting import check_base
from imbridge.chat.sizes import LONGEST_MESSAGE
from imbridge.common.codes import unique_id
from imbridge.common.errors import failure
from imbridge.common.values import Address, Member, Request, Task, shortened
from imbridge.config.model import Project
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import MessageRef, Person, Quote
from imbridge.ports.phrase import phrase
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.outbox import OutboxEntry
from imbridge.store.reserve import Reserve
from imbridge.store.tasks import message_scope
from imbridge.tasks.admission import NEW, Admission

_LONGEST_QUOTES = 10**6  # characters, all together
_MOST_QUOTES = 20
_LONGEST_KEY = 200
_LONGEST_ECHO = 500
_POSTING_SECONDS = 60
_LOG = Person("log", doubt=phrase("was passed on by a program"))


@dataclass(frozen=True, slots=True)
class NewTask:
    """What a program asks for."""

    text: str
    project: str | None = None
    key: str | None = None
    base: str | None = None
    quotes: tuple[str, ...] = ()  # logs and others' words, which the agent gets as background


class TaskStarter:
    """Admits a program's request as it would a person's, and shows it in the room first."""

    def __init__(
        self,
        store: Store,
        reserve: Reserve,
        access: Access,
        admission: Admission,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
    ) -> None:
        self._store = store
        self._reserve = reserve
        self._access = access
        self._admission = admission
        self._runner = runner
        self._outboxes = outboxes
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def start(self, member: Member, address: Address, new: NewTask) -> str:
        """Returns the task's id. If it raises `Problem`, nothing was started."""
        _check_size(new)
        name, project = self._project(member, address, new.project)
        request_id = _id_of_key(member, name, new.key) if new.key else unique_id()
        async with self._locks.setdefault(request_id, asyncio.Lock()):
            if earlier := self._store.inbox.task_of(request_id):
                return earlier
            text = new.text.strip()
            task = Task(
                *(NEW, name, project.folder, project.agent, None, text),
                *(member.id, address.room),
                base=new.base or None,
            )
            quotes = tuple(Quote(_LOG, each) for each in new.quotes if each.strip())
            request = Request(request_id, NEW, member, address, text, origin="api", quotes=quotes)
            if SHELL.match(text):
                request = replace(request, text=text[1:].strip(), kind="shell")
            self._check(task, project, request)
            return self._accept(task, request, await self._announce(request, text))

    def _project(self, member: Member, address: Address, typed: str | None) -> tuple[str, Project]:
        projects = self._access.projects(member, address)
        for name, project in projects.items():
            if not typed or name.casefold() == typed.strip().casefold():
                return name, project
        if not projects:
            raise failure(f"No project can be used in {address.room_or_topic}.")
        raise failure(f"The projects in {address.room_or_topic} are: {', '.join(projects)}.")

    def _check(self, task: Task, project: Project, request: Request) -> None:
        if task.base:
            check_base(task.project, project, task.base)
        if request.kind == "shell" and request.quotes:
            raise failure("Piped text and quotes reach only the agent, not a `!` command.")
        if request.kind != "shell" and self._runner.traits(task.agent).commands_only:
            raise failure("This project has no agent. Start a command with `!`, as in `!ls`.")
        if request.kind != "shell" and self._reserve.disk_is_full:
            raise failure("The bridge's disk is full.")
        self._admission.check(task, request)

    async def _announce(self, request: Request, text: str) -> MessageRef:
        """So that no work is done for a room that nobody reads."""
        outbox = self._outboxes[request.address.chat]
        said = shortened(outbox.composer.text(text), _LONGEST_ECHO)
        news = phrase("{program} asks: {text}", program=request.member, text=said)
        sending = outbox.send_unstored(OutboxEntry(request.address, outbox.render([news])))
        try:
            with suppress(TimeoutError):
                if ref := await asyncio.wait_for(asyncio.shield(sending.arrival), _POSTING_SECONDS):
                    return ref
        finally:
            sending.withdrawn = True
        room, cause = request.address.room, sending.refusal or "the chat does not answer"
        raise failure(f"Nothing was started. The bot cannot post in {room}: {cause}")

    def _accept(self, task: Task, request: Request, opening: MessageRef) -> str:
        address = replace(request.address, reply_to=opening.id)
        if self._outboxes[address.chat].chat.abilities.threads:
            address = replace(address, place=replace(address.place, thread=opening.id))
        self._access.require(request.member, address, task)  # a reload may have come between
        self._reserve.make_room()
        with self._store.transaction(synced=True):
            task_id = self._admission.accept(task, replace(request, address=address)).task
            self._store.tasks.bind(message_scope(address, opening.id), task_id)
        return task_id


def _check_size(new: NewTask) -> None:
    if not new.text.strip():
        raise failure("The task's text is empty.")
    if len(new.text) > LONGEST_MESSAGE:
        raise failure(f"A task's text can have {LONGEST_MESSAGE:,} characters. Quote the rest.")
    if len(new.quotes) > _MOST_QUOTES or sum(map(len, new.quotes)) > _LONGEST_QUOTES:
        raise failure(
            f"A task can have {_MOST_QUOTES} quotes, of {_LONGEST_QUOTES:,} characters in all. "
            "Send the end of a longer log."
        )
    if len(new.key or "") > _LONGEST_KEY:
        raise failure(f"A key can have {_LONGEST_KEY} characters.")


def _id_of_key(member: Member, project: str, key: str) -> str:
    """The request's own id stands for the key, so the two are stored and pruned together."""
    return hashlib.sha256(json.dumps([member.id, project, key]).encode()).hexdigest()[:32]
