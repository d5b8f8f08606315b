"""What the agent is sent: who is speaking, what they quoted, and the files that they attached."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from itertools import takewhile

from imbridge.access.rights import Access
from imbridge.common.slash import refuse_slash_word
from imbridge.common.values import Request, shortened
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.ports.agent import Image, Prompt, Traits
from imbridge.ports.chat import Attachment, ChatError, File, Person, Quote
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import TaskRuntime
from imbridge.store import Store
from imbridge.turn.answer import NOTHING_TO_REPORT
from imbridge.turn.context import TurnContext
from imbridge.turn.open_requests import OpenRequests
from imbridge.turn.quotes import (
    LONGEST_QUOTE,
    THREAD_MESSAGES,
    Thread,
    history,
    quoted,
    unheard_thread,
)
from imbridge.turn.talk import RecentTalk
from imbridge.turn.voice import VoiceNotes, marked

_MOST_COMMANDS = 3
_MOST_FROM_PULL_REQUEST = 40
_HEARD = ("work", "plan")  # the kinds of request whose words the agent is sent
_UNDONE = (
    "Someone has undone the last turn that changed files. Its changes are gone, so read those "
    "files again, and redo the work only if you are asked to."
)
_QUIET = (
    "People want to hear of this run only if there is something to report. If there is not, "
    f"answer with just {NOTHING_TO_REPORT}, and nothing will be posted."
)
_AFTER_PLANNING = (
    "Planning has ended. Carry out the plan only if it was accepted, or if you are now asked to."
)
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
        "check": f"The bridge starts this by itself, on behalf of {speaker}:",
        "api": f"The program {speaker} asks:",
    }[request.origin]
    notes = (marked(request, each) for each in request.attachments if each.transcript)
    words = "\n\n".join(filter(None, (request.text, *notes)))
    if not request.unsupported:
        return f"{lead}\n{words}"
    missing = f"This part of the message could not be passed on: {escape(request.unsupported)}"
    return f"{lead}\n{words}\n\n<missing>{missing}</missing>"


class PromptBuilder:
    """Turns a request, its thread and its attachments into a prompt."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        access: Access,
        outboxes: Mapping[str, Outbox],
        talk: RecentTalk,
        open_requests: OpenRequests,
        voice: VoiceNotes,
    ) -> None:
        self._config = config
        self._store = store
        self._access = access
        self._outboxes = outboxes
        self._talk = talk
        self._open_requests = open_requests
        self._voice = voice

    async def build(
        self, request: Request, turn: TurnContext, traits: Traits, *, first: bool
    ) -> Prompt:
        runtime = turn.runtime
        request = await self.whole(request) or request
        if traits.commands_only:
            return Prompt(request.text)
        if request.kind == "compact":
            return Prompt("", mode="compact")
        skill = await self._skill(request, runtime)
        request = await self._voice.in_request(turn, request, partial(self._download, request))
        earlier = self._earlier(request)
        heard = [each for each, _ in earlier if each.kind in _HEARD]
        since = [*takewhile(lambda turn: turn[0].kind not in _HEARD, reversed(earlier))][::-1]
        thread = await unheard_thread(self._outboxes, request, [] if first else heard)
        unheard = (*self._talk.unheard(request), *thread.quotes, *_commands_among(since))
        quotes = (*unheard, *request.quotes, *self._from_pull_request(request))
        lines = [
            *await self._quoted_in_full(request.address.chat, quotes, runtime),
            *await self._spoken_in(thread, turn),
            *_undone_among(since),
            *_standing(request, heard),
            spoken(request),
            *skill,
        ]
        images = []
        async for label, file in self._files(request, thread):
            lines.append(f"{label}: {await runtime.keep_attachment(file)}")
            kind = next(
                (k for k, start in _IMAGE_TYPES.items() if re.match(start, file.content)), None
            )
            if traits.images and kind and len(file.content) <= _LARGEST_IMAGE:
                images.append(Image(kind, base64.b64encode(file.content).decode()))
        if thread.missing:
            lines += (
                f"<missing>{escape(str(each), quote=False)}</missing>" for each in thread.missing
            )
            outbox = self._outboxes[request.address.chat]
            outbox.send(request.address, *thread.missing, task=request.task)
        if request.kind == "plan" and not traits.plan:
            lines.append("Change nothing yet. Answer with a plan, and wait to be told to go ahead.")
        planning = request.kind == "plan" and traits.plan
        return Prompt("\n\n".join(lines), tuple(images), "plan" if planning else "work")

    async def whole(self, request: Request) -> Request | None:
        """The request with the later pieces of its message, if it had any."""
        return await self._open_requests.close(request)

    def quoted(self, chat: str, quotes: Iterable[Quote]) -> Iterable[str]:
        return quoted(self._access, chat, quotes)

    async def thread_history(self, request: Request, before: str | None) -> Sequence[Quote]:
        with suppress(ChatError):
            return await history(self._outboxes, request, None, before)
        return ()

    async def _quoted_in_full(
        self, chat: str, quotes: Iterable[Quote], runtime: TaskRuntime
    ) -> list[str]:
        lines: list[str] = []
        for quote in dict.fromkeys(quotes):
            lines += self.quoted(chat, [quote])
            if len(quote.text) > LONGEST_QUOTE:
                file = File("quote.txt", quote.text.encode(errors="replace"))
                lines.append(f"The whole of that quote: {await runtime.keep_attachment(file)}")
        return lines

    async def _spoken_in(self, thread: Thread, turn: TurnContext) -> list[str]:
        """The words of its voice notes, which are taken out of its files."""
        files, download = [], partial(self._download, turn.request)
        for file in thread.files:
            try:
                files.append(await self._voice.transcribed(turn, file, download))
            except Problem as problem:
                thread.missing.append(
                    phrase(
                        "The thread's voice note was not transcribed. {reason}",
                        reason=problem.reason,
                    )
                )
        thread.files = [file for file in files if not file.transcript]
        return [marked(turn.request, file) for file in files if file.transcript]

    async def _files(self, request: Request, thread: Thread) -> AsyncIterator[tuple[str, File]]:
        """Work goes on without a file of the thread, but not without one of the request."""
        for attachment in (each for each in request.attachments if not each.transcript):
            try:
                yield "Attached file", await self._download(request, attachment)
            except ChatError as error:
                raise Problem(
                    phrase(
                        "`{name}` could not be fetched, so nothing was run: {error}. "
                        "A file can be up to {size} MB.",
                        name=attachment.name,
                        error=error,
                        size=f"{self._config.now.limits.attachment_megabytes:g}",
                    )
                ) from error
        for attachment in thread.files:
            try:
                yield "File from a quoted message", await self._download(request, attachment)
            except ChatError as error:
                thread.missing.append(
                    phrase(
                        "The thread's file `{name}` could not be fetched: {error}",
                        name=shortened(attachment.name, 100),
                        error=error,
                    )
                )

    async def _skill(self, request: Request, runtime: TaskRuntime) -> list[str]:
        """The instructions of the skill that the request names, if any."""
        if not (named := _SKILL.fullmatch(request.text)):
            return []
        task = self._store.tasks.get(request.task)
        if task and (text := await runtime.skill(task.agent, named["name"], named["arguments"])):
            return [text]
        if named["certain"]:
            raise Problem(
                phrase("There is no skill `{name}`. `skills` lists them.", name=named["name"])
            )
        if request.origin == "person":
            refuse_slash_word(request.text)
        return []

    def _from_pull_request(self, request: Request) -> Sequence[Quote]:
        """Its new comments and failed checks, which wait for a turn that a person has asked for."""
        if request.origin != "person":
            return ()
        quotes, left = self._store.pull_requests.take_unheard(request.task, _MOST_FROM_PULL_REQUEST)
        if left:
            notice = phrase(
                "The pull request has {count} more comments, which wait for the next `address`.",
                count=left,
            )
            self._outboxes[request.address.chat].send(request.address, notice, task=request.task)
        return quotes

    def _earlier(self, request: Request) -> list[tuple[Request, str]]:
        turns = self._store.inbox.conversation(request.task, THREAD_MESSAGES)
        return [*takewhile(lambda turn: turn[0].id != request.id, turns)]

    async def _download(self, request: Request, attachment: Attachment) -> File:
        megabytes = self._config.now.limits.attachment_megabytes
        chat = self._outboxes[request.address.chat].chat
        if request.member.device and attachment in request.attachments:
            content = await asyncio.to_thread(self._store.uploads.take, attachment)
            return File(attachment.name, content)
        return File(attachment.name, await chat.download(attachment, int(megabytes * 10**6)))


def _commands_among(turns: Iterable[tuple[Request, str]]) -> Sequence[Quote]:
    """The `!` commands and pushes since the agent's last turn, which "fix that" may mean."""
    told = [as_quote(each, said) for each, said in turns if each.kind in ("shell", "publish")]
    return told[-_MOST_COMMANDS:]


def _undone_among(turns: Iterable[tuple[Request, str]]) -> Sequence[str]:
    done = (said for each, said in turns if each.kind == "undo" and said)
    return [f"{_UNDONE}\n<quoted>\n{escape(said, quote=False)}\n</quoted>" for said in done]


def _standing(request: Request, heard: Sequence[Request]) -> Sequence[str]:
    after_planning = request.kind == "work" and [each.kind for each in heard[-1:]] == ["plan"]
    return [_AFTER_PLANNING] * after_planning + [_QUIET] * request.quiet


def as_quote(request: Request, outcome: str = "") -> Quote:
    typed = f"!{request.text}" if request.kind == "shell" else request.text
    notes = (f"(voice note) {each.transcript}" for each in request.attachments if each.transcript)
    text = "\n".join((typed, *notes, outcome)).strip()
    return Quote(Person(request.member.user_id, request.member.name), text)
