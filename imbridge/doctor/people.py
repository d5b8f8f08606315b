"""Check that every card would have someone to decide it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from imbridge.common.values import Member
from imbridge.config.model import Config, Project
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.ports.settings import ChatSettings
from imbridge.store.people import Role

PAIR_AN_APPROVER = "Run `imbridge pair --role approver`, or list an id under `approvers`."


def approvers_by_chat(
    config: Config, paired: Iterable[tuple[Member, Role]]
) -> dict[str, list[str]]:
    ids = {name: list(settings.approvers) for name, settings in config.chats.items()}
    for member, role in paired:
        if role == "approver" and member.chat in ids:
            ids[member.chat].append(member.user_id)
    return {name: list(dict.fromkeys(each)) for name, each in ids.items()}


def check_approvers(settings: ChatSettings, approvers: Sequence[str]) -> Iterator[Finding]:
    if not approvers:
        yield warning("nobody can approve, so every risky call will be denied", PAIR_AN_APPROVER)
        return
    paired = len(set(approvers) - set(settings.approvers))
    yield Finding(True, f"approvers: {len(approvers) - paired} listed, {paired} paired")
    if (user := settings.approvals_user) and user not in approvers:
        yield warning(
            f"cards go to {user}, who is not an approver and cannot decide them",
            "Make them an approver, or change `approvals_user`.",
        )


def check_rules(project: Project, approvers: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """A rule narrows a chat's approvers down. It makes nobody an approver."""
    everyone = {f"{chat}:{user}" for chat, users in approvers.items() for user in users}
    most = max(map(len, approvers.values()))  # a card is decided within one chat
    if everyone and project.users is not None and everyone.isdisjoint(project.users):
        yield warning(
            "no approver is among its `users`, so only an `approvals_user` can decide its cards",
            "Add an approver to the project's `users`.",
        )
    for number, rule in enumerate(project.rules, 1):
        for person in (person for person in rule.approvers if person not in everyone):
            yield warning(
                f"rule {number} names {person}, who is not one of that chat's approvers and so "
                "cannot approve",
                "Add them to the chat's `approvers`, or take them out of the rule.",
            )
        if 0 < most < rule.approvals:
            text = f"rule {number} needs {rule.approvals} approvals, but only {most} may approve"
            yield warning(text, PAIR_AN_APPROVER)
