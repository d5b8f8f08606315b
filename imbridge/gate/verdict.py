"""From what a call would do, a project's level and its owner's rules to allow, ask or deny."""

import shlex
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from imbridge.approvals.request import Quorum
from imbridge.policy.rules import allow_rule_matches, may_escape, strict_rule_matches
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.risk import Assessment, Effect, Risk

if TYPE_CHECKING:
    from imbridge.config.model import Level, Rule

_UNASKED = {"read-only": Risk.READ, "standard": Risk.EDIT, "trusted": Risk.LOCAL}
_MOST_ALIKE = 3


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether to allow, ask or deny, and why."""

    action: Literal["allow", "ask", "deny"]
    reasons: tuple[Phrase, ...]  # never empty, gravest first; each completes "This call …"
    quorums: tuple[Quorum, ...] = ()  # all must be met
    grants: tuple[str, ...] = ()  # together they cover all that asks; none: cannot be granted
    runs_code: bool = False


def judge(
    assessment: Assessment,
    level: "Level",
    rules: Sequence["Rule"],
    granted: Container[str | None] = (),
    made: Callable[[str], bool] = lambda path: False,
) -> Verdict:
    """`made` says whether an earlier call of the task made a path."""
    effects = sorted(assessment.effects, key=lambda e: (e.risk, e.guarded), reverse=True)
    runs_code = any(effect.runs_code for effect in effects)
    strict = [
        rule for rule in rules if rule.action != "allow" and strict_rule_matches(rule, assessment)
    ]

    denials = [effect.reason for effect in effects if effect.risk is Risk.FORBIDDEN]
    denials += [_rule_reason(rule) for rule in strict if rule.action == "deny"]
    if denials:
        return Verdict("deny", _distinct(denials), runs_code=runs_code)

    if level == "contained" and assessment.contained:
        return _contained(assessment, rules, strict, runs_code=runs_code)
    # What the sandbox does not hold, such as a web fetch, gains nothing from that level.
    unasked = _UNASKED["standard" if level == "contained" else level]
    allowing = [rule for rule in rules if rule.action == "allow"]
    above = [effect for effect in effects if effect.risk > unasked]
    if level == "trusted":
        above = [effect for effect in above if not _is_trusted(effect, assessment, made)]
    asking = [
        e for e in above if not any(allow_rule_matches(rule, e, assessment) for rule in allowing)
    ]
    if asking or strict:
        reasons = [effect.reason for effect in asking] + [_rule_reason(rule) for rule in strict]
        grants = () if strict else _grants(asking)
        if grants and all(e.grant in granted or e.wider_grant in granted for e in asking):
            return Verdict("allow", (phrase("is allowed for this task"),), (), grants, runs_code)
        return Verdict("ask", _distinct(reasons), _quorums(strict), grants, runs_code)

    reasons = [effect.reason for effect in effects if effect.risk is effects[0].risk]
    if above:
        reasons.append(phrase("is allowed by the owner's rules"))
    return Verdict("allow", _distinct(reasons or [phrase("only reads")]), runs_code=runs_code)


def _is_trusted(effect: Effect, assessment: Assessment, made: Callable[[str], bool]) -> bool:
    if effect.trusted or not (effect.deletes and effect.path and effect.below is not None):
        return effect.trusted
    paths = [effect.path, *(f"{effect.path}/{name}" for name in effect.below)]
    return set(assessment.moves).isdisjoint(paths) and all(map(made, paths))


def _contained(
    assessment: Assessment, rules: Sequence["Rule"], asking: Sequence["Rule"], *, runs_code: bool
) -> Verdict:
    """Only the owner's rules ask: those that match, and those that an unclear command may meet."""
    unsure = [
        rule
        for rule in rules
        if rule.action != "allow" and rule not in asking and may_escape(rule, assessment)
    ]
    if asking or unsure:
        reasons = [*map(_rule_reason, asking), *map(_unsure_reason, unsure)]
        return Verdict("ask", _distinct(reasons), _quorums([*asking, *unsure]), (), runs_code)
    if assessment.only_reads:
        return Verdict("allow", (phrase("only reads"),))
    return Verdict("allow", (phrase("stays in the task's sandbox"),), runs_code=runs_code)


def _quorums(rules: Sequence["Rule"]) -> tuple[Quorum, ...]:
    return tuple(
        Quorum(rule.approvers, rule.approvals, rule.exclude_requester)
        for rule in rules
        if rule.approvers or rule.approvals > 1 or rule.exclude_requester
    )


def _grants(asking: list[Effect]) -> tuple[str, ...]:
    grants = [e.grant for e in asking if e.grant and e.risk < Risk.UNKNOWN and not e.guarded]
    return tuple(dict.fromkeys(grants)) if len(grants) == len(asking) else ()


def _subject(rule: "Rule") -> str:
    keys = (shlex.join(rule.command), rule.path, rule.tool, rule.host)
    return ", ".join(filter(None, keys)) or "*"


def _unsure_reason(rule: "Rule") -> Phrase:
    return phrase(
        "cannot be checked against the owner's rule for `{subject}`", subject=_subject(rule)
    )


def _rule_reason(rule: "Rule") -> Phrase:
    subject = _subject(rule)
    if rule.action == "deny":
        return phrase("is denied by the owner's rule for `{subject}`", subject=subject)
    return phrase("needs approval by the owner's rule for `{subject}`", subject=subject)


def _distinct(reasons: Iterable[Phrase]) -> tuple[Phrase, ...]:
    """`rm *` has a reason for each file, and a card room for a few."""
    kinds: dict[str, list[Phrase]] = {}
    for reason in dict.fromkeys(reasons):
        kinds.setdefault(reason.template, []).append(reason)
    shown: list[Phrase] = []
    for alike in kinds.values():
        if len(alike) > _MOST_ALIKE:
            more = phrase("does the same for {count} more", count=len(alike) - _MOST_ALIKE + 1)
            alike[_MOST_ALIKE - 1 :] = [more]
        shown += alike
    return tuple(shown)
