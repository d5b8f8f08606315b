"""All that the core can send to one chat."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.common.values import Address, Request
from imbridge.delivery.compose import Composer, Piece
from imbridge.delivery.kept_quotas import KeptQuotas
from imbridge.delivery.long_text import Renderer
from imbridge.delivery.send_queue import PendingSend
from imbridge.delivery.sender import OutboxSender
from imbridge.delivery.spool import Spool
from imbridge.delivery.stray_copies import StrayCopies
from imbridge.ports.chat import Chat, ChatError, Draft, File, MessageRef, Part
from imbridge.ports.chat_features import HasCommandMenu
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store import Store
from imbridge.store.outbox import OutboxEntry, Unsent
from imbridge.util.background import Background, in_thread
from imbridge.util.clock import SYSTEM_CLOCK, Clock

log = logging.getLogger(__name__)

_MOST_STATUS_SENDS = 16
_HEAD_START = 0.005  # seconds; the agent gets a request before the chat is told that it was seen


class Outbox:
    """Stores and sends all messages to one chat."""

    def __init__(
        self,
        name: str,
        chat: Chat,
        composer: Composer,
        store: Store,
        spool: Spool,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.composer = composer
        self.sender = OutboxSender(
            chat, store, spool, clock, self._instead_of_file, self._unconfirmed
        )
        self.clock = clock
        self.live = Background()  # keeps cards and progress up to date
        self.stray_copies = StrayCopies(store, self.store_and_send)
        self._status_sends = Background()
        self._store = store
        self._spool = spool
        self._kept_quotas = KeptQuotas(store, name, self.sender.quotas)
        self._resume(store.outbox.unsent(name))

    @property
    def chat(self) -> Chat:
        return self.sender.chat

    @property
    def is_open(self) -> bool:
        return self.sender.opened.is_set()

    def render(self, pieces: Iterable[Piece]) -> tuple[str, ...]:
        return self._renderer.render(pieces)

    def draft(self, pieces: Iterable[Piece]) -> Part:
        return self.chat.render(Draft(self.composer.document(pieces)))[0]

    def send(self, address: Address, *pieces: Piece, task: str | None = None) -> None:
        """Deliver at least once, also across a restart. Joins the caller's transaction."""
        self.store_and_send(*self._renderer.fill(OutboxEntry(address, (), task=task), pieces))

    def answer(self, request: Request, *pieces: Piece) -> None:
        """As `send`, and to the person directly if the bot can no longer post in the room."""
        entry, file = self._renderer.fill(
            OutboxEntry(request.address, (), task=request.task), pieces
        )
        refusal = phrase("The chat refused the answer of task `{task}`.", task=request.task)
        entry = replace(entry, if_refused=self.render([refusal]))
        if not (request.address.place.direct or request.member.program):
            entry = replace(entry, fallback_user=request.member.user_id)
        self.store_and_send(entry, file)

    async def send_file(self, request: Request, file: File) -> None:
        name = self.composer.text(file.name)
        if len(file.content) > (limit := self.chat.abilities.upload_limit):
            raise Problem(
                phrase(
                    "`{name}` is larger than the {size} MB that this chat takes.",
                    name=name,
                    size=limit // 10**6,
                )
            )
        refusal = self.render([phrase("The chat refused the file `{name}`.", name=name)])
        entry = OutboxEntry(request.address, (), task=request.task, file_name=name)
        content = await asyncio.to_thread(self.composer.file, file.content)
        spooled = await in_thread(self._spool.write, entry.id, content)
        self._store_and_send(replace(entry, without_file=refusal), None if spooled else content)

    def send_if_quota(self, address: Address, *pieces: Piece, task: str | None = None) -> bool:
        """Send status, if there is quota to spare. False if it was dropped."""
        if (
            not self.sender.has_quota_left(address.place)
            or len(self._status_sends) >= _MOST_STATUS_SENDS
        ):
            return False
        self._status_sends.start(
            self._try_send(OutboxEntry(address, self.render(pieces), task=task))
        )
        return True

    async def offer_commands(self, menu: Mapping[str, Phrase]) -> None:
        """Fill the platform's menu of commands, if it has one, once the chat is open."""
        if isinstance(self.chat, HasCommandMenu):
            await self.sender.opened.wait()
            try:
                translated = {name: self.composer.text(help) for name, help in menu.items()}
                await self.chat.set_command_menu(translated)
            except ChatError as error:
                log.warning("The menu of commands could not be set: %s", error)

    def mark_seen(self, ref: MessageRef) -> None:
        if len(self._status_sends) < _MOST_STATUS_SENDS:
            self._status_sends.start(self._mark_seen(ref))

    def store_and_send(self, entry: OutboxEntry, file: bytes | None = None) -> None:
        spooled = file is not None and self._spool.write(entry.id, file)
        self._store_and_send(entry, None if spooled else file)

    def _store_and_send(self, entry: OutboxEntry, in_memory: bytes | None) -> None:
        self._store.when_possible(partial(self._store.outbox.add, entry))
        self._store.after_commit(partial(self.sender.send, entry, in_memory))

    def send_unstored(self, entry: OutboxEntry, file: bytes | None = None) -> PendingSend:
        """For a card, which no restart outlasts."""
        spooled = file is not None and self._spool.write(entry.id, file)
        return self.sender.send(entry, None if spooled else file)

    def store_for_crash(self, entry: OutboxEntry) -> None:
        """Store an entry that is sent only if the bridge dies before `replace_stored`."""
        self._store.when_possible(partial(self._store.outbox.add, entry))

    def replace_stored(self, entry: OutboxEntry, instead: OutboxEntry) -> None:
        self._store.when_possible(partial(self._store.outbox.swap, entry, instead))
        self.sender.send(instead)

    @property
    def idle(self) -> bool:
        return self.sender.idle and not self._status_sends

    async def flush(self, seconds: float) -> None:
        """What is not sent in this time is sent after the next start."""
        if self.is_open:
            await self.live.wait(seconds)
            await self.sender.flush(seconds)

    async def close(self) -> None:
        await self.live.close()
        await self._status_sends.close()
        await self.sender.close()
        self._kept_quotas.save()

    @property
    def _renderer(self) -> Renderer:
        return Renderer(self.chat, self.composer)

    def _resume(self, unsent: list[Unsent]) -> None:
        self._spool.keep_only({each.entry.id for each in unsent})
        for each in unsent:
            entry = each.entry
            if entry.file_name and each.file is None and not self._spool.size(entry.id):
                lost = phrase("The file `{name}` was lost in a restart.", name=entry.file_name)
                entry = replace(entry, parts=(*entry.parts, *self.render([lost])), file_name=None)
            # The earlier run may have ended between a post and its receipt.
            self.sender.send(entry, each.file, each.sent).in_doubt_since = each.stored_at

    async def _instead_of_file(self, pending: PendingSend) -> tuple[str, ...]:
        entry = pending.entry
        if entry.shown is None:
            return entry.without_file
        content = pending.file or await asyncio.to_thread(self._spool.read, entry.id) or b""
        return await self._renderer.spell_out(content.decode(errors="replace")[entry.shown :])

    def _unconfirmed(self, entry: OutboxEntry) -> None:
        """Tried only once, since its receipt is likely to be lost as well."""
        if entry.task:
            doubt = phrase(
                "The chat did not confirm a message of task `{task}`. If it is missing, ask again.",
                task=entry.task,
            )
            notice = OutboxEntry(entry.address, self.render([doubt]), task=entry.task)
            self._status_sends.start(self._try_send(notice))

    async def _try_send(self, entry: OutboxEntry) -> None:
        with suppress(ChatError):
            await self.sender.try_send(entry)

    async def _mark_seen(self, ref: MessageRef) -> None:
        await asyncio.sleep(_HEAD_START)
        with suppress(ChatError):
            await self.chat.mark_seen(ref)
