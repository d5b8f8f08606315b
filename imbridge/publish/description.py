"""A pull request's title and description."""

import re
from dataclasses import dataclass

from imbridge.common.values import shortened

_LONGEST_TITLE = 200
_LONGEST_REQUEST = 2000
_LONGEST_SUMMARY = 30_000
_HEADING = re.compile(r"(?m)^#{1,6} +(.+?)[ #]*$")
_ABOUT_THE_CHANGE = re.compile(r"(?i)summary|descri|what|change|overview|说明|描述|概述|改动|变更")
_ABOUT_TESTS = re.compile(r"(?i)\btest|verif|测试|验证")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_CODE = re.compile(r"(?ms)^```[^`\n]*\n.*?^```$|(?<![`\\])`[^`\n]+`(?!`)")
# A mention would notify people, and a comment or a tag could hide text from a reviewer.
_ACTIVE = re.compile(r"(?<!\w)@(?=\w)|<(?=[!/?\w])(?!https?://)|!(?=\[)")


@dataclass(frozen=True, slots=True)
class Description:
    """Its parts are Markdown."""

    summary: str
    check: str
    origin: str  # who asked for what, and where

    def filled_into(self, template: str) -> str:
        """Each part goes under the heading that asks for it. No box is ticked for anyone."""
        template = _FRONT_MATTER.sub("", template.replace("\r\n", "\n")).strip()
        if {*_HEADING.findall(template)} & {*_HEADING.findall(self.summary)}:
            template = ""  # the agent has filled it in
        sections = re.split(r"(?m)^(?=#{1,6} )", template)
        before = [] if _fill(sections, _ABOUT_THE_CHANGE, self.summary) else [self.summary]
        after = [] if _fill(sections, _ABOUT_TESTS, self.check) else [self.check]
        parts = (*before, *sections, *after, "---", self.origin)
        return "\n\n".join(filter(None, map(str.strip, parts)))


def title_from(text: str) -> str:
    return shortened(text, _LONGEST_TITLE)


def summary_from(markdown: str) -> str:
    """An agent's Markdown, in which nothing pings anyone, hides or loads a picture."""
    markdown, done = markdown[:_LONGEST_SUMMARY], 0
    pieces: list[str] = []
    for code in _CODE.finditer(markdown):
        pieces += _inert(markdown[done : code.start()]), code[0]
        done = code.end()
    return "".join((*pieces, _inert(markdown[done:])))


def quoted(text: str) -> str:
    """As plain text."""
    text = text.strip()
    text = text if len(text) <= _LONGEST_REQUEST else f"{text[:_LONGEST_REQUEST]}…"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _inert(prose: str) -> str:
    return _ACTIVE.sub(lambda found: "&lt;" if found[0] == "<" else f"{found[0]}&#8288;", prose)


def _fill(sections: list[str], about: re.Pattern[str], text: str) -> bool:
    for number, section in enumerate(sections):
        heading = _HEADING.match(section)
        asks = heading and about.search(heading[1])
        if asks and not (about is _ABOUT_THE_CHANGE and re.search(r"(?m)^\s*[-*] \[.\]", section)):
            sections[number] = f"{section.strip()}\n\n{text}"
            return True
    return False
