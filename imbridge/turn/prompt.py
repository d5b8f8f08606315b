"""What the agent is sent: who is speaking, what they quoted, and the files that they attached."""

import asyncio
import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape
from itertools import takewhile

from imbridge.common.values import Member, Request
from imbridge.ports.agent import Image, Prompt, Traits
from imbridge.ports.chat import Attachment, ChatError, File, Person, Quote
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import TaskRuntime
from imbridge.tasks.services import Services

_THREAD_MESSAGES = 30
_MOST_COMMANDS = 3
_HEARD = ("work", "plan")  # the kinds of request whose words the agent is sent
_UNDONE = (
    "Someone has undone the last turn that changed files. Its changes are gone, so read those "
    "files again, and redo the work only if you are asked to."
)
_HISTORY_SECONDS = 5
_LONGEST_QUOTE = 4000
# By content: DingTalk names no format, and a model refuses an image under the wrong type.
_IMAGE_TYPES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
# Without the word `skill`, a name that is none may be a folder: "/tmp is full".
_SKILL = re.compile(r"[/／](?P<certain>skill\s+)?(?P<name>\S+)\s*(?P<arguments>.*)", re.DOTALL)
_LARGEST_IMAGE = 3_750_000  # models take 5 MB of base64; a larger image is passed as a file only


def spoken(request: Request) -> str:
    member = request.member
    speaker = f'"{escape(member.name)}" ({member.id})' if member.name else member.id
    lead = {
        "person": f"{speaker} writes:",
        "schedule": f"This was scheduled for now, on behalf of {speaker}:",
        "agent": f"Another agent hands you this subtask, on behalf of {speaker}:",
    }[request.origin]
    return f"{lead}\n{request.text}"


async def build_prompt(
    services: Services, request: Request, runtime: TaskRuntime, traits: Traits, *, first: bool
) -> Prompt:
    if traits.commands_only:
        return Prompt(request.text)
    if request.kind == "compact":
        return Prompt("", mode="compact")
    unheard = await _unheard(services, request, first=first)
    quotes = dict.fromkeys((*unheard, *_commands_since(services, request), *request.quotes))
    lines = [
        *quoted(services, request.address.chat, quotes),
        *_undone_since(services, request),
        spoken(request),
    ]
    lines += await _skill(services, request, runtime)
    images = []
    for attachment in request.attachments:
        file = await _download(services, request, attachment)
        lines.append(f"Attached file: {await runtime.keep_attachment(file)}")
        kind = next((k for k, start in _IMAGE_TYPES.items() if re.match(start, file.content)), None)
        if traits.images and kind and len(file.content) <= _LARGEST_IMAGE:
            images.append(Image(kind, base64.b64encode(file.content).decode()))
    if request.kind == "plan" and not traits.plan:
        lines.append("Change nothing yet. Answer with a plan, and wait to be told to go ahead.")
    planning = request.kind == "plan" and traits.plan
    return Prompt("\n\n".join(lines), tuple(images), "plan" if planning else "work")


def as_quote(request: Request, outcome: str = "") -> Quote:
    typed = f"!{request.text}" if request.kind == "shell" else request.text
    return Quote(Person(request.member.user_id, request.member.name), f"{typed}\n{outcome}".strip())


def quoted(services: Services, chat: str, quotes: Iterable[Quote]) -> Iterable[str]:
    """Escaped, so that nothing in a quote can end it."""
    for quote in quotes:
        author = Member.of(chat, quote.author)
        if quote.from_bridge:
            about = 'from="you"'
        elif services.access.role(author) and not quote.author.doubt:
            about = f'from="{escape(str(author))}"'
        else:
            about = f'from="{escape(str(author))}" warning="not an allowed sender"'
        text = quote.text[:_LONGEST_QUOTE] + " […]" * (len(quote.text) > _LONGEST_QUOTE)
        yield f"<quoted {about}>\n{escape(text, quote=False)}\n</quoted>"


async def thread_history(
    services: Services, request: Request, before: str | None
) -> Sequence[Quote]:
    chat = services.outboxes[request.address.chat].chat
    with suppress(ChatError, TimeoutError):
        async with asyncio.timeout(_HISTORY_SECONDS):
            return await chat.history(request.address.place, _THREAD_MESSAGES, before)
    return ()


async def _skill(services: Services, request: Request, runtime: TaskRuntime) -> list[str]:
    """The instructions of the skill that the request names, if any."""
    if not (named := _SKILL.fullmatch(request.text)):
        return []
    task = services.store.tasks.get(request.task)
    if task and (text := await runtime.skill(task.agent, named["name"], named["arguments"])):
        return [text]
    if named["certain"]:
        raise Problem(
            phrase("There is no skill `{name}`. `skills` lists them.", name=named["name"])
        )
    return []


async def _unheard(services: Services, request: Request, *, first: bool) -> Sequence[Quote]:
    """What people have said in the thread that the agent was not sent."""
    address = request.address
    if request.origin != "person" or address.place.thread in (None, address.reply_to):
        return ()
    history = await thread_history(services, request, address.reply_to)
    if first:
        return history
    heard = {r.address.reply_to for r, _ in _earlier(services, request) if r.kind in _HEARD}
    since = takewhile(lambda quote: quote.id not in heard, reversed(history))
    return [quote for quote in since if not quote.from_bridge][::-1]


def _commands_since(services: Services, request: Request) -> Sequence[Quote]:
    """The `!` commands after the agent's last turn, so that "fix that" has something to mean."""
    since = _since_heard(services, request)
    return [as_quote(each, said) for each, said in since if each.kind == "shell"][-_MOST_COMMANDS:]


def _undone_since(services: Services, request: Request) -> Sequence[str]:
    since = _since_heard(services, request)
    done = (said for each, said in since if each.kind == "undo" and said)
    return [f"{_UNDONE}\n<quoted>\n{escape(said, quote=False)}\n</quoted>" for said in done]


def _since_heard(services: Services, request: Request) -> list[tuple[Request, str]]:
    turns = _earlier(services, request)[::-1]
    return [*takewhile(lambda turn: turn[0].kind not in _HEARD, turns)][::-1]


def _earlier(services: Services, request: Request) -> list[tuple[Request, str]]:
    turns = services.store.inbox.conversation(request.task, _THREAD_MESSAGES)
    return [*takewhile(lambda turn: turn[0].id != request.id, turns)]


async def _download(services: Services, request: Request, attachment: Attachment) -> File:
    megabytes = services.config.now.limits.attachment_megabytes
    chat = services.outboxes[request.address.chat].chat
    try:
        return File(attachment.name, await chat.download(attachment, int(megabytes * 10**6)))
    except ChatError as error:
        raise Problem(
            phrase(
                "`{name}` could not be fetched, so nothing was run: {error}. "
                "A file can be up to {size} MB.",
                name=attachment.name,
                error=error,
                size=f"{megabytes:g}",
            )
        ) from error
