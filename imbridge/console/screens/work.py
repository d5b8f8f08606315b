"""Start a task, reply to one, stop it, undo it and publish it."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from imbridge.access.rights import Access
from imbridge.chat.command import SHELL
from imbridge.chat.sizes import LONGEST_MESSAGE, MOST_ATTACHMENTS
from imbridge.common.codes import unique_id
from imbridge.common.values import Address, Request, RequestKind, Task, shortened
from imbridge.console.rooms import Rooms
from imbridge.console.visibility import Visibility
from imbridge.console.visit import Done, Page, Visit
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import Attachment
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.publishing import Publish
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.reserve import Reserve
from imbridge.tasks.admission import NEW, Admission
from imbridge.tasks.control import TaskControl

_LONGEST_ECHO = 500  # characters
_LONGEST_KEY = 64


class WorkActions:
    """Makes requests like a chat's. Each is shown in its room, and answered there too."""

    def __init__(
        self,
        store: Store,
        reserve: Reserve,
        access: Access,
        admission: Admission,
        control: TaskControl,
        runner: Runner,
        outboxes: Mapping[str, Outbox],
        visibility: Visibility,
        rooms: Rooms,
    ) -> None:
        self._store = store
        self._reserve = reserve
        self._access = access
        self._admission = admission
        self._control = control
        self._runner = runner
        self._outboxes = outboxes
        self._visibility = visibility
        self._rooms = rooms

    async def new_task(self, visit: Visit) -> Page:
        choices = [
            (project, address)
            for address in await self._rooms.for_new_task(visit.member)
            for project in self._access.projects(visit.member, address)
        ]
        return Page("new", phrase("New task"), {"choices": choices})

    async def start(self, visit: Visit) -> Done:
        member, (room, _, name) = visit.member, visit.text("where").partition(" ")
        address = next((a for a in await self._rooms.for_new_task(member) if a.room == room), None)
        if not (address and (project := self._access.projects(member, address).get(name))):
            raise Problem(
                phrase(
                    "{person} may not use project `{project}` here.", person=member, project=name
                )
            )
        title = visit.text("text") or ", ".join(file.name for file in visit.files)
        task = Task(NEW, name, project.folder, project.agent, None, title, member.id, room)
        started = await self._send_message(visit, task, address)
        return Done(phrase("Sent."), f"/tasks/{started}" if started else "/tasks")

    async def reply(self, visit: Visit) -> Done:
        await self._send_message(visit, *self._task(visit))
        return Done(phrase("Sent."))

    async def undo(self, visit: Visit) -> Done:
        return self._command(visit, "undo")

    async def push(self, visit: Visit) -> Done:
        return self._command(visit, "publish", Publish(pull_request=False))

    async def pull_request(self, visit: Visit) -> Done:
        return self._command(visit, "publish", Publish(pull_request=True))

    async def stop(self, visit: Visit) -> Done:
        member = visit.member
        task = self._visibility.task(member, visit.text("task")).task
        if not self._access.is_approver(member):
            self._access.require(member, self._rooms.of_task(member, task), task)
        reason = phrase("Stopped by {person}.", person=member)
        why = phrase("{person} stopped it", person=member)
        stopped = await self._control.stop_from_outside(task.id, member.id, reason, why)
        return Done(phrase("Stopped.") if stopped else phrase("Nothing is running."))

    def _task(self, visit: Visit) -> tuple[Task, Address]:
        task = self._visibility.task(visit.member, visit.text("task")).task
        address = self._rooms.of_task(visit.member, task)
        self._access.require(visit.member, address, task)
        return task, address

    def _command(self, visit: Visit, kind: RequestKind, wish: Publish | None = None) -> Done:
        task, address = self._task(visit)
        text = wish.command if wish else kind
        request = Request(unique_id(), NEW, visit.member, address, text, kind, publish=wish)
        self._submit(visit, task, request, text)
        return Done(phrase("Sent."), f"/tasks/{task.id}")

    async def _send_message(self, visit: Visit, task: Task, address: Address) -> str | None:
        typed = visit.text("text")
        is_command = bool(SHELL.match(typed))
        self._check(visit, task, is_command=is_command)
        request = Request(unique_id(), NEW, visit.member, address, typed)
        if is_command:
            request = replace(request, text=typed[1:].strip(), kind="shell")
        elif visit.text("plan"):
            request = replace(request, kind="plan")
        uploads, taken = self._store.uploads, None
        attachments: list[Attachment] = []
        try:
            for file in visit.files:
                attachments.append(await asyncio.to_thread(uploads.add, file))
            echo = " ".join((typed, *(f"📎 {file.name}" for file in visit.files)))
            taken = self._submit(visit, task, replace(request, attachments=(*attachments,)), echo)
        finally:
            for attachment in () if taken else attachments:
                uploads.remove(attachment)
        return taken

    def _check(self, visit: Visit, task: Task, *, is_command: bool) -> None:
        if not (visit.text("text") or visit.files):
            raise Problem(phrase("Write something first, or attach a file."))
        if len(visit.text("text")) > LONGEST_MESSAGE:
            raise Problem(
                phrase(
                    "A message can have {count} characters. Send more as a file.",
                    count=f"{LONGEST_MESSAGE:,}",
                )
            )
        if len(visit.files) > MOST_ATTACHMENTS:
            raise Problem(phrase("A message can have {count} files.", count=MOST_ATTACHMENTS))
        if is_command and visit.files:
            raise Problem(phrase("Files reach only the agent, not a `!` command."))
        if not is_command and self._runner.traits(task.agent).commands_only:
            raise Problem(phrase("There is no agent here. Start a command with `!`, as in `!ls`."))
        if not is_command and self._reserve.disk_is_full:
            raise Problem(phrase("The bridge's disk is full. Free some space, or ask the owner."))

    def _submit(self, visit: Visit, task: Task, request: Request, echo: str) -> str | None:
        """Returns the task's id, or None for a form that is sent again after a lost reply."""
        key = f"console {visit.device.id} {visit.text('key')[:_LONGEST_KEY] or request.id}"
        outbox = self._outboxes[request.address.chat]
        said = shortened(outbox.composer.text(echo), _LONGEST_ECHO)
        self._reserve.make_room()
        with self._store.transaction(synced=True):
            if not self._store.inbox.first_sight(key):
                return None
            task_id = self._admission.submit(task, request).task
            news = phrase("{person}, from the console: {text}", person=visit.member, text=said)
            outbox.send(request.address, news, task=task_id)
        return task_id
