"""What a turn contributes to the commit that the bridge makes of its work."""

import re

from imbridge.common.branch_names import branch_name
from imbridge.common.values import Member
from imbridge.config.model import Project
from imbridge.ports.work import Labels
from imbridge.turn.context import TurnContext

# At the end of an answer, where the agent's brief asks for it.
_PROPOSAL = re.compile(r"`*<commit>((?:(?!<commit>).){1,4000}?)</commit>`*\s*\Z", re.DOTALL)


def requested_by(member: Member) -> str:
    """The trailer. Anyone can choose any name, and forges obey `[skip ci]`, `#12` and `@all`."""
    name = " ".join(re.sub(r"[^\w.'’-]", " ", member.name).split())
    return f"Requested-by: {name} ({member.id})" if name else f"Requested-by: {member.id}"


def split_proposal(answer: str) -> tuple[str, str]:
    """What the agent says to people, and the commit message that it proposes."""
    found = _PROPOSAL.search(answer, max(0, len(answer) - 5000))
    return (answer[: found.start()].rstrip(), found[1].strip()) if found else (answer, "")


def without_proposal(streamed: str) -> str:
    """For text that is still being written."""
    return re.sub(r"<commit>[^<]*(<[/\w]*>?\s*)?\Z", "", streamed)


def labels_for(turn: TurnContext, project: Project | None) -> Labels:
    """Masked, since names and messages get published."""
    task, member, masked = turn.task, turn.request.member, turn.outbox.composer.text
    title, user = masked(task.title), member.name or member.user_id
    branch = project and branch_name(
        project.branch, task=task.id, title=title, user=user, project=task.project
    )
    return Labels(branch or "", requested_by(member), f"{masked(turn.request.text)}\n{title}")
