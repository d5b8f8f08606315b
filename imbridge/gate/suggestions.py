"""Allow rules for what the audit log shows to be approved every time."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from imbridge.audit import Record
from imbridge.common.values import HOST_GRANT
from imbridge.policy.programs.kinds import kinds_of

LEAST_APPROVALS = 3


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An allow rule that would have saved cards."""

    project: str
    prefix: str
    cards: int  # that would not have been posted, had all the suggested rules been there


def suggest(records: Iterable[Record]) -> list[Suggestion]:
    waiting: dict[str, list[tuple[str, str]]] = {}
    cards: list[list[tuple[str, str]]] = []
    approvals: Counter[tuple[str, str]] = Counter()
    denied: set[tuple[str, str]] = set()
    for record in records:
        fields = record.fields
        call = str(fields.get("call"))
        prefixes = fields.get("prefixes")
        asked = record.kind == "call" and fields.get("verdict") == "ask"
        if asked and isinstance(prefixes, list | tuple):
            waiting[call] = [(str(fields.get("project")), str(one)) for one in prefixes]
        elif record.kind == "decision" and (keys := waiting.pop(call, None)):
            if fields.get("outcome") == "denied":
                denied.update(keys)
            elif fields.get("outcome") in ("approved", "granted"):
                approvals.update(keys)
                cards.append(keys)
    chosen = {
        key
        for key, count in approvals.items()
        if count >= LEAST_APPROVALS and _is_narrow(key[1]) and not _covers_any(key, denied)
    }
    saved = Counter(key for keys in cards if chosen.issuperset(keys) for key in keys)
    return [Suggestion(*key, count) for key, count in saved.most_common()]


def _is_narrow(prefix: str) -> bool:
    """As a rule, a bare `make` would allow every target, and a variable is no command."""
    if prefix.startswith(HOST_GRANT):  # that belongs in `allow_hosts`
        return False
    program, *args = shlex.split(prefix)
    kinds, named = kinds_of(program.rpartition("/")[2], args)
    targets = [word for word in args[named:] if not word.startswith("-") and not word.isdigit()]
    if prefix in ("git branch", "git tag", "git switch"):  # with an option, these discard
        return False
    return "=" not in program and ("targets" not in kinds or bool(targets))


def _covers_any(key: tuple[str, str], others: set[tuple[str, str]]) -> bool:
    project, prefix = key
    return any(p == project and f"{other} ".startswith(f"{prefix} ") for p, other in others)
