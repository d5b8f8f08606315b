"""The chat port, on Feishu and Lark."""

from collections.abc import Sequence
from functools import partial

from adapters.chats.feishu import connection
from adapters.chats.feishu.api import Api
from adapters.chats.feishu.diagnose import diagnose
from adapters.chats.feishu.events import Events
from adapters.chats.feishu.inbound import Reader
from adapters.chats.feishu.outbound import Outbound
from adapters.chats.feishu.people import People
from adapters.chats.feishu.render import render
from adapters.chats.feishu.revisions import Revisions
from adapters.chats.feishu.sent import Sent
from adapters.chats.feishu.settings import FeishuSettings
from adapters.chats.feishu.threads import ThreadReader
from adapters.chats.feishu.wire import Bot
from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.web import check_size
from adapters.chats.shared.wire import Wire
from approvals_cards import Card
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
)
from imbridge.ports.text import Document


class FeishuChat:
    """Feishu or Lark, as a `Chat`."""

    _bot: Bot  # these two, once open
    _reader: Reader

    def __init__(self, settings: FeishuSettings) -> None:
        self.abilities = Abilities(
            progress_interval=settings.progress_seconds or None,
            upload_limit=30_000_000,
            private_notices=True,
            threads=True,
            drops_repeats=True,
            group_quotas=(Quota(5, 1),),
            direct_quotas=(Quota(5, 1),),
            total_quotas=(Quota(50, 1), Quota(1000, 60)),
        )
        self._settings = settings
        self._api = Api(settings)
        self._sent = Sent()
        self._people = People(self._api)
        self._background = BackgroundCalls()
        self._outbound = Outbound(self._api, self._sent)
        self._revisions = Revisions(self._api, self._background)

    async def open(self) -> str:
        self._bot = await self._api.call("GET", "/bot/v3/info", Bot)
        self._reader = Reader(self._bot.open_id, self._api, self._people, self._sent)
        return self._bot.name or self._api.app_id

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        # A click cannot wait for a name.
        self._background.start(partial(self._people.look_up, *self._settings.approvers))
        names_newcomers = self._settings.admit_from_chat
        events = Events(listener, self._reader, self._people, self._revisions, names_newcomers)
        await connection.listen(self._api, events)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        return await self._outbound.post(place, part, key, reply_to)

    async def posted_at(self, ref: MessageRef) -> float | None:
        return self._sent.times.get(ref.id)

    async def revise(self, ref: MessageRef, part: Part) -> None:
        await self._revisions.revise(ref.id, part)

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        return await self._outbound.upload(place, file, key)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(f"/im/v1/messages/{attachment.handle}", limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        reaction = {"reaction_type": {"emoji_type": "OnIt"}}
        async with best_effort("react on Feishu"):
            await self._api.call("POST", f"/im/v1/messages/{ref.id}/reactions", Wire, reaction)

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        async with best_effort("read a thread on Feishu"):
            return await self.read_thread(place, limit, None, before)
        return ()

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        threads = ThreadReader(self._api, self._reader, self._sent)
        return await threads.read(place, limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        return Place(user_id, direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnose(self._api, self._bot)
