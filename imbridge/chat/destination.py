"""Where a request says that it should start: in which project, and from which base."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_NAME = r"`?(?P<name>(?P<known>{known})|[^\s:：,，`]+)`?"
_ENDS = r"(?:\s*(?P<colon>[:：])(?!//)|\s*[,，]|\s)\s*"
_WORDS = {"project": "project|项目", "base": "base|基线"}
# "base case: n is 0" is about code. A branch of such a name is written `origin/case`.
_NOT_BRANCHES = re.compile(
    r"(?i)(case|class|type|url|uri|path|dir|directory|folder|image|model|layer|template|config"
    r"|component|style|price|rate|currency|unit|name|branch|commit|address|64|32|16|10|8|2)(e?s)?"
)
_LEADS = (
    r"(?:in|for|on|over in)\s+(?:the\s+)?(?:project\s+|repo\s+)?{name}"
    r"(?:\s+(?:project|repo|repository)\b|\s*[,，:：]|\s*\n)",
    r"in\s+(?:project|repo)\s+{name}\s",
    r"{name}\s*[:：](?![:/])",
    r"在\s*(?:项目)?\s*{name}\s*(?:项目|仓库|里|中|[,，:：])",
)


@dataclass(frozen=True, slots=True)
class Destination:
    """`project NAME: TEXT`, `base REF: TEXT`, or both in either order. The names are as typed."""

    text: str
    project: str | None = None
    base: str | None = None


def read_destination(line: str, projects: Collection[str]) -> Destination | None:
    """`projects` lets a name have spaces."""
    chosen: dict[str, str] = {}
    found = None
    while part := _next_part(line, projects, chosen):
        key, match = part
        is_name = not is_about_code(match["name"]) if key == "base" else bool(match["known"])
        if found and not is_name:  # the text itself begins with that word
            break
        chosen[key], line = match["name"], line[match.end() :]
        if match["colon"]:
            found = Destination(line, **chosen)
    return found


def is_about_code(base: str) -> bool:
    return bool(_NOT_BRANCHES.fullmatch(base))


def project_in_lead(text: str, projects: Collection[str]) -> str | None:
    """The one that a sentence begins by naming, as "In cors, fix the test" does."""
    folded = text.casefold()
    named = (project for project in projects if project.casefold() in folded)
    for project in sorted(named, key=len, reverse=True):  # each needs patterns of its own
        name = f"`?{re.escape(project)}`?"
        if any(re.match(lead.format(name=name), text, re.IGNORECASE) for lead in _LEADS):
            return project
    return None


def _next_part(
    line: str, projects: Collection[str], chosen: Collection[str]
) -> tuple[str, re.Match[str]] | None:
    known = "|".join(map(re.escape, sorted(projects, key=len, reverse=True)))
    for key, words in _WORDS.items():
        name = _NAME.format(known=known if key == "project" and known else "(?!)")
        pattern = rf"(?:{words})(?:\s+|(?<![a-z])){name}{_ENDS}"
        if key not in chosen and (match := re.match(pattern, line, re.IGNORECASE)):
            return key, match
    return None
