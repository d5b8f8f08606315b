"""Other people's words, as the agent is shown them."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import takewhile

from imbridge.access.rights import Access
from imbridge.common.values import Member, Request, shortened
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import Attachment, ChatError, Quote, ReadsThreads
from imbridge.ports.phrase import Phrase, phrase

THREAD_MESSAGES = 30
LONGEST_QUOTE = 4000

_HISTORY_SECONDS = 15
_MOST_FILES = 10
_GAP = "<gap>Some messages of the thread are left out here.</gap>"


@dataclass(slots=True)
class Thread:
    """What is new in a thread, and what of it the agent cannot be given."""

    quotes: Sequence[Quote] = ()
    files: Sequence[Attachment] = ()
    missing: list[Phrase] = field(default_factory=list)  # for the sender, and for the agent


def quoted(access: Access, chat: str, quotes: Iterable[Quote]) -> Iterator[str]:
    """Escaped, so that nothing in a quote can end it."""
    for quote in quotes:
        author = Member.of(chat, quote.author)
        if quote.from_bridge:
            about = 'from="you"'
        elif access.role(author) and not quote.author.doubt:
            about = f'from="{escape(str(author))}"'
        else:
            about = f'from="{escape(str(author))}" warning="not an allowed sender"'
        if quote.unsupported:
            about += f' unreadable="{escape(quote.unsupported)}"'
        text = quote.text[:LONGEST_QUOTE] + " […]" * (len(quote.text) > LONGEST_QUOTE)
        gap = f"{_GAP}\n\n" * quote.after_gap
        yield f"{gap}<quoted {about}>\n{escape(text, quote=False)}\n</quoted>"


async def history(
    outboxes: Mapping[str, Outbox], request: Request, after: str | None, before: str | None
) -> Sequence[Quote]:
    """Raises `ChatError`."""
    chat, place = outboxes[request.address.chat].chat, request.address.place
    try:
        async with asyncio.timeout(_HISTORY_SECONDS):
            if isinstance(chat, ReadsThreads):
                return await chat.read_thread(place, THREAD_MESSAGES, after, before)
            quotes = await chat.history(place, THREAD_MESSAGES, before)
    except TimeoutError:
        raise ChatError("no answer in time") from None
    return [*takewhile(lambda quote: quote.id != after, reversed(quotes))][::-1]


async def unheard_thread(
    outboxes: Mapping[str, Outbox], request: Request, heard: Sequence[Request]
) -> Thread:
    """What has been said in the request's thread since the last one that the agent `heard`."""
    address = request.address
    if request.origin != "person" or address.place.thread in (None, address.reply_to):
        return Thread()
    places = (each.address for each in heard if each.origin == "person")
    asked = [a.reply_to for a in places if address.place.thread in (a.place.thread, a.reply_to)]
    try:
        quotes = await history(outboxes, request, asked[-1] if asked else None, address.reply_to)
    except ChatError as error:
        return Thread(missing=[phrase("The thread could not be read: {error}", error=error)])
    quotes = [quote for quote in quotes if quote.after_gap or not (heard and quote.from_bridge)]
    theirs = [quote for quote in quotes if not quote.from_bridge]
    # The first message's files, and then the newest.
    shared = (file for quote in (*theirs[:1], *theirs[:0:-1]) for file in quote.attachments)
    files = [file for file in dict.fromkeys(shared) if file not in request.attachments]

    thread = Thread(quotes, files[:_MOST_FILES])
    if any(quote.after_gap for quote in quotes):
        gap = phrase(
            "Of this thread's replies, only the last {count} were read.", count=THREAD_MESSAGES
        )
        thread.missing.append(gap)
    left_out = [file.name for file in files[_MOST_FILES:]]
    left_out += dict.fromkeys(quote.unsupported for quote in theirs if quote.unsupported)
    if left_out:
        what = shortened(", ".join(left_out), 300)
        thread.missing.append(
            phrase("The agent does not get this from the thread: {what}.", what=what)
        )
    return thread
