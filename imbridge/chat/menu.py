"""The commands that a platform offers as people type."""

from collections.abc import Iterable

from imbridge.chat.command import ChatCommand
from imbridge.ports.phrase import Phrase, phrase


def command_menu(commands: Iterable[ChatCommand]) -> dict[str, Phrase]:
    """Everyone sees the same menu, so it leaves out what only an approver may do."""
    listed = {c.names[0]: c.help for c in commands if c.help and not c.approvers_only}
    return {"help": phrase("list the commands"), **listed}
