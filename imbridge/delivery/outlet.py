"""All that the core can send to one chat."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from imbridge.background import Background, in_thread
from imbridge.delivery.compose import Composer, Markdown, Piece
from imbridge.delivery.courier import Courier
from imbridge.delivery.spool import Spool
from imbridge.ports.chat import Chat, ChatError, File, MessageRef
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.split import plain
from imbridge.store import Store
from imbridge.store.letters import Letter
from imbridge.values import Address, Request

_MOST_PARTS = 4  # a longer answer is sent as its first part and a file
_MOST_ERRANDS = 16


class Outlet:
    def __init__(
        self, name: str, chat: Chat, composer: Composer, store: Store, spool: Spool
    ) -> None:
        self.composer = composer
        self.courier = Courier(chat, store)
        self.live = Background()  # keeps cards and progress up to date
        self._errands = Background()
        self._store = store
        self._spool = spool
        self._resume(store.letters.unsent(name))

    @property
    def chat(self) -> Chat:
        return self.courier.chat

    @property
    def is_open(self) -> bool:
        return self.courier.opened.is_set()

    def render(self, pieces: Iterable[Piece]) -> tuple[str, ...]:
        return tuple(part.payload for part in self.chat.render(self.composer.document(pieces)))

    def say(self, address: Address, *pieces: Piece, task: str | None = None) -> None:
        """Deliver at least once, also across a restart. Joins the caller's transaction."""
        self.keep_and_send(*self._letter(address, pieces, task))

    def answer(self, request: Request, *pieces: Piece) -> None:
        """As `say`, and to the person directly if the bot can no longer post in the room."""
        letter, file = self._letter(request.address, pieces, request.task)
        refusal = phrase("The chat refused the answer of task `{task}`.", task=request.task)
        letter = replace(letter, if_refused=self.render([refusal]))
        if not request.address.place.direct:
            letter = replace(letter, fallback_user=request.member.user_id)
        self.keep_and_send(letter, file)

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
        letter = Letter(request.address, (), task=request.task, file_name=name)
        content = await asyncio.to_thread(self.composer.file, file.content)
        await in_thread(self._spool.write, letter.id, content)
        letter = replace(letter, without_file=refusal)
        self._store.when_possible(partial(self._store.letters.add, letter))
        self._send_spooled(letter, content)

    def hint(self, address: Address, *pieces: Piece, task: str | None = None) -> bool:
        """Send status, if there is quota to spare. False if it was dropped."""
        if not self.courier.has_spare(address.place) or len(self._errands) >= _MOST_ERRANDS:
            return False
        self._errands.start(self._offer(Letter(address, self.render(pieces), task=task)))
        return True

    def mark_seen(self, ref: MessageRef) -> None:
        if len(self._errands) < _MOST_ERRANDS:
            self._errands.start(self._mark_seen(ref))

    def keep_and_send(self, letter: Letter, file: bytes | None = None) -> None:
        self._store.when_possible(partial(self._store.letters.add, letter, file))
        self._store.after_commit(partial(self.courier.send, letter, file))

    def park(self, letter: Letter) -> None:
        """Store a letter that is sent only if the bridge dies before `unpark`."""
        self._store.when_possible(partial(self._store.letters.add, letter))

    def unpark(self, letter: Letter, instead: Letter) -> None:
        self._store.when_possible(partial(self._store.letters.swap, letter, instead))
        self.courier.send(instead)

    @property
    def idle(self) -> bool:
        return self.courier.idle and not self._errands

    async def flush(self, seconds: float) -> None:
        """What is not sent in this time is sent after the next start."""
        if self.is_open:
            await self.live.wait(seconds)
            await self.courier.flush(seconds)

    async def close(self) -> None:
        await self.live.close()
        await self._errands.close()
        await self.courier.close()

    def _resume(self, unsent: list[tuple[Letter, bytes | None, int]]) -> None:
        self._spool.keep_only({letter.id for letter, _, _ in unsent})
        for letter, file, sent in unsent:
            if file is not None or not letter.file_name:
                self.courier.send(letter, file, sent)
            elif (file := self._spool.read(letter.id)) is not None:
                self._send_spooled(letter, file)
            else:
                lost = phrase("The file `{name}` was lost in a restart.", name=letter.file_name)
                self.courier.send(replace(letter, parts=self.render([lost]), file_name=None))

    def _send_spooled(self, letter: Letter, content: bytes) -> None:
        remove = partial(self._spool.remove, letter.id)  # not before the letter is
        arrival = self.courier.send(letter, content).arrival
        arrival.add_done_callback(lambda _: self._store.when_possible(remove))

    def _letter(
        self, address: Address, pieces: Sequence[Piece], task: str | None
    ) -> tuple[Letter, bytes | None]:
        parts = self.render(pieces)
        if len(parts) <= _MOST_PARTS:
            return Letter(address, parts, task=task), None
        long = [piece for piece in pieces if isinstance(piece, Markdown)]
        whole = "\n\n".join(self._source(piece) for piece in long or pieces)
        pointer = phrase("That is the start. The whole answer is in the file below.")
        closing = self.render([pointer, *(p for p in pieces if long and p not in long)])
        letter = Letter(address, (parts[0], *closing), task=task, file_name="answer.md")
        return replace(letter, without_file=parts[1:]), whole.encode()

    def _source(self, piece: Piece) -> str:
        if isinstance(piece, Markdown):
            return self.composer.text(piece.text)
        return "\n".join(map(plain, self.composer.document([piece]).blocks))

    async def _offer(self, letter: Letter) -> None:
        with suppress(ChatError):
            await self.courier.offer(letter)

    async def _mark_seen(self, ref: MessageRef) -> None:
        with suppress(ChatError):
            await self.chat.mark_seen(ref)
