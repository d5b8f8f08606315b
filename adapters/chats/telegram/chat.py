"""The chat port, on Telegram."""

import json
import re
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from telegram import InputFile, LinkPreviewOptions, ReplyParameters
from telegram.error import BadRequest

from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.pictures import picture_type
from adapters.chats.shared.web import check_size
from adapters.chats.telegram.api import Api, Transport, chat_errors
from adapters.chats.telegram.drafts import Drafts
from adapters.chats.telegram.links import links_as_code
from adapters.chats.telegram.polling import Poller
from adapters.chats.telegram.render import render
from adapters.chats.telegram.settings import TelegramSettings
from approvals_cards import Card
from approvals_cards.telegram import Content, unformatted
from imbridge.ports.chat import (
    Abilities,
    Attachment,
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
from imbridge.ports.chat_features import Activity, Shown
from imbridge.ports.text import Document

T = TypeVar("T")

_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_MARKUP_REJECTED = re.compile(r"entit|url", re.IGNORECASE)
_REMEMBERED_DATES = 200
_STREAM_SECONDS = 1
_LARGEST_PHOTO = 10_000_000  # bytes
_COMMAND = re.compile(r"[a-z0-9_]{1,32}")
_SUPERGROUPS = 10**12  # the Bot API adds this to their ids, and negates the sum


class TelegramChat:
    """Telegram, as a `Chat`."""

    abilities = Abilities(
        progress_interval=3,
        upload_limit=50_000_000,
        private_notices=True,
        group_quotas=(Quota(20, 60),),
        direct_quotas=(Quota(20, 20),),
        total_quotas=(Quota(30, 1),),
        activity_quotas=(Quota(20, 1),),  # a draft is not a message
    )

    def __init__(self, settings: TelegramSettings) -> None:
        root = settings.api_url or "https://api.telegram.org"
        self._transport = Transport(root, settings.token.get_secret_value().strip())
        self._api = Api(self._transport)
        self._background = BackgroundCalls()
        self._drafts = Drafts(self._api)
        self._shows_drafts = settings.native_status
        if settings.stream:
            self.abilities = replace(self.abilities, stream_interval=_STREAM_SECONDS)
        self._poller = Poller(self._api, self._drafts, self._background)
        self._dates: deque[tuple[MessageRef, float]] = deque(maxlen=_REMEMBERED_DATES)

    async def open(self) -> str:
        await self._transport.initialize()
        with chat_errors():
            return (await self._api.get_me()).name

    async def close(self) -> None:
        await self._background.close()
        await self._transport.shutdown()

    async def listen(self, listener: Listener) -> None:
        await self._poller.run(listener)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        reply = None
        if reply_to:
            reply = ReplyParameters(int(reply_to), allow_sending_without_reply=True)
        send = partial(
            self._api.send_message,
            place.room,
            message_thread_id=_topic(place),
            reply_parameters=reply,
        )
        with chat_errors():
            sent = await _deliver(send, part)
        ref = MessageRef(place, str(sent.message_id))
        self._dates.append((ref, sent.date.timestamp()))
        return ref

    async def posted_at(self, ref: MessageRef) -> float | None:
        """Only the receipt says it: a bot cannot look a message up."""
        return next((date for each, date in self._dates if each == ref), None)

    def link_to(self, ref: MessageRef) -> str | None:
        """Only a supergroup's messages have addresses."""
        room, message = self._api.upgrades.as_now(ref.place.room, ref.id)
        if (group := -room - _SUPERGROUPS) <= 0:
            return None
        return "/".join(filter(None, (f"https://t.me/c/{group}", ref.place.topic, str(message))))

    async def revise(self, ref: MessageRef, part: Part) -> None:
        edit = partial(self._api.edit_message_text, chat_id=ref.place.room, message_id=int(ref.id))
        with chat_errors():
            try:
                await _deliver(edit, part)
            except BadRequest as refusal:
                if "not modified" not in refusal.message:
                    raise

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        # The name travels in a header.
        document = InputFile(file.content, re.sub(r'[\x00-\x1f\x7f"\\]', "_", file.name))
        topic, sent = _topic(place), None
        with chat_errors():
            # As a photo, a GIF would stand still.
            if (
                picture_type(file) not in (None, "image/gif")
                and len(file.content) <= _LARGEST_PHOTO
            ):
                with suppress(BadRequest):  # such as for a very tall one
                    sent = await self._api.send_photo(place.room, document, message_thread_id=topic)
            sent = sent or await self._api.send_document(
                place.room, document, message_thread_id=topic
            )
        return MessageRef(place, str(sent.message_id))

    async def show_activity(self, place: Place, activity: Activity) -> Shown:
        return await self._drafts.show(place, activity) if self._shows_drafts else Shown.NOTHING

    async def set_command_menu(self, commands: Mapping[str, str]) -> None:
        menu = [
            (name, text.replace("`", "")[:256])  # a menu has no formatting
            for name, text in commands.items()
            if _COMMAND.fullmatch(name)
        ]
        with chat_errors():
            await self._api.set_my_commands(menu[:100])

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        with chat_errors():
            file = await self._api.get_file(attachment.handle)
        if not file.file_path:
            raise Refused("Telegram does not offer this file for download")
        return await self._transport.fetch(file.file_path, limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        async with best_effort("react on Telegram"):
            with chat_errors():
                await self._api.set_message_reaction(ref.place.room, int(ref.id), "👀")

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        return ()  # bots cannot read it

    async def direct_place(self, user_id: str) -> Place:
        return Place(user_id, direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        # No poll here: it would break the poll of a bridge that is running.
        bot = self._api.bot
        findings = [Finding(True, "the bot sees @-mentions in groups")]
        if not bot.can_read_all_group_messages:
            findings[0] = Finding(
                False,
                "privacy mode is on: in groups the bot gets replies and /commands, but not "
                "@-mentions",
                "Send /setprivacy to @BotFather, choose Disable, then remove the bot from each "
                "group and add it again. Making it a group admin works too.",
                fatal=False,
            )
        if bot.can_join_groups is False:
            fix = "Send /setjoingroups to @BotFather and choose Enable."
            findings.append(Finding(False, "the bot cannot be added to groups", fix, fatal=False))
        async with best_effort("look for a Telegram webhook"):
            with chat_errors():
                if (await self._api.get_webhook_info()).url:
                    fix = "Remove it with the Bot API's deleteWebhook, or make another bot."
                    findings.append(Finding(False, "a webhook takes this bot's messages", fix))
        return findings


async def _deliver(send: Callable[..., Awaitable[T]], part: Part) -> T:
    """If Telegram rejects the formatting, send it without links, and at last without any."""
    content: Content = json.loads(part.payload)
    # An edit without a keyboard removes the buttons.
    extras: dict[str, Any] = {}
    if content["keyboard"]:
        extras["reply_markup"] = {"inline_keyboard": content["keyboard"]}
    send = partial(send, link_preview_options=_NO_PREVIEW)
    for tried in (content, links_as_code(content)):
        try:
            formatted = {**extras, "entities": tried["entities"] or None}
            return await send(text=tried["text"], api_kwargs=formatted)
        except BadRequest as refusal:
            if not _MARKUP_REJECTED.search(refusal.message):
                raise
            if "url" not in refusal.message.lower():
                break
    return await send(text=unformatted(content), api_kwargs=extras)


def _topic(place: Place) -> int | None:
    return int(place.topic) if place.topic else None
