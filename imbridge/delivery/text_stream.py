"""An agent's text, sent piece by piece. A piece that is sent cannot be masked afterwards."""

from contextlib import suppress

from imbridge.common.values import Request
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.progress_view import ProgressView
from imbridge.ports.chat import ChatError, MessageRef, Refused, RetryAfter
from imbridge.ports.chat_features import StreamsText

_LONGEST = 10_000  # characters


class TextStream:
    """One turn's stream. Once it cannot go on, its message is edited like any progress."""

    def __init__(self, outbox: Outbox, request: Request, chat: StreamsText) -> None:
        self.is_usable = True
        self._outbox = outbox
        self._request = request
        self._chat = chat
        self._pacer = outbox.sender.quotas.activity_pacer(request.address.place)
        self._sent = ""

    async def start(self, view: ProgressView) -> MessageRef | None:
        """Raises `OutcomeUnknown` if there may be a message that nobody can end."""
        request, text = self._request, self._settled(view)
        if len(text) <= _LONGEST and self._pacer.has_quota_left() and not request.member.program:
            heading = self._outbox.composer.text(view.heading)
            with suppress(Refused, RetryAfter), self._pacer.request():
                ref = await self._chat.start_stream(
                    request.address.place, f"{heading}\n\n{text}", user_id=request.member.user_id
                )
                self._sent = text
                return ref
        self.is_usable = False
        return None

    async def extend(self, ref: MessageRef, view: ProgressView) -> None:
        text = self._settled(view)
        if view.waiting or self._sent.startswith(text):
            return
        if len(text) > _LONGEST or not text.startswith(self._sent):
            self.is_usable = False
        elif self._pacer.has_quota_left():
            try:
                with self._pacer.request():
                    await self._chat.extend_stream(ref, text[len(self._sent) :])
                self._sent = text
            except ChatError as error:
                # The stream has ended, or the piece may have arrived and must not come twice.
                self.is_usable = isinstance(error, RetryAfter)

    def _settled(self, view: ProgressView) -> str:
        return self._outbox.composer.settled(view.text)
