"""The input line, which stays at the bottom while output scrolls past above it."""

import asyncio
import io
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, suppress
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output


class _WholeLines(io.StringIO):
    """Stands in for standard error, so that the log's lines appear above the prompt."""

    def __init__(
        self, stream: TextIO, suspended: Callable[[], AbstractContextManager[None]]
    ) -> None:
        super().__init__()
        self._stream = stream
        self._suspended = suspended
        self._loop = asyncio.get_running_loop()
        self._unfinished = ""

    def write(self, text: str) -> int:
        lines, end, self._unfinished = (self._unfinished + text).rpartition("\n")
        if end:
            self._loop.call_soon_threadsafe(self._print, lines)  # any thread may log
        return len(text)

    def _print(self, lines: str) -> None:
        with suppress(OSError), self._suspended():
            print(lines, file=self._stream, flush=True)


class InputLine:
    """One prompt for the whole conversation, so that every key is handled as it arrives."""

    def __init__(
        self,
        *,
        above: Callable[[], StyleAndTextTuples],
        on_begin: Callable[[], None],
        on_line: Callable[[str], None],
        on_interrupt: Callable[[], None],
    ) -> None:
        self._on_begin = on_begin
        self._on_line = on_line
        self._typing = False
        bindings = KeyBindings()

        @bindings.add("c-c")
        def _interrupt(event: KeyPressEvent) -> None:
            event.current_buffer.reset()
            self._typing = False
            on_interrupt()

        @bindings.add("escape", "enter")
        def _new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        output = create_output()
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # nothing here needs it, and not every terminal answers
        self._session: PromptSession[str] = PromptSession(
            lambda: [*above(), ("bold ansicyan", "> ")],
            key_bindings=bindings,
            erase_when_done=True,
            output=output,
        )
        self._session.default_buffer.accept_handler = self._accept
        self._session.default_buffer.on_text_changed += self._changed

    async def run(self) -> None:
        """Until Ctrl-D. Signals remain the bridge's to handle."""
        with suppress(EOFError), redirect_stderr(_WholeLines(sys.stderr, self.suspended)):
            await self._session.prompt_async(handle_sigint=False, set_exception_handler=False)

    def refresh(self) -> None:
        self._session.app.invalidate()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Print within this. The terminal stays raw meanwhile, so no key is echoed or lost."""
        if select.select([sys.stdin], [], [], 0)[0]:
            self._begin()  # keys that are not read yet were still pressed before this output
        if self._session.app.is_running:
            self._session.app.renderer.erase()
        try:
            yield
        finally:
            self.refresh()

    def _begin(self) -> None:
        if not self._typing:
            self._typing = True
            self._on_begin()

    def _changed(self, buffer: Buffer) -> None:
        if buffer.text:
            self._begin()
        else:
            self._typing = False

    def _accept(self, buffer: Buffer) -> bool:
        self._typing = False
        if line := buffer.text.strip():
            self._on_line(line)
        return False
