"""The chat port, on Slack."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.chats.shared.background import BackgroundCalls, best_effort
from adapters.chats.shared.web import check_size
from adapters.chats.slack import socket_mode, streams
from adapters.chats.slack.api import Api
from adapters.chats.slack.diagnose import diagnose
from adapters.chats.slack.events import Events
from adapters.chats.slack.people import UserDirectory
from adapters.chats.slack.posts import Posts
from adapters.chats.slack.render import render
from adapters.chats.slack.settings import SlackSettings
from adapters.chats.slack.status import ThreadStatus
from adapters.chats.slack.threads import ThreadReader
from adapters.chats.slack.wire import Identity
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
from imbridge.ports.chat_features import Activity, Shown
from imbridge.ports.text import Document

_STREAM_SECONDS = 1


class SlackChat:
    """Slack, as a `Chat`."""

    abilities = Abilities(
        progress_interval=3,
        upload_limit=1_000_000_000,
        private_notices=True,
        threads=True,
        group_quotas=(Quota(20, 20),),
        direct_quotas=(Quota(20, 20),),
        edit_quotas=(Quota(50, 60),),
        activity_quotas=(Quota(200, 60),),  # half is used, which is what streams are allowed
    )
    _people: UserDirectory  # once open

    def __init__(self, settings: SlackSettings) -> None:
        self._team = (*settings.approvers, *settings.senders)
        self._api = Api(settings)
        self._background = BackgroundCalls()
        self._posts = Posts(self._api)
        self._status = ThreadStatus(self._api)
        self._shows_status = settings.native_status
        self._names_newcomers = settings.admit_from_chat
        if settings.stream:
            self.abilities = replace(self.abilities, stream_interval=_STREAM_SECONDS)

    async def open(self) -> str:
        self._api.open()
        bot = Identity.model_validate((await self._api.call("auth.test")).data)
        await socket_mode.new_address(self._api)  # the only test of the other token
        self._people = UserDirectory(bot, self._api, self._background)
        return f"@{bot.user or bot.user_id}"

    async def close(self) -> None:
        await self._background.close()
        await self._api.close()

    async def listen(self, listener: Listener) -> None:
        self._people.look_up(self._team)
        events = Events(
            listener,
            self._people,
            self._status,
            self._api,
            self._background,
            names_newcomers=self._names_newcomers,
        )
        await socket_mode.run(self._api, events.handle, listener.alive)

    def render(self, body: Document | Draft | Card) -> Sequence[Part]:
        return render(body)

    async def post(
        self, place: Place, part: Part, *, key: str, reply_to: str | None = None
    ) -> MessageRef:
        return await self._posts.post(place, part, key)

    async def posted_at(self, ref: MessageRef) -> float:
        return float(ref.id)

    def link_to(self, ref: MessageRef) -> str:
        room, thread = ref.place.room, ref.place.thread
        link = f"{self._people.bot.url.rstrip('/')}/archives/{room}/p{ref.id.replace('.', '')}"
        return link if thread in (None, ref.id) else f"{link}?thread_ts={thread}&cid={room}"

    async def revise(self, ref: MessageRef, part: Part) -> None:
        await self._posts.revise(ref, part)

    async def upload(self, place: Place, file: File, *, key: str) -> MessageRef:
        check_size(len(file.content), self.abilities.upload_limit)
        return await self._posts.upload(place, file, key)

    async def find_post(self, place: Place, *, key: str, since: float) -> MessageRef | None:
        return await self._posts.find(place, key, since, self._people.bot.user_id)

    async def show_activity(self, place: Place, activity: Activity) -> Shown:
        return await self._status.show(place, activity) if self._shows_status else Shown.NOTHING

    async def start_stream(self, place: Place, text: str, *, user_id: str) -> MessageRef:
        return await streams.start(self._api, place, text, user_id, self._people.bot.team_id)

    async def extend_stream(self, ref: MessageRef, text: str) -> None:
        await streams.extend(self._api, ref, text)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        return await self._api.fetch(attachment, limit)

    async def mark_seen(self, ref: MessageRef) -> None:
        async with best_effort("react on Slack"):
            await self._api.call(
                "reactions.add", channel=ref.place.room, timestamp=ref.id, name="eyes"
            )

    async def history(self, place: Place, limit: int, before: str | None) -> Sequence[Quote]:
        async with best_effort("read a thread on Slack"):
            return await self.read_thread(place, limit, None, before)
        return ()

    async def read_thread(
        self, place: Place, limit: int, after: str | None, before: str | None
    ) -> Sequence[Quote]:
        return await ThreadReader(self._api, self._people, place).read(limit, after, before)

    async def direct_place(self, user_id: str) -> Place:
        answer = await self._api.call("conversations.open", users=user_id)
        return Place(answer["channel"]["id"], direct=True)

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnose(self._api)
