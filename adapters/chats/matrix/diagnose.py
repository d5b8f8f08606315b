"""What `imbridge doctor` says about a Matrix account."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from adapters.chats.matrix.api import Api
from adapters.chats.matrix.protection import Protection, Unavailable
from adapters.chats.matrix.rooms import Room
from adapters.chats.matrix.settings import MatrixSettings
from imbridge.ports.chat import Finding

if TYPE_CHECKING:
    from adapters.chats.matrix.encryption.devices import Identity
    from adapters.chats.matrix.encryption.machine import Machine

_MOST_DEVICES = 10  # shown of one person
_MOST_PEOPLE = 50  # shown of those who are not listed


async def diagnose(
    settings: MatrixSettings, api: Api, protection: Protection, rooms: Sequence[Room]
) -> list[Finding]:
    findings = []
    if api.user_id in (*settings.senders, *settings.approvers):
        both = "is both the bot and a listed person, and the bot ignores its own messages"
        fix = "Register an account for the bot alone, and use that one's access token."
        findings.append(Finding(False, f"{api.user_id} {both}", fix))
    try:
        machine = await protection.load()
    except Unavailable as why:
        findings += _without_keys(settings, rooms, why)
        usable = [room for room in rooms if not protection.covers(room)]
    else:
        findings += await _with_keys(settings, api, protection, machine, rooms)
        usable = [room for room in rooms if room.encrypted or not protection.covers(room)]
    if settings.encryption == "required":
        findings += (_not_encrypted(settings, room) for room in rooms if not room.encrypted)

    invite = "Invite it as a sender or an approver. It joins while imbridge runs."
    if settings.approvals_room not in (None, *(room.id for room in rooms)):
        findings.append(Finding(False, "the bot is not in approvals_room", invite))
    # No rooms is how every new bot starts, so it is not a fault.
    count = len(usable) or f"none yet. {invite}"
    return [*findings, Finding(True, f"rooms that the bot can read: {count}")]


def _not_encrypted(settings: MatrixSettings, room: Room) -> Finding:
    text = f'room {room.id} is not encrypted, and `encryption` is "required"'
    fix = "Switch encryption on in the room's settings."
    return Finding(False, text, fix, fatal=room.id == settings.approvals_room)


def _without_keys(
    settings: MatrixSettings, rooms: Sequence[Room], why: Unavailable
) -> Iterator[Finding]:
    encrypted = [room for room in rooms if room.encrypted]
    if settings.encryption == "required":
        yield Finding(False, f"the bot cannot use encryption: {why.cause}", why.fix)
    elif not encrypted:
        yield Finding(True, f"encrypted rooms would not work: {why.cause}")
    for room in encrypted:
        text = f"room {room.id} is encrypted, and the bot cannot work there: {why.cause}"
        yield Finding(False, text, why.fix, fatal=room.id == settings.approvals_room)


async def _with_keys(
    settings: MatrixSettings,
    api: Api,
    protection: Protection,
    machine: "Machine",
    rooms: Sequence[Room],
) -> list[Finding]:
    own, published = machine.own, await api.published_keys([api.user_id])
    if own.is_published(published):
        findings = [Finding(True, f"encryption: the bot's device {own.id} has key {own.ed25519}")]
    else:
        findings = [Finding(True, "encryption: the bot publishes its keys when imbridge starts")]
    members = {member for room in rooms if room.encrypted for member in room.members}
    if not members and settings.encryption != "required":
        return findings

    if own.has_foreign_master(published):
        text = "the bot's account has not verified its device, so some clients give it no keys"
        fix = "From a verified client on the bot's account, verify the device by its key."
        findings.append(Finding(False, text, fix, fatal=False))
    # People who were paired are not in the settings, so every member is shown.
    others = sorted(members - {api.user_id, *protection.listed})[:_MOST_PEOPLE]
    for user, person in sorted((await machine.devices.of([*protection.listed, *others])).items()):
        findings += _person(user, person, user in protection.listed)
    if settings.encryption != "required":
        text = "unencrypted rooms count too, so the homeserver can still act as anyone"
        findings.append(Finding(True, f'{text}; encryption = "required" ends that'))
    return findings


def _person(user: str, person: "Identity", listed: bool) -> Iterator[Finding]:
    def accept(key: str) -> str:
        return f'add "{user} {key}" to `accepted_keys`'

    trusted = sum(device.trusted for device in person.devices)
    if person.master_key and not person.master_accepted:
        fix = f"Ask them outside Matrix if this is their key. If so, {accept(person.master_key)}."
        yield Finding(False, f"{user} has a new master key, which does not count", fix, fatal=False)
    elif trusted:
        master = person.master_key or "none"
        yield Finding(True, f"{user}: devices that count: {trusted}; master key: {master}")
    elif listed and not person.devices:
        text = f"{user} has no device with encryption, so cannot use encrypted rooms"
        yield Finding(False, text, "They need a client that supports it.", fatal=False)
    if person.master_accepted or not person.master_key:
        for device in [each for each in person.devices if not each.trusted][:_MOST_DEVICES]:
            fix = (
                "They can verify it in their client. Or compare its session key with them "
                f"outside Matrix, and {accept(device.ed25519)}."
            )
            text = f"device {device.id[:40]!a} of {user} does not count in encrypted rooms"
            yield Finding(False, text, fix, fatal=False)
