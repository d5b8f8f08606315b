"""A turn in the platform's own status, on a chat that has one."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from imbridge.common.values import Request
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.progress_view import ProgressView
from imbridge.ports.chat import ChatError, OutcomeUnknown, Refused, RetryAfter
from imbridge.ports.chat_features import Activity, Shown, ShowsActivity
from imbridge.util.clock import monotonic

_RENEWAL_SECONDS = 20
_TRIES_TO_END = 3


class NativeStatus:
    """Keeps one turn's status up to date, for as long as the platform shows it."""

    def __init__(self, outbox: Outbox, request: Request) -> None:
        self.shown = Shown.NOTHING
        self._outbox = outbox
        self._request = request
        self._pacer = outbox.sender.quotas.activity_pacer(request.address.place)
        self._is_offered = isinstance(outbox.chat, ShowsActivity)
        self._may_be_set = False
        self._latest: Activity | None = None
        self._renew_at = 0.0

    async def show(self, view: ProgressView) -> None:
        if not self._is_offered or not self._pacer.has_quota_left():
            return
        activity = self._activity(view)
        if activity == self._latest and (view.waiting or monotonic() < self._renew_at):
            return
        self._may_be_set = True
        with suppress(RetryAfter, OutcomeUnknown):
            self.shown = await self._send(activity)
            self._is_offered = self._may_be_set = self.shown > Shown.NOTHING
            self._latest = activity if self.shown is Shown.DRAFT else replace(activity, draft=None)
            self._renew_at = monotonic() + _RENEWAL_SECONDS

    async def end(self) -> None:
        if self._may_be_set:
            await self.clear()

    async def clear(self) -> None:
        """Also what an earlier run of the bridge has left."""
        for tries in range(_TRIES_TO_END if isinstance(self._outbox.chat, ShowsActivity) else 0):
            await self._outbox.sender.opened.wait()
            await asyncio.sleep(max(tries, self._pacer.delay()))
            with suppress(ChatError):
                await self._send(Activity(self._request.task, "ended"))
                return

    def _activity(self, view: ProgressView) -> Activity:
        if view.waiting:
            return Activity(view.task, "waiting")
        activity = Activity(view.task, "working", self._outbox.composer.text(view.line))
        if self.shown in (Shown.STATE, Shown.LINE):
            return activity
        streamed = self._outbox.chat.abilities.stream_interval is not None
        return replace(activity, draft=self._outbox.draft(view.pieces(streamed=streamed)))

    async def _send(self, activity: Activity) -> Shown:
        chat = self._outbox.chat
        with suppress(Refused):
            if isinstance(chat, ShowsActivity):
                with self._pacer.request():
                    return await chat.show_activity(self._request.address.place, activity)
        return Shown.NOTHING
