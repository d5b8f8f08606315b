"""What is new on a pull request: how the chat is shown it, and how the agent is quoted it."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from approvals_cards import make_visible
from imbridge.common.values import shortened
from imbridge.delivery.compose import Piece
from imbridge.ports.chat import Person, Quote
from imbridge.ports.forge import Comment, FailedCheck, Forge, ForgeError, PullRequest
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.text import Code
from imbridge.text.masking import Masker

CHECK = "check "
"""Begins the key of a failed check."""

_MOST_SHOWN = 8  # in one message
_MOST_LOGS = 5  # fetched at one time
_LONGEST_SHOWN = 800
_LONGEST_QUOTED = 3500  # with its heading, it fits what a prompt takes of one quote
_LONGEST_NAME = 200
_LOG_LINES = 15  # in the chat
# The forge's page shows no HTML comment outside code, so no person would have read one.
_HIDDEN = re.compile(r"(?P<code>```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)", re.DOTALL)
_NOT_A_SENDER = phrase("wrote on the forge")


@dataclass(frozen=True, slots=True)
class News:
    """One thing that happened."""

    key: str  # by which it is told only once
    heading: Phrase
    text: str = ""
    quote: Quote | None = None  # None if the agent has nothing to do about it


class NewsReader:
    """Asks a forge for what is not known yet. Texts are masked before they are cut."""

    def __init__(self, masker: Masker) -> None:
        self._mask = masker.mask

    async def comments(self, forge: Forge, number: int, known: Collection[str]) -> list[News]:
        listed = await forge.comments(number)
        return [self._comment(comment) for comment in listed if comment.id not in known]

    async def checks(
        self, forge: Forge, failed: Sequence[FailedCheck], known: Collection[str]
    ) -> list[News]:
        news: list[News] = []
        for check in (check for check in failed if CHECK + check.id not in known):
            log = check.summary
            if check.job is not None and len(news) < _MOST_LOGS:
                with suppress(ForgeError):  # the failure matters more than its log
                    log = await forge.log(check.job) or log
            news.append(self._check(check, log))
        return news

    def description(self, pull: PullRequest) -> Quote:
        lead = f"Pull request {pull.url}, into {pull.base_branch}: {pull.title}"
        return _quote(pull.author, self._prose(f"{lead}\n\n{pull.body}"))

    def _comment(self, comment: Comment) -> News:
        author, place = self._name(comment.author), self._name(comment.place)
        if comment.verdict == "approved":
            heading = phrase("`{author}` approved it.", author=author)
        elif comment.verdict:
            heading = phrase("`{author}` requested changes.", author=author)
        elif place:
            heading = phrase("`{author}` commented on `{place}`:", author=author, place=place)
        else:
            heading = phrase("`{author}` commented:", author=author)
        text = self._prose(comment.text)
        quote = _quote(author, f"On the pull request, {heading}\n{text}") if text else None
        return News(comment.id, heading, _start(text, _LONGEST_SHOWN), quote)

    def _check(self, check: FailedCheck, log: str) -> News:
        name, url = self._name(check.name), self._name(check.url)
        link = url if url.startswith(("https://", "http://")) else ""
        heading = phrase("The check `{name}` failed. {link}", name=name, link=link)
        log = _end(make_visible(self._mask(log[-8 * _LONGEST_QUOTED :])), _LONGEST_QUOTED)
        shown = _end("\n".join(log.splitlines()[-_LOG_LINES:]), _LONGEST_SHOWN)
        return News(CHECK + check.id, heading, shown, _quote("CI", f"{heading}\n{log}"))

    def _name(self, text: str) -> str:
        return shortened(make_visible(self._mask(text)), _LONGEST_NAME)

    def _prose(self, text: str) -> str:
        visible = (
            _HIDDEN.sub(r"\g<code>", text).replace("\r\n", "\n").strip()[: 8 * _LONGEST_QUOTED]
        )
        return _start(make_visible(self._mask(visible)), _LONGEST_QUOTED)


def shown(news: Sequence[News]) -> list[Piece]:
    """Others' words are shown as code, in which nothing is a mention, a link or the bot's own."""
    pieces: list[Piece] = []
    for each in news[:_MOST_SHOWN]:
        pieces += (each.heading, Code(each.text)) if each.text else (each.heading,)
    if (more := len(news) - _MOST_SHOWN) > 0:
        pieces.append(phrase("And {count} more, which the pull request shows.", count=more))
    return pieces


def _quote(author: str, text: str) -> Quote:
    """Anyone can take a sender's name on a forge, so the name gives no authority."""
    return Quote(Person(author, doubt=_NOT_A_SENDER), text.strip())


def _start(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} […]"


def _end(text: str, length: int) -> str:
    return text if len(text) <= length else f"[…] {text[-length:]}"
