"""Join the several messages that a client sends for one act: a long paste, files, forwards."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from imbridge.chat.command import SHELL, Reply
from imbridge.chat.context import MessageContext
from imbridge.chat.sizes import check_size
from imbridge.common.values import Request, Task
from imbridge.ports.chat import Message
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import Store
from imbridge.store.tasks import message_scope
from imbridge.tasks.admission import Admission
from imbridge.turn.open_requests import OpenRequests

T = TypeVar("T", Message, Request)

_WITHIN_SECONDS = 2
_LONG = 2000  # characters; a client cuts at a space or a line's end, some way before its limit
_FULL = 4096  # UTF-16 units; a piece of this length was cut wherever that fell


@dataclass(frozen=True, slots=True)
class Earlier:
    """A sender's latest message."""

    last: Message  # as it came
    context: MessageContext  # whose message has the pieces before it too, if none was taken
    taken: bool


class Pieces:
    """Remembers each sender's latest message, and joins the next one to it."""

    def __init__(self, store: Store, admission: Admission, requests: OpenRequests) -> None:
        self._store = store
        self._admission = admission
        self._requests = requests
        self._latest: dict[str, Earlier] = {}

    def note(self, context: MessageContext, piece: Message, *, taken: bool) -> None:
        self._latest[context.member.id] = Earlier(piece, context, taken)
        if context.submitted:
            self._requests.open(context.submitted, expect_more=_may_go_on(piece))

    def continued(self, context: MessageContext) -> Earlier | None:
        """The message of which this one is a further piece."""
        earlier, message = self._latest.get(context.member.id), context.message
        if earlier is None or not _is_one_act(earlier.last, message):
            return None
        if not earlier.taken:
            return earlier
        request = earlier.context.submitted
        if not request or (request.kind == "shell" and not message.text):
            return None if message.addressed or not message.text else earlier
        # One act has one mention, but each piece of a direct message or a reply is addressed.
        each_is = message.ref.place.direct or message.replies_to
        return earlier if each_is or not message.addressed else None

    def prepend(self, earlier: Earlier, context: MessageContext) -> None:
        """For pieces that were passed over, because the mention comes later."""
        first, message = earlier.context.message, context.message
        if len(first.text) < 100 * _FULL:  # far past the limit, which `check_size` then names
            whole = _joined(first, earlier.last, message)
            replies_to = first.replies_to or message.replies_to
            context.message = replace(
                whole,
                key=message.key,
                ref=message.ref,
                sent_at=message.sent_at,
                addressed=message.addressed,
                replies_to=replies_to,
            )

    def append(self, earlier: Earlier, context: MessageContext) -> Reply:
        """Add to the request, or else follow it in its task."""
        request, message = earlier.context.submitted, context.message
        if request and request in self._requests:
            whole = _joined(request, earlier.last, message)
            check_size(whole)
            self._store.inbox.update(whole)
            self._admission.audit_request(self._task_of(whole), replace(whole, text=message.text))
            self._store.after_commit(partial(self._requests.update, whole))
            self._store.tasks.bind(message_scope(context.address, message.ref.id), whole.task)
            context.submitted = whole
        elif request and request.kind != "shell":
            context.address = replace(context.address, place=request.address.place)
            context.submit(message.text, request.kind, self._task_of(request))
        else:
            raise Problem(
                phrase("This seems to be the rest of your last message, and was not taken.")
            )
        return []

    def _task_of(self, request: Request) -> Task:
        task = self._store.tasks.get(request.task)
        assert task  # it was in use moments ago
        return task


def _is_one_act(last: Message, message: Message) -> bool:
    if message.key == last.key or _place(message) != _place(last):
        return False
    if _is_wordless(last) and SHELL.match(message.text):
        return False
    in_time = 0 <= message.sent_at - last.sent_at <= _WITHIN_SECONDS
    return in_time and (_may_go_on(last) or _is_wordless(message))


def _place(message: Message) -> tuple[str | None, ...]:
    """On Slack, each message outside a thread is the start of its own."""
    place = message.ref.place
    return place.room, place.topic, place.thread if place.thread != message.ref.id else None


def _may_go_on(message: Message) -> bool:
    return len(message.text) >= _LONG or _is_wordless(message)


def _is_wordless(message: Message) -> bool:
    forwards = message.quotes and not message.replies_to
    return not message.text and bool(message.attachments or forwards)


def _joined(whole: T, last: Message, piece: Message) -> T:
    gap = "" if len(last.text.encode("utf-16-le")) == 2 * _FULL else "\n"
    return replace(
        whole,
        text=gap.join(filter(None, (whole.text, piece.text))),
        quotes=tuple(dict.fromkeys((*whole.quotes, *piece.quotes))),
        attachments=tuple(dict.fromkeys((*whole.attachments, *piece.attachments))),
        unsupported=", ".join(filter(None, (whole.unsupported, piece.unsupported))) or None,
    )
