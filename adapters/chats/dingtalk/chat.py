"""The chat port on DingTalk."""

import hashlib
import logging
import secrets
import time
from collections.abc import Sequence
from functools import partial
from typing import get_args

from dingtalk_stream import Card_Callback_Router_Topic, ChatbotMessage
from pydantic import ValidationError

from adapters.chats.dingtalk.api import Api
from adapters.chats.dingtalk.cards import CardClick, Cards
from adapters.chats.dingtalk.diagnose import diagnose
from adapters.chats.dingtalk.inbound import QUOTA_USED_UP, Incoming
from adapters.chats.dingtalk.outbound import Outbound
from adapters.chats.dingtalk.render import Outgoing, render
from adapters.chats.dingtalk.sent import Sent, SentLog
from adapters.chats.dingtalk.settings import CardStyleName, DingTalkSettings
from adapters.chats.dingtalk.stream import Stream
from adapters.chats.shared.background import best_effort
from approvals_cards import Card
from imbridge.ports.chat import (
    Abilities,
    Attachment,
    CardStyle,
    Click,
    Draft,
    File,
    Finding,
    Listener,
    MessageRef,
    Part,
    Place,
    Quota,
    Quote,
    Refused,
)
from imbridge.ports.text import Document

_log = logging.getLogger(__name__)

_ORGANIZATION = "corp_id"


class DingTalkChat:
    """DingTalk, as a `Chat`."""

    def __init__(self, settings: DingTalkSettings) -> None:
        self._settings = settings
        self._api = Api(settings)
        self._outbound = Outbound(self._api, settings)
        self._cards = Cards(self._api, settings)
        self._stream = Stream(self._api)
        self._sent = SentLog()
        self._run_id = secrets.token_hex(8)
        self._names: dict[str, str] = {}  # a click does not carry one
        self.abilities = Abilities(
            progress_interval=settings.progress_seconds or None,
            upload_limit=20_000_000,
            private_notices=False,
            group_quotas=(Quota(20, 60),),
            direct_quotas=(Quota(20, 60),),
            total_quotas=(Quota(20, 1),),
        )

    async def open(self) -> str:
        """No API tells a robot its name."""
        await self._api.token()
        return self._settings.client_id

    async def close(self) -> None:
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        handlers = {
            ChatbotMessage.TOPIC: partial(self._on_message, listener),
            Card_Callback_Router_Topic: partial(self._on_click, listener),
        }
        await self._stream.run(handlers, listener.alive)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body, self._settings.card_style)

    def card_styles(self) -> Sequence[CardStyle]:
        return [
            CardStyle(name, {"card_style": name}, partial(render, style=name))
            for name in get_args(CardStyleName)
        ]

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        """A robot cannot quote, so `reply_to` has no effect."""
        outgoing = Outgoing.model_validate_json(part.payload)
        # A retry names the same card. DingTalk keeps ids for good, so another run never does.
        digest = hashlib.sha256(f"{self._run_id} {place.room} {key}".encode())
        ref = MessageRef(place, digest.hexdigest()[:32])
        if outgoing.is_card:
            self._sent.expect_card(ref)
            quoted_as = await self._cards.send(ref, outgoing)
        else:
            quoted_as = await self._outbound.send_markdown(
                place, outgoing.fields, outgoing.mentions
            )
            ref = MessageRef(place, quoted_as or ref.id)
        self._sent.add(Sent(ref, time.time(), outgoing.fields["title"], quoted_as))
        return ref

    async def revise(self, ref: MessageRef, part: Part) -> None:
        outgoing = Outgoing.model_validate_json(part.payload)
        if not outgoing.is_card:
            raise Refused("DingTalk can edit only cards")
        await self._cards.update(ref.id, outgoing)

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        ref = MessageRef(place, await self._outbound.send_file(place, file))
        self._sent.add(Sent(ref, time.time(), file.name, ref.id))
        return ref

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(attachment.handle, limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        async with best_effort("react on DingTalk"):
            await self._outbound.react(ref)

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        return ()

    async def direct_place(self, user_id: str) -> Place:
        return Place(user_id, direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnose(self._api, self._outbound, self._cards, self._settings.card_style)

    async def _on_message(self, listener: Listener, message_id: str, data: object) -> None:
        try:
            incoming = Incoming.model_validate(data)
        except ValidationError as error:
            _log.warning("DingTalk sent a message that could not be read: %s", error)
            return
        if incoming.from_a_bot:
            return
        if incoming.error_code == QUOTA_USED_UP:
            _log.error("DingTalk withholds messages: the organization's API quota is used up")
        if incoming.chatbot_corp_id not in ("", listener.recall(_ORGANIZATION)):
            listener.remember(_ORGANIZATION, incoming.chatbot_corp_id)
        if not incoming.sender.doubt:
            self._names[incoming.sender.id] = incoming.sender.name
        self._outbound.note_session(incoming)
        await listener.accept(incoming.message(self._sent.quoted_by(incoming)))

    async def _on_click(self, listener: Listener, message_id: str, data: object) -> None:
        try:
            click = CardClick.model_validate(data)
        except ValidationError as error:
            _log.warning("DingTalk sent a click that could not be read: %s", error)
            return
        if not click.token:
            _log.warning("DingTalk sent a click that could not be read: it names no button")
            return
        is_colleague = await self._is_own_organization(listener, click.corp_id)
        sender = click.sender(is_colleague=is_colleague, name=self._names.get(click.user_id, ""))
        await listener.click(Click(message_id, sender, click.token, click.out_track_id))

    async def _is_own_organization(self, listener: Listener, corp_id: str) -> bool:
        """Every message names the bot's organization. Before the first, DingTalk is asked."""
        if known := listener.recall(_ORGANIZATION):
            return corp_id == known
        return bool(corp_id) and await self._api.is_own_organization(corp_id)
