"""Take a message that the model refuses out of Claude Code's history."""

from contextlib import suppress
from pathlib import Path

from adapters.agents.claude.channel import Channel
from imbridge.ports.phrase import Problem


class Rewinder:
    """Claude Code saves a rewind only with the next message, so until then `note` names it."""

    def __init__(self, channel: Channel, note: Path) -> None:
        self._channel = channel
        self._note = note
        self._is_unsaved = False

    async def take_back(self, message_id: str) -> bool:
        """With all that followed it. False if that was not possible."""
        with suppress(Problem, OSError):
            reply = await self._channel.request(
                "rewind_conversation", target_message_uuid=message_id
            )
            if reply.get("rewound"):
                self._is_unsaved = True
                self._note.write_text(message_id)
                return True
        return False

    async def repeat(self) -> None:
        """After a start."""
        if self._note.exists() and not await self.take_back(self._note.read_text()):
            self._note.unlink()

    def moving_on(self) -> None:
        """Before the next message, which a repeated rewind would take back too."""
        if self._is_unsaved:
            self._note.unlink(missing_ok=True)
            self._is_unsaved = False
