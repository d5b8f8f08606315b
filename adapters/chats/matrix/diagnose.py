"""What `imbridge doctor` says about a Matrix account."""

from collections.abc import Iterator, Sequence

from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.settings import MatrixSettings
from imbridge.ports.chat import Finding


def diagnose(settings: MatrixSettings, bot: str, rooms: Sequence[Room]) -> Iterator[Finding]:
    if bot in (*settings.senders, *settings.approvers):
        yield Finding(
            False,
            f"{bot} is both the bot and a listed person, and the bot ignores its own messages",
            "Register an account for the bot alone, and use that one's access token.",
        )
    for room in rooms:
        if room.encrypted:
            yield Finding(
                False,
                f"room {room.id} is encrypted, so the bot cannot work there",
                "Encryption cannot be switched off again: make a room without it.",
                fatal=room.id == settings.approvals_room,
            )
    invite = "Invite it as a sender or an approver. It joins while imbridge runs."
    if settings.approvals_room not in (None, *(room.id for room in rooms)):
        yield Finding(False, "the bot is not in approvals_room", invite)
    usable = sum(not room.encrypted for room in rooms)
    # No rooms is how every new bot starts, so it is not a fault.
    yield Finding(True, f"rooms that the bot can read: {usable or f'none yet. {invite}'}")
