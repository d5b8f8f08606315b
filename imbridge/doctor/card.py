"""Post a real card and wait for the click, which nothing but a person's client can prove."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from imbridge.common.codes import unique_id
from imbridge.common.paths import Home
from imbridge.common.values import Member
from imbridge.config.editing import ConfigFile
from imbridge.delivery.compose import Composer
from imbridge.doctor.chats import opened
from imbridge.doctor.people import PAIR_AN_APPROVER
from imbridge.doctor.sample_cards import END, Sample, samples
from imbridge.ports.chat import (
    CardStyle,
    Chat,
    ChatError,
    Click,
    Finding,
    Message,
    MessageRef,
    Place,
    Refused,
)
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
        self._samples = {sample.token: sample for sample in samples(chat, composer)}
        self._posted: dict[Sample, MessageRef] = {}
        self._connected: asyncio.Future[None] = asyncio.Future()
        self._clicked: asyncio.Future[tuple[Member, Sample]] = asyncio.Future()

    async def run(self, place: Place, seconds: float) -> tuple[Member, CardStyle] | None:
        """Who clicked, and the style of that card, if anyone did."""
        listening = asyncio.create_task(self._chat.listen(self))
        try:
            if not await _arrived(self._connected, listening, _CONNECT_SECONDS):
                raise TimeoutError
            try:
                await self._post_all(place)
                click.echo(f"        {self._instructions(place, seconds)}")
                if not await _arrived(self._clicked, listening, seconds):
                    return None
                member, sample = self._clicked.result()
                return member, sample.style
            finally:
                await self._close_all()
        finally:
            await cancel(listening)

    async def _post_all(self, place: Place) -> None:
        for sample in self._samples.values():
            part = sample.style.render(sample.card)[0]
            try:
                self._posted[sample] = await self._chat.post(place, part, key=sample.token)
            except Refused as refusal:
                if not self._posted and sample is [*self._samples.values()][-1]:
                    raise
                click.echo(f"        No card in style {sample.style.name}: {refusal}")

    def _instructions(self, place: Place, seconds: float) -> str:
        if len(self._samples) == 1:
            return f"A card is in {place.room}. Approve it within {seconds:g} s."
        return (
            f"A card in each style is in {place.room}. Within {seconds:g} s, press Approve on the "
            f"first that ends with {END}.\n        If nothing happens, go on to the next."
        )

    async def _close_all(self) -> None:
        member, clicked = self._clicked.result() if self._clicked.done() else (None, None)
        for sample, ref in self._posted.items():
            if sample is clicked:
                status = phrase("✅ Approved by {people}", people=member)
            elif clicked:
                status = phrase("⏹ Withdrawn: another test card was chosen.")
            else:
                status = phrase("⌛ Expired: nobody decided in time.")
            ended = replace(sample.card, buttons=(), status=self._composer.text(status))
            try:
                await self._chat.revise(ref, sample.style.render(ended)[0])
            except ChatError:
                if sample is clicked:  # a card that keeps its buttons does not work
                    raise

    async def accept(self, message: Message) -> None:
        # Noted as seen, or a platform that keeps history would have the bridge run it as well.
        voted = [sample for sample in self._posted if sample.is_approved_by(message)]
        key = f"{self._name} {message.key}"
        if not (message.addressed or voted) or not self._inbox.first_sight(key):
            return
        if voted:
            await self.click(Click(message.key, message.sender, voted[0].token))
        elif message.sender.id not in self._told:
            self._told.add(message.sender.id)
            said = message.sender.doubt or phrase(
                "The bot is being checked and takes no messages. Send yours again later."
            )
            part = self._chat.render(self._composer.document([said]))[0]
            with suppress(ChatError):  # its room is not what is being checked
                await self._chat.post(
                    message.ref.place, part, key=unique_id(), reply_to=message.ref.id
                )

    async def click(self, click: Click) -> str | None:
        if click.token not in self._samples or self._clicked.done():
            result = phrase("That card has expired or was already decided. Nothing was changed.")
        elif click.sender.doubt or click.sender.id not in self._approvers:
            result = phrase("You are not an approver, so you cannot decide this card.")
        else:
            self._clicked.set_result(
                (Member.of(self._name, click.sender), self._samples[click.token])
            )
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
    wanted: asyncio.Future[None] | asyncio.Future[tuple[Member, Sample]],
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
    home: Home,
) -> Finding:
    """`seconds` is the life of an ordinary card, which this one does not exceed."""
    if not approvers:
        return Finding(False, "no card was sent, since nobody could approve it", PAIR_AN_APPROVER)
    try:
        async with opened(name, settings, home) as (chat, _):
            if settings.approvals_room:
                room, topic = settings.room_and_topic(settings.approvals_room)
                place = Place(room, topic=topic)
            else:
                place = await chat.direct_place(settings.approvals_user or approvers[0])
            trial = _Trial(name, chat, approvers, composer, inbox)
            proof = await trial.run(place, min(seconds, _CLICK_SECONDS))
    except (ChatError, TimeoutError) as error:
        fix = "Have the approver write to the bot first, or add the bot to `approvals_room`."
        return Finding(False, f"the card failed: {str(error) or 'no connection in time'}", fix)
    if proof is None:
        fix = f"If it was blank, or its button did nothing, see docs/{name}.md."
        return Finding(False, "a card was sent, but no approver's click came back", fix)
    clicker, style = proof
    works = f"cards work: {clicker} approved one"
    if not style.settings:
        return Finding(True, works)
    keys = ", ".join(f"{key} = {json.dumps(value)}" for key, value in style.settings.items())
    if not _select(style, name, home.config_file):
        fix = f"Set {keys} in [chats.{name}]."
        return Finding(False, f"{works}, but its style could not be saved", fix, fatal=False)
    return Finding(True, f"{works}, so {home.config_file} now has {keys}")


def _select(style: CardStyle, name: str, config_file: Path) -> bool:
    try:
        file = ConfigFile(config_file)
        if not file.values("chats", name):  # it is configured by the environment
            return False
        file.update("chats", name, style.settings)
        file.save()
    except OSError:
        return False
    return True
