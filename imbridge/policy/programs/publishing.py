"""Commands that publish a task's work. They never run: the bridge does it, behind one card."""

import re
from collections.abc import Sequence

from imbridge.common.branch_names import is_branch_name
from imbridge.policy import reasons
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.ports.publishing import Destination, Publish
from imbridge.ports.risk import UNRESOLVED, Risk

_MORE_THAN_A_BRANCH = "-d --delete --all --mirror --tags -o --push-option"
_REMOTE_NAME = re.compile(r"\w[\w.-]*")
# These send commits too, and in ways that the bridge has no card for.
_OTHER_PUSHES = re.compile(r"(send-pack|http-push)( .*)?|(subtree|lfs) (.* )?push( .*)?", re.DOTALL)


def git_push(call: Invocation, name: str, args: Sequence[str], *, in_project: bool) -> None:
    """For any git command, before anything else about it can turn out to be unclear."""
    if name != "push":
        if _OTHER_PUSHES.fullmatch(" ".join([name, *args])):
            call.note(Risk.FORBIDDEN, reasons.CANNOT_PUSH)
        return
    try:
        parsed = parse("git push", args)
    except Unclear:
        parsed = None
    if parsed and parsed.has("-n --dry-run") and UNRESOLVED not in "".join(args):
        return
    to = _destination(parsed.operands) if parsed and not parsed.has(_MORE_THAN_A_BRANCH) else None
    if to and in_project:
        call.note(Risk.RISKY, reasons.pushes(to.remote), publishes=Publish(False, to=to))
    else:
        call.note(Risk.FORBIDDEN, reasons.CANNOT_PUSH)


def open_pull_request(call: Invocation) -> None:
    """`gh pr create` and its like."""
    title, body = _value(call.args, "-t", "--title"), _value(call.args, "-b", "--body")
    if call.program != "gh":  # to the others, `-b` is a branch
        body = _value(call.args, "-d", "--description")
    call.note(Risk.RISKY, reasons.OPENS_PULL_REQUEST, publishes=Publish(True, title, body))


def _destination(operands: Sequence[str]) -> Destination | None:
    """What is known only at run time is left to the bridge, and the card shows its choice."""
    remote, refspec, *_ = (*("" if UNRESOLVED in word else word for word in operands), "", "")
    if operands[2:] or (remote and not _REMOTE_NAME.fullmatch(remote)):
        return None
    source, colon, target = refspec.removeprefix("+").partition(":")
    if not colon and source in ("", "HEAD", "@"):
        return Destination(remote, source=source)
    branch = (target if colon else source).removeprefix("refs/heads/")
    if source and is_branch_name(branch) and not branch.startswith("refs/"):
        return Destination(remote, branch, source)
    return None


def _value(words: Sequence[str], short: str, long: str) -> str:
    for word, following in zip(words, (*words[1:], ""), strict=True):
        name, equals, attached = word.partition("=")
        if word == short or name == long:
            value = attached if equals else following
            return "" if UNRESOLVED in value else value
    return ""
