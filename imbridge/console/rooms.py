"""Where work from the console is answered. A task always belongs to a room of the chat."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from imbridge.access.rights import Access
from imbridge.common.values import Address, Member, Task
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError, Place
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import Store

_REQUESTS_SEARCHED = 50


class Rooms:
    """The bridge cannot ask who is in a room, so it goes by where a person has spoken."""

    def __init__(
        self, config: LiveConfig, store: Store, access: Access, outboxes: Mapping[str, Outbox]
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._outboxes = outboxes
        self._direct_places: dict[str, Place] = {}  # or each update of a page would ask the chat

    async def for_new_task(self, member: Member) -> list[Address]:
        """Their direct messages first. An approver also has the rooms that projects name."""
        rooms = self._store.task_search.groups_of(member)
        for name, project in self._config.now.projects.items():
            rooms += project.rooms if self._access.may_decide(member, name) else ()
        own = [room.partition(":")[2] for room in rooms if room.startswith(f"{member.chat}:")]
        direct = await self._direct_place(member)
        places = {direct.room: direct} if direct else {}
        for room in own:
            places.setdefault(room, Place(room))
        return [Address(member.chat, place) for place in places.values()]

    def of_task(self, member: Member, task: Task) -> Address:
        """Where this person last spoke in it, or else where it last went on in a group."""
        requests = [each for each, _ in self._store.inbox.conversation(task.id, _REQUESTS_SEARCHED)]
        own = [each.address for each in requests if each.member.id == member.id]
        shared = [each.address for each in requests if not each.address.place.direct]
        if addresses := own or [each for each in shared if each.chat == member.chat]:
            return replace(addresses[-1], reply_to=None)
        raise Problem(phrase("Continue this task in the chat, with `resume {task}`.", task=task.id))

    async def _direct_place(self, member: Member) -> Place | None:
        if member.id not in self._direct_places:
            with suppress(ChatError):
                chat = self._outboxes[member.chat].chat
                self._direct_places[member.id] = await chat.direct_place(member.user_id)
        return self._direct_places.get(member.id)
