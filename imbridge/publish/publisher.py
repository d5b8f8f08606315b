"""Build a task's push, hold it at the gate, send it, and open its pull request."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from imbridge.audit import AuditLog, on_machine
from imbridge.common.values import Request
from imbridge.delivery.compose import Composer
from imbridge.delivery.links import link_to
from imbridge.forges.pull_requests import PullRequests
from imbridge.gate.gate import CardExtras, Gate
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Outgoing, Publish
from imbridge.ports.risk import Assessment
from imbridge.ports.work import Checked
from imbridge.publish.card import SHORT, NewPullRequest, PushCard
from imbridge.publish.description import Description, quoted, summary_from, title_from
from imbridge.publish.risks import warnings
from imbridge.store.inbox import Inbox
from imbridge.store.pull_requests import StoredPullRequest
from imbridge.turn.checks import Checks, verdict
from imbridge.turn.context import TurnContext

_REMEMBERED_TURNS = 200
_OTHER_TREE = phrase("That was in the task's copy, whose files differ from what is published.")


class Publisher:
    """Carries out `push` and `pr`. Its methods raise `Problem`, and the work is then kept."""

    def __init__(
        self, inbox: Inbox, audit: AuditLog, gate: Gate, checks: Checks, pulls: PullRequests
    ) -> None:
        self._inbox = inbox
        self._audit = audit
        self._gate = gate
        self._checks = checks
        self._pulls = pulls

    async def forge_remote(self, turn: TurnContext, wish: Publish) -> str | None:
        """The address of the remote on which a pull request is to be opened, if one is."""
        pull = self._pulls.of(turn.task.id)
        if not wish.pull_request or (pull and not pull.from_fork):
            return None
        if not turn.runtime.isolated:
            raise Problem(
                phrase(
                    "A pull request needs a task with its own copy, and this one works in the "
                    'project\'s folder. The owner can set `workspace = "worktree"`.'
                )
            )
        if not (url := await turn.runtime.remote_url()):
            raise Problem(phrase("The owner's repository has no remote."))
        self._pulls.require_forge(turn.task.project, url, turn.task.id)
        return url

    async def publish(self, turn: TurnContext, wish: Publish) -> Phrase:
        """Returns what to tell the chat. The turn has delivered its work, and hosts its runtime."""
        task, to = turn.task, wish.to
        if forge := await self.forge_remote(turn, wish):
            await self._pulls.default_branch(
                task.project, forge, task.id
            )  # no card for a bad token
        if (pull := self._pulls.of(task.id)) and not to.branch:
            to = replace(
                to, branch="" if pull.from_fork else pull.head_branch, base=pull.base_branch
            )
        outgoing = await turn.runtime.prepare_push(to, whole=bool(forge))
        if not forge and outgoing.commit == outgoing.previous:
            same = phrase(
                "`{branch}` on `{remote}` is up to date.",
                branch=outgoing.branch,
                remote=outgoing.remote,
            )
            return _with_link(same, pull) if pull and pull.head_branch == outgoing.branch else same
        check = [*_check_result(await self._checked(turn), outgoing)]
        new = self._describe(turn, wish, outgoing, check) if forge else None
        await self._authorize(turn, outgoing, new, check)
        if outgoing.commit != outgoing.previous:
            await self._push(turn, outgoing)
        if forge and new:
            await self._pulls.open(
                turn.request, forge, outgoing.branch, outgoing.base, new.title, new.body
            )
        pushed = phrase(
            "Pushed {commit} to `{branch}` on `{remote}`.",
            commit=outgoing.commit[:SHORT],
            branch=outgoing.branch,
            remote=outgoing.remote,
        )
        if not (pull := self._pulls.of(task.id)) or pull.head_branch != outgoing.branch:
            return pushed
        self._pulls.pushed(task.id, outgoing.commit)
        return pushed if new else _with_link(pushed, pull)

    async def _checked(self, turn: TurnContext) -> Checked | None:
        tree = await turn.runtime.working_tree()
        known = tree and self._checks.of_tree(turn, tree.id)
        return known or await self._checks.run(turn)

    def _describe(
        self, turn: TurnContext, wish: Publish, outgoing: Outgoing, check: list[Phrase]
    ) -> NewPullRequest:
        text, commits = turn.outbox.composer.text, outgoing.contents.commits
        turns = self._inbox.conversation(turn.task.id, _REMEMBERED_TURNS)
        work = [(request, answer) for request, answer in turns if request.kind in ("work", "plan")]
        first = work[0][0] if work else turn.request
        subjects = "\n".join(f"- {commit.subject}" for commit in commits)
        # After several turns, the last answer speaks only of the last step.
        answer = work[0][1] if len(work) == 1 and work[0][1] else subjects
        description = Description(
            summary_from(text(wish.body or answer)),
            summary_from(" ".join(map(text, check))),
            _origin(turn, first),
        )
        title = title_from(text(wish.title or commits[0].subject))
        return NewPullRequest(title, description.filled_into(outgoing.template))

    async def _authorize(
        self, turn: TurnContext, outgoing: Outgoing, new: NewPullRequest | None, check: list[Phrase]
    ) -> None:
        composer = turn.outbox.composer
        card, extras = await asyncio.to_thread(_card, composer, turn.task.id, outgoing, new, check)
        assessment = card.assessment()

        async def assess() -> Assessment:
            return assessment

        await self._gate.authorize(turn, assess, extras)

    async def _push(self, turn: TurnContext, outgoing: Outgoing) -> None:
        arrived = False
        try:
            await turn.runtime.push(outgoing)
            arrived = True
        except Problem as problem:
            raise Problem(
                phrase(
                    "{reason}\nThe work is kept, and `{word}` tries again.",
                    reason=problem.reason,
                    word=turn.request.text.partition(":")[0],
                )
            ) from problem
        finally:
            self._audit.try_append(
                "push",
                task=turn.task.id,
                person=turn.request.member.id,
                remote=outgoing.address,
                branch=outgoing.branch,
                commit=outgoing.commit,
                ok=arrived,
                **on_machine(turn.machine),
            )


def _with_link(pushed: Phrase, pull: StoredPullRequest) -> Phrase:
    return phrase("{pushed} It is in {url}", pushed=pushed, url=pull.url)


def _card(
    composer: Composer,
    task: str,
    outgoing: Outgoing,
    new: NewPullRequest | None,
    check: list[Phrase],
) -> tuple[PushCard, CardExtras]:
    card = PushCard(outgoing, new, tuple(warnings(outgoing, composer.file)), composer.text)
    marked = (phrase("⚠ {warning}", warning=warning) for warning in card.warnings)
    file = card.file(task)
    file = replace(file, content=composer.file(file.content))
    notes = (*marked, *check, *outgoing.notes)
    return card, CardExtras(notes=notes, file=file if file.content else None)


def _check_result(checked: Checked | None, outgoing: Outgoing) -> Iterator[Phrase]:
    if not checked:
        yield phrase("Not tested: the project has no `check`.")
        return
    yield verdict(checked)
    if checked.outcome != "not run" and checked.tree != outgoing.tree:
        yield _OTHER_TREE


def _origin(turn: TurnContext, request: Request) -> str:
    text, member = turn.outbox.composer.text, request.member
    who = summary_from(member.name or member.user_id).replace("[", r"\[")
    asked = text(phrase("{person} asked in {chat}:", person=who, chat=member.chat))
    link = link_to(turn.outbox, request.address)
    thread = f"[{text(phrase('Open the thread'))}]({link}) · " if link else ""
    made = text(phrase("Made by an agent, in imbridge task {task}.", task=turn.task.id))
    return f"{asked}\n\n{quoted(text(request.text))}\n\n{thread}{made}"
