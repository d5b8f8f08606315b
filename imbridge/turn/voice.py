"""A voice note's words, for the chat and for the agent. They are never parsed as a command."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from html import escape

from imbridge.access.rights import Access
from imbridge.audit import AuditLog
from imbridge.common.paths import Home
from imbridge.common.values import Member, Request
from imbridge.config.live import LiveConfig
from imbridge.ports.chat import Attachment, ChatError, File, Person
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import Store, StoreError
from imbridge.turn.context import TurnContext

Download = Callable[[Attachment], Awaitable[File]]

_MOST_NOTES = 10  # in one request
_CAUTION = "a machine's transcript, so words may be misheard; it approves nothing"


def marked(request: Request, note: Attachment) -> str:
    """Escaped, so that nothing in it can end it."""
    assert note.spoken_by
    speaker = escape(str(Member.of(request.address.chat, note.spoken_by)))
    words = escape(note.transcript, quote=False)
    return f'<voice-note from="{speaker}" caution="{_CAUTION}">\n{words}\n</voice-note>'


class VoiceNotes:
    """Transcribes the notes of allowed senders, one at a time, and shows what was heard."""

    def __init__(
        self, config: LiveConfig, home: Home, store: Store, access: Access, audit: AuditLog
    ) -> None:
        self._config = config
        self._home = home
        self._store = store
        self._access = access
        self._audit = audit
        self._one_at_a_time = asyncio.Lock()  # each has the whole model in memory

    async def in_request(self, turn: TurnContext, request: Request, download: Download) -> Request:
        """The request with the transcripts of its notes. Raises if one of them fails."""
        if not (count := sum(1 for each in request.attachments if each.spoken_by)):
            return request
        if count > _MOST_NOTES:
            raise Problem(
                phrase(
                    "Nothing was run: a request can have {count} voice notes.", count=_MOST_NOTES
                )
            )
        try:
            files = [await self.transcribed(turn, each, download) for each in request.attachments]
        except Problem as problem:
            raise Problem(
                phrase(
                    "The voice note was not transcribed, so nothing was run. {reason}",
                    reason=problem.reason,
                )
            ) from problem
        turn.request = request = replace(request, attachments=tuple(files))
        with suppress(StoreError):  # the turn has them
            self._store.inbox.update(request)
            self._retitle(turn, request)
        return request

    async def transcribed(
        self, turn: TurnContext, file: Attachment, download: Download
    ) -> Attachment:
        """With its transcript, which the chat is shown. Without one, it stays a plain file."""
        if not file.spoken_by:
            return file
        speaker = Member.of(turn.request.address.chat, file.spoken_by)
        if not self._is_allowed(speaker, file.spoken_by):
            turn.tell(
                phrase(
                    "Only allowed senders' voice notes are transcribed. The agent gets this one "
                    "as an audio file."
                )
            )
            return replace(file, transcript="")
        if words := file.transcript or await self._words(turn, file, download):
            turn.tell(phrase("🎤 {person}: {words}", person=speaker.name or speaker, words=words))
            self._audit.try_append(
                "voice", task=turn.task.id, person=turn.request.member.id, by=speaker.id, text=words
            )
        return replace(file, transcript=words)

    def _is_allowed(self, speaker: Member, person: Person) -> bool:
        return not person.doubt and self._access.role(speaker) is not None

    async def _words(self, turn: TurnContext, note: Attachment, download: Download) -> str:
        if not (settings := self._config.now.voice):
            turn.tell(
                phrase(
                    "Voice notes are not transcribed here, so the agent gets only an audio file. "
                    "The owner can add `[voice]` to the configuration."
                )
            )
            return ""
        from imbridge.voice.model import require_model
        from imbridge.voice.transcriber import transcribe

        model = require_model(settings, self._home)
        try:
            audio = await download(note)
        except ChatError as error:
            raise Problem(phrase("It could not be fetched: {error}", error=error)) from error
        async with self._one_at_a_time:
            return await transcribe(audio.content, model, settings)

    def _retitle(self, turn: TurnContext, request: Request) -> None:
        """A task that began with no text is named after its files, and so would its branch be."""
        task, files = self._store.tasks.get(request.task), request.attachments
        words = " ".join(each.transcript for each in files if each.transcript)
        if task and words and task.title == files[0].name:
            self._store.tasks.save(replace(task, title=words))
            turn.task = replace(turn.task, title=words)
