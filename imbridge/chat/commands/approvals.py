"""Decide cards by typing, and list or revoke grants."""

import re
from functools import partial

from imbridge.approvals.approvals import Approvals
from imbridge.approvals.request import Vote
from imbridge.audit import AuditLog
from imbridge.chat.cards import CODE_AND_TEXT, CardFinder, code_in, is_here
from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.delivery.compose import Bullet
from imbridge.gate.grants import Grants
from imbridge.ports.phrase import Problem, phrase
from imbridge.util.clock import Clock


class ApprovalCommands:
    """`approve`, `allow`, `deny`, `answer`, `grants` and `revoke`."""

    def __init__(
        self, audit: AuditLog, approvals: Approvals, grants: Grants, cards: CardFinder, clock: Clock
    ) -> None:
        self._audit = audit
        self._approvals = approvals
        self._grants = grants
        self._cards = cards
        self._clock = clock

    def _decide(self, action: Vote, context: MessageContext, argument: str) -> Reply:
        approvals, member, code = self._approvals, context.member, code_in(argument)
        text = re.sub(r"\A[\s:：,，]+", "", argument[len(code) :])
        if action == "grant" and not code:
            action = "approve"  # the word alone, like 允许, means no more than yes
        if text and action in ("approve", "grant"):
            raise Problem(
                phrase("Nothing was approved. Send the word and the code, and nothing more.")
            )
        try:
            pending = approvals.find(member, code) if code else self._cards.meant_card(context)
            result = approvals.vote(pending, member, action, text)
        except Problem as refusal:
            self._audit.try_append("refused", person=member.id, what=action, reason=str(refusal))
            raise
        # The card itself shows the result to those who can see it.
        return [] if is_here(context, pending.card.address) else [result]

    def _list_grants(self, context: MessageContext, _: str) -> Reply:
        grants = self._grants.of_task(context.require_task().id)
        lines = [
            phrase(
                "`{prefix}` for {person}, for {minutes} more min",
                prefix=grant.prefix,
                person=grant.holder,
                minutes=max(1, round((grant.expires_at - self._clock.now()) / 60)),
            )
            for grant in grants
        ]
        return [*map(Bullet, lines)] or [phrase("This task has no grants.")]

    def _revoke(self, context: MessageContext, prefix: str) -> Reply:
        task = context.require_task()
        grants = [g for g in self._grants.of_task(task.id) if prefix in ("", "all", g.prefix)]
        self._grants.revoke(grants)
        prefixes = [grant.prefix for grant in grants]
        self._audit.try_append(
            "admin", action="revoke", task=task.id, person=context.member.id, grants=prefixes
        )
        if not grants:
            return [phrase("This task has no such grant.")]
        return [phrase("Revoked: {grants}. These will ask again.", grants=", ".join(prefixes))]

    def _names_a_grant(self, context: MessageContext, prefix: str) -> bool:
        grants = self._grants.of_task(context.task.id) if context.task else []
        return prefix in ("", "all", *(grant.prefix for grant in grants))

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(
                ("approve", "同意", "允许", "批准"),
                "approve CODE",
                phrase("approve a card"),
                partial(self._decide, "approve"),
                takes=f"({CODE_AND_TEXT})?",
                only_if=self._cards.is_about_a_card,
                urgent=True,
            ),
            ChatCommand(
                ("allow", "本任务内允许"),
                "allow CODE",
                phrase("approve it, and allow the same for this task"),
                partial(self._decide, "grant"),
                takes=f"({CODE_AND_TEXT})?",
                only_if=self._cards.is_about_a_card,
                urgent=True,
            ),
            ChatCommand(
                ("deny", "拒绝"),
                "deny CODE [reason]",
                phrase("deny a card"),
                partial(self._decide, "deny"),
                takes=f"({CODE_AND_TEXT})?",
                text_after_colon=True,
                only_if=self._cards.is_about_a_card,
                urgent=True,
            ),
            ChatCommand(
                ("answer", "回答"),
                "answer CODE TEXT",
                phrase("answer the agent's question"),
                partial(self._decide, "answer"),
                takes=CODE_AND_TEXT,
                urgent=True,
            ),
            ChatCommand(
                ("grants",), "grants", phrase("what is allowed for this task"), self._list_grants
            ),
            ChatCommand(
                ("revoke",),
                "revoke [PREFIX]",
                phrase("take that back"),
                self._revoke,
                takes=".*",
                only_if=self._names_a_grant,
                urgent=True,
            ),
        )
