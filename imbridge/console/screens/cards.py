"""The cards that wait, and voting on them."""

import asyncio
import base64
from dataclasses import dataclass, replace
from http import HTTPStatus

from approvals_cards import Card
from imbridge.approvals.approvals import Approvals, PendingApproval
from imbridge.audit import AuditLog
from imbridge.console.door import Door
from imbridge.console.visibility import Visibility, may_read
from imbridge.console.visit import Done, Page, Refusal, Visit
from imbridge.delivery.compose import Composer
from imbridge.ports.phrase import Problem, phrase
from imbridge.store.reserve import Reserve
from imbridge.text.masking import Masker

_LONGEST_TEXT = 10_000  # characters of a reason or an answer
_LARGEST_INLINE_FILE = 20_000  # bytes; a larger one has a page of its own
_LARGEST_FILE = 10**6


@dataclass(frozen=True, slots=True)
class ShownCard:
    """The chat's card in the reader's language, with what it is about."""

    card: Card
    code: str
    kind: str
    task: str
    request: str  # empty if it is someone else's direct message
    answer_token: str  # for an answer in one's own words
    has_voted: bool
    file: str  # such as the diff of a push; empty if it is too large for this page
    file_size: int
    picture: str  # a PNG in base64, in place of the file


class CardScreens:
    """Shows the chat's own cards, and casts the chat's own votes."""

    def __init__(
        self,
        approvals: Approvals,
        audit: AuditLog,
        reserve: Reserve,
        door: Door,
        visibility: Visibility,
        masker: Masker,
    ) -> None:
        self._approvals = approvals
        self._audit = audit
        self._reserve = reserve
        self._door = door
        self._visibility = visibility
        self._masker = masker

    async def waiting(self, visit: Visit) -> Page:
        return Page("cards", phrase("Cards"), self.values(visit))

    async def file(self, visit: Visit) -> Page:
        code = visit.text("code")
        waiting = self._visibility.cards(visit.member)
        if not (file := next((each.approval.file for each in waiting if each.code == code), None)):
            raise Refusal(HTTPStatus.NOT_FOUND, phrase("That card does not wait for you."))
        masked = await asyncio.to_thread(self._masker.mask_bytes, file.content)
        text = masked[:_LARGEST_FILE].decode(errors="replace")
        return Page("card_file", file.name, {"text": text, "is_cut": len(masked) > _LARGEST_FILE})

    def values(self, visit: Visit, task: str | None = None) -> dict[str, object]:
        """For the template that lists cards: all of this person's, or those of one task."""
        waiting = self._visibility.cards(visit.member)
        return {
            "cards": [self._shown(visit, each) for each in waiting if task in (None, _task(each))],
            "why_no_vote": self._door.why_no_vote(visit.device),
        }

    async def vote(self, visit: Visit) -> Done:
        member, token, text = visit.member, visit.text("token"), visit.text("text")
        try:
            if reason := self._door.why_no_vote(visit.device):
                raise Refusal(HTTPStatus.FORBIDDEN, reason)
            if len(text) > _LONGEST_TEXT:
                raise Problem(
                    phrase("This can have {count} characters.", count=f"{_LONGEST_TEXT:,}")
                )
            self._reserve.make_room()
            return Done(self._approvals.click(member, token, None, text))
        except Problem as refusal:
            self._audit.try_append(
                "refused", person=member.id, device=member.device, what="click", reason=str(refusal)
            )
            raise

    def _shown(self, visit: Visit, pending: PendingApproval) -> ShownCard:
        composer, request = Composer(visit.language, self._masker), pending.approval.request
        # As it would be in the request's own room, where it does not quote the request.
        builder = replace(pending.builder, text=composer.text, address=request.address)
        file = pending.approval.file.content if pending.approval.file else b""
        is_picture = pending.approval.file and pending.approval.file.name.endswith(".png")
        file, picture = (b"", file) if is_picture else (file, b"")
        inline = composer.file(file) if len(file) <= _LARGEST_INLINE_FILE else b""
        return ShownCard(
            composer.card(builder.waiting(pending.votes)),
            pending.code,
            pending.approval.kind,
            request.task,
            request.text if may_read(visit.member, request.member, request.address) else "",
            f"{pending.code}.{builder.nonce}.answer",
            any(member.id == visit.member.id for member in pending.votes.approvers),
            inline.decode(errors="replace"),
            len(file),
            base64.b64encode(picture).decode(),
        )


def _task(pending: PendingApproval) -> str:
    return pending.approval.request.task
