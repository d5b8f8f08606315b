"""Post a real card and wait for the click, which nothing but a person's client can prove."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import click

from approvals_cards import Button, Card
from imbridge.common.codes import unique_id
from imbridge.common.values import Member
from imbridge.delivery.compose import Composer
from imbridge.doctor.chats import opened
from imbridge.doctor.people import PAIR_AN_APPROVER
from imbridge.ports.chat import Chat, ChatError, Click, Finding, Message, Place
from imbridge.ports.phrase import phrase
from imbridge.ports.settings import ChatSettings
from imbridge.store.inbox import Inbox
from imbridge.util.background import cancel

_CONNECT_SECONDS = 45
_CLICK_SECONDS = 300


class _Trial:
    """Listens in the bridge's stead. Whoever writes meanwhile is told to write again."""

    def __init__(
        self, name: str, chat: Chat, approvers: Collection[str], composer: Composer, inbox: Inbox
    ) -> None:
        self._name = name
        self._chat = chat
        self._approvers = approvers
        self._composer = composer
        self._inbox = inbox
        self._memory: dict[str, str] = {}
        self._told: set[str] = set()
        self._token = f"doctor-{unique_id()}"
        self._connected: asyncio.Future[None] = asyncio.Future()
        self._clicked: asyncio.Future[Member] = asyncio.Future()

    async def run(self, place: Place, seconds: float) -> Member | None:
        """Who clicked, if anyone did."""
        listening = asyncio.create_task(self._chat.listen(self))
        try:
            if not await _arrived(self._connected, listening, _CONNECT_SECONDS):
                raise TimeoutError
            card = self._card()
            part = self._chat.render(card)[0]
            posted = await self._chat.post(place, part, key=self._token)
            status = phrase("⌛ Expired: nobody decided in time.")
            try:
                click.echo(
                    f"        A card is in {place.room}. Press Approve within {seconds:g} s."
                )
                if not await _arrived(self._clicked, listening, seconds):
                    return None
                status = phrase("✅ Approved by {people}", people=self._clicked.result())
                return self._clicked.result()
            finally:
                ended = replace(card, buttons=(), status=self._composer.text(status))
                await self._chat.revise(posted, self._chat.render(ended)[0])
        finally:
            await cancel(listening)

    def _card(self) -> Card:
        text = self._composer.text
        return Card(
            title=text(phrase("A test card")),
            body="imbridge doctor --send-card",
            syntax="sh",
            notes=(text(phrase("Approving this runs nothing. It shows that cards work.")),),
            buttons=(Button(text(phrase("Approve")), self._token, "approve"),),
        )

    async def accept(self, message: Message) -> None:
        # Noted as seen, or a platform that keeps history would have the bridge run it as well.
        if not message.addressed or not self._inbox.first_sight(f"{self._name} {message.key}"):
            return
        if message.sender.id not in self._told:
            self._told.add(message.sender.id)
            said = phrase("The bot is being checked and takes no messages. Send yours again later.")
            part = self._chat.render(self._composer.document([said]))[0]
            with suppress(ChatError):  # its room is not what is being checked
                await self._chat.post(
                    message.ref.place, part, key=unique_id(), reply_to=message.ref.id
                )

    async def click(self, click: Click) -> str | None:
        if click.token != self._token or self._clicked.done():
            result = phrase("That card has expired or was already decided. Nothing was changed.")
        elif click.sender.doubt or click.sender.id not in self._approvers:
            result = phrase("You are not an approver, so you cannot decide this card.")
        else:
            self._clicked.set_result(Member.of(self._name, click.sender))
            result = phrase("Approved.")
        return self._composer.text(result) if self._chat.abilities.private_notices else None

    def alive(self) -> None:
        if not self._connected.done():
            self._connected.set_result(None)

    def admits(self, user_id: str) -> bool:
        return user_id in self._approvers

    def recall(self, name: str) -> str | None:
        return self._memory.get(name)

    def remember(self, name: str, value: str) -> None:
        self._memory[name] = value

    async def settle(self) -> bool:
        return True

    def nobody_left(self) -> None:
        """The wait ends when `listen` returns."""


async def _arrived(
    wanted: asyncio.Future[None] | asyncio.Future[Member],
    listening: asyncio.Task[None],
    seconds: float,
) -> bool:
    """Raises what broke the connection meanwhile."""
    await asyncio.wait((wanted, listening), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    if listening.done() and not wanted.done():
        listening.result()
    return wanted.done()


async def try_card(
    name: str,
    settings: ChatSettings,
    approvers: list[str],
    composer: Composer,
    inbox: Inbox,
    seconds: float,
) -> Finding:
    """`seconds` is the life of an ordinary card, which this one does not exceed."""
    if not approvers:
        return Finding(False, "no card was sent, since nobody could approve it", PAIR_AN_APPROVER)
    try:
        async with opened(name, settings) as (chat, _):
            if settings.approvals_room:
                place = Place(settings.approvals_room)
            else:
                place = await chat.direct_place(settings.approvals_user or approvers[0])
            trial = _Trial(name, chat, approvers, composer, inbox)
            clicker = await trial.run(place, min(seconds, _CLICK_SECONDS))
    except (ChatError, TimeoutError) as error:
        fix = "Have the approver write to the bot first, or add the bot to `approvals_room`."
        return Finding(False, f"the card failed: {str(error) or 'no connection in time'}", fix)
    if clicker is None:
        fix = f"If it was blank, or its button did nothing, see docs/{name}.md."
        return Finding(False, "a card was sent, but no approver's click came back", fix)
    return Finding(True, f"cards work: {clicker} approved one")
