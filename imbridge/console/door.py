"""Who gets in: one-time links, devices' tokens, and what a device needs before it may vote."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

from imbridge.access.rights import Access
from imbridge.audit import AuditLog
from imbridge.common.errors import failure
from imbridge.common.values import Address, Member
from imbridge.console.visit import Refusal
from imbridge.delivery.outbox import Outbox
from imbridge.ports.chat import ChatError
from imbridge.ports.phrase import Phrase, phrase
from imbridge.store import Store, StoreError
from imbridge.store.devices import Device
from imbridge.util.background import Background
from imbridge.util.clock import Clock
from imbridge.util.throttle import Throttle

LINK_MINUTES = 5

_FAILURES_PER_MINUTE = 10  # by everyone together, since a peer's address says nothing
_IDLE_SECONDS = 30 * 86400
_TOUCH_SECONDS = 60
# The first match counts, since each browser also gives the names of those after it.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Door:
    """Signs devices in, and says for each request whose device it is."""

    def __init__(
        self,
        store: Store,
        audit: AuditLog,
        access: Access,
        outboxes: Mapping[str, Outbox],
        jobs: Background,
        no_sandbox: Callable[[], Phrase | None],
        clock: Clock,
    ) -> None:
        self._store = store
        self._audit = audit
        self._access = access
        self._outboxes = outboxes
        self._jobs = jobs
        self._no_sandbox = no_sandbox
        self._clock = clock
        self._links: dict[str, tuple[Member, float]] = {}  # by code; never on disk
        self._failures = Throttle(60)

    def offer_code(self, member: Member) -> str:
        if self._access.role(member) is None:
            raise failure(f"{member.id} may not use the bot. `imbridge users` lists who may.")
        now, code = self._clock.now(), secrets.token_urlsafe(24)
        self._links = {code: link for code, link in self._links.items() if link[1] > now}
        self._links[code] = (member, now + LINK_MINUTES * 60)
        return code

    def sign_in(self, code: str, user_agent: str, address: str) -> str:
        """Uses the code up, and returns the new device's token."""
        member, expires_at = self._links.pop(code, (None, 0))
        if not member or expires_at <= self._clock.now() or not self._access.role(member):
            raise self._refusal()
        with self._store.transaction(synced=True):
            device, token = self._store.devices.add(member, _label(user_agent), address)
            self._audit.append(
                "device", action="sign-in", device=device.id, person=member.id, label=device.label
            )
        self._jobs.start(self._tell_person(device))
        return token

    def identify(self, authorization: str) -> Device:
        """Only the token counts: never the peer's address, a cookie or a proxy's header."""
        scheme, _, token = authorization.partition(" ")
        device = self._store.devices.with_token(token) if scheme == "Bearer" else None
        idle = self._clock.now() - device.seen_at if device else 0
        if not device or idle > _IDLE_SECONDS or not self._access.role(device.member):
            raise Refusal(HTTPStatus.UNAUTHORIZED, phrase("This device is not signed in."))
        if idle > _TOUCH_SECONDS:
            with suppress(StoreError):  # cards must be readable on a full disk too
                self._store.devices.touch(device)
        return device

    def why_no_vote(self, device: Device) -> Phrase | None:
        if reason := self._no_sandbox():
            return phrase(
                "The console decides no card, since an agent with no sandbox could sign in and "
                "approve its own calls. {reason} Decide in the chat, or give every project a "
                "sandbox and restart the bridge.",
                reason=reason,
            )
        if device.confirmed:
            return None
        return phrase(
            "To decide cards on this device, first send `confirm {code}` to the bot on {chat}.",
            code=device.code,
            chat=device.member.chat,
        )

    def _refusal(self) -> Refusal:
        """A good link is never held back, or anyone could lock the others out."""
        if not self._failures.allows("all", _FAILURES_PER_MINUTE):
            return Refusal(
                HTTPStatus.TOO_MANY_REQUESTS,
                phrase("There have been too many attempts to sign in. Try again in a minute."),
            )
        self._audit.try_append("refused", what="sign-in", reason="no such link")
        return Refusal(
            HTTPStatus.FORBIDDEN,
            phrase("This link was used already, or has expired. Ask the owner for a new one."),
        )

    async def _tell_person(self, device: Device) -> None:
        """Without the code, so that only someone who is looking at the device can confirm it."""
        member = device.member
        outbox = self._outboxes[member.chat]
        news = phrase(
            "Device `{device}` ({label}) has signed in to the console as you. If it is yours, "
            "send me the `confirm` line that it shows. If not, say `signout {device}`.",
            device=device.id,
            label=device.label,
        )
        with suppress(ChatError):
            outbox.send(Address(member.chat, await outbox.chat.direct_place(member.user_id)), news)


def _label(user_agent: str) -> str:
    """Made of known words, since it is shown in the chat."""
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "")
    system = next((name for name in _SYSTEMS if name in user_agent), "")
    return ", ".join(filter(None, (browser, system))) or "?"
