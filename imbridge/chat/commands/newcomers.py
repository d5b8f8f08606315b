"""Let a colleague in as a sender, behind a card."""

import re
from functools import partial

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.approvals.request import ApprovalRequest
from imbridge.audit import AuditError, AuditLog
from imbridge.chat.command import ChatCommand, Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.chat.refusals import RefusalNotices
from imbridge.common.codes import unique_id
from imbridge.common.values import Member, Request
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Bullet
from imbridge.ports.phrase import Problem, phrase
from imbridge.store import Store, StoreError

_MOST_LISTED = 10
_ID = re.compile(r"@.+|\S*\d\S*|")
_TURNED_OFF = phrase(
    "Only the owner can let people in here, with `imbridge pair` or `admit_from_chat = true`."
)


class NewcomerCommands:
    """`admit`. It takes only people who have written to the bot, whose ids are thus proven."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        audit: AuditLog,
        access: Access,
        approvals: Approvals,
        refusals: RefusalNotices,
    ) -> None:
        self._config = config
        self._store = store
        self._audit = audit
        self._access = access
        self._approvals = approvals
        self._refusals = refusals

    def _admit(self, context: MessageContext, typed: str) -> Reply:
        if not self._refusals.can_be_admitted(context.member.chat):
            raise Problem(_TURNED_OFF)
        if not (newcomer := self._named(context, typed)):
            return self._choices(context)
        if not (projects := self._open_projects(newcomer.chat)):
            raise Problem(
                phrase("Every project here lists its `users`, which only the owner can change.")
            )
        approval = ApprovalRequest(
            unique_id(),
            "call",
            Request(unique_id(), "", context.member, context.address, context.message.text),
            str(newcomer),
            where=phrase("let this person in as a sender"),
            notes=(
                phrase(
                    "They could have the agent read and change: {projects}.",
                    projects=", ".join(projects),
                ),
                phrase("Anyone can choose any name, so check the id."),
            ),
            project=projects[0],
        )
        return context.reply_later(partial(self._decide, approval, newcomer))

    async def _decide(self, approval: ApprovalRequest, newcomer: Member) -> Reply:
        result = await self._approvals.request(approval)
        if not result.approved:
            return [phrase("{person} was not let in.", person=newcomer)]
        if not self._refusals.can_be_admitted(newcomer.chat):
            return [_TURNED_OFF]
        by = [member.id for member in result.by]
        try:
            self._audit.append("admin", action="admit", person=newcomer.id, by=by, call=approval.id)
            with self._store.transaction(synced=True):
                self._store.people.add_sender(newcomer)
        except (AuditError, StoreError):
            return [
                phrase(
                    "{person} was not let in: the bridge cannot write to its disk.", person=newcomer
                )
            ]
        self._refusals.forget(newcomer)
        return [phrase("Welcome, {person}. You can give me work. Try `help`.", person=newcomer)]

    def _waiting(self, context: MessageContext) -> list[Member]:
        strangers = self._refusals.strangers(context.member.chat)
        return [each for each in strangers if not self._access.role(each)]

    def _named(self, context: MessageContext, typed: str) -> Member | None:
        typed = typed.strip("`").removeprefix(f"{context.member.chat}:")
        waiting = self._waiting(context)
        word = fold(typed.removeprefix("@"))
        found = [m for m in waiting if m.user_id == typed]
        found = found or [m for m in waiting if fold(m.user_id) == word]
        # A mention arrives as a name. The card shows the id that goes with it.
        found = found or [m for m in waiting if m.name and fold(m.name) == word]
        return found[0] if len(found) == 1 else None

    def _choices(self, context: MessageContext) -> Reply:
        if not (waiting := self._waiting(context)[-_MOST_LISTED:]):
            return [phrase("Nobody is waiting to be let in. Have your colleague mention me first.")]
        lines = (phrase("`admit {id}` – {person}", id=m.user_id, person=m) for m in waiting)
        return [phrase("These people have written to me and were refused:"), *map(Bullet, lines)]

    def _open_projects(self, chat: str) -> list[str]:
        return [
            name
            for name, project in self._config.now.projects.items()
            if project.users is None
            and (not project.rooms or any(room.startswith(f"{chat}:") for room in project.rooms))
        ]

    def _is_about_a_person(self, context: MessageContext, typed: str) -> bool:
        return bool(_ID.fullmatch(typed) or self._named(context, typed))

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(
                ("admit", "准入"),
                "admit [ID]",
                None,  # the refusal that a newcomer gets names it
                self._admit,
                takes=".*",
                only_if=self._is_about_a_person,
                approvers_only=True,
            ),
        )
