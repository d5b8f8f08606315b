"""Keep secrets out of chats, logs and the audit.

Cards pass through here too, so a mask must not be a place to hide a command. Apart from the
owner's own secrets, each mask stands for one unbroken word of token or base64 characters.
"""

import json
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

MASK = "[masked]"

_Span = tuple[int, int]

# Anything shorter is a placeholder, and masking it would blot out ordinary words.
_SHORTEST_SECRET = 6
_WINDOW, _OVERLAP = 2**19, 2**16  # bytes of a file

# How each kind of token begins, and the rest of it. Every pattern starts with a literal, which is
# what keeps the search fast. A lookbehind after it tells `sk-` from `disk-`, but not from `\nsk-`.
_TOKENS = (
    (r"sk-(?<!(?<!\\)[a-z]sk-)", r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[^\W_]{20,})"),
    (r"sk_(?:live|test)_", r"[^\W_]{16,}"),
    (r"rk_(?:live|test)_", r"[^\W_]{16,}"),
    (r"gh[pousr]_", r"[^\W_]{30,}"),
    (r"github_pat_", r"\w{30,}"),
    (r"glpat-", r"[\w-]{20,}"),
    (r"xox[abceprs]-", r"\d[\w-]{9,}"),
    (r"xapp-", r"\d[\w-]{9,}"),
    (r"A[KS]IA(?<!(?<!\\)[^\W_]A[KS]IA)", r"[A-Z0-9]{16}\b"),
    (r"LTAI(?<!(?<!\\)[^\W_]LTAI)", r"[^\W_]{12,20}\b"),
    (r"AIza", r"[\w-]{35,}"),
    (r"ya29\.", r"[\w-]{30,}"),
    (r"hf_", r"[^\W_]{34,}"),
    (r"npm_", r"[^\W_]{36,}"),
    (r"pypi-AgE", r"[\w-]{30,}"),
    (r"syt_", r"[^\W_]{1,340}+_[^\W_]{20}_[^\W_]{6}"),
    (r"eyJ", r"[\w-]{8,256}+\.eyJ[\w-]+(?:\.[\w-]+)?"),
)
# Known by what comes before them, which stays readable.
_LABELLED_TOKENS = (
    (r":(?<=\d{6}:)(?=A)", r"[\w-]{34,}"),  # a Telegram bot's, after its id
    (r"://[\w.%-]{0,64}:", r"(?!password@)[\w.%~+=-]{8,}+(?=@)"),
    (r"Authorization\\?[\"']?: ?\\?[\"']?(?:Bearer|Basic) ", r"\w[\w.+/=-]{19,}"),
    (r"hooks\.slack\.com/services/\w{1,16}/\w{1,16}/", r"\w{20,}"),
    (r"secret_access_key[\"' =:]{1,6}", r"[\w+/]{40}(?![\w+/])"),
    (r"SECRET_ACCESS_KEY[\"' =:]{1,6}", r"[\w+/]{40}(?![\w+/])"),
)
_SHAPES = (
    *(re.compile(f"({start}{rest})", re.ASCII) for start, rest in _TOKENS),
    *(re.compile(f"{label}({rest})", re.ASCII) for label, rest in _LABELLED_TOKENS),
)
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "_.+/=%~-"
_CAPITALS, _DIGITS = string.ascii_uppercase.encode(), string.digits.encode()
_LONGEST_LABEL = 80
_TOKEN_START = re.compile("|".join(start for start, _ in _TOKENS), re.ASCII)
_LABEL = re.compile("|".join(label for label, _ in _LABELLED_TOKENS), re.ASCII)

# A leading `+` is left to the diff that it may belong to, and the `n` of a `\n` to its escape.
_KEY_PIECE = re.compile(
    r"-----(?P<marker>BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"|\\[nrt]"
    r"|(?P<line>(?:[A-Za-z0-9/]|\\/)(?:[A-Za-z0-9+/]|\\/){29}"
    r"(?>(?:[A-Za-z0-9+/]++|\\/)*)={0,2})"
)
# What may stand between two lines of a key: a line's end, then its number or its quotes.
_MARGIN = r"(?:\\+[nrt]|[\s\d\"',:|│→#+-])"
_LAST_KEY_LINE = re.compile(
    rf"{_MARGIN}+?(?P<line>(?![+/])\d*+[A-Za-z+/][A-Za-z0-9+/]*+={{0,2}}){_MARGIN}+"
)
_WIDEST_KEY_GAP = 256  # room for the headers of an encrypted key, or a file name on each line


class Masker:
    """Replaces configured secrets, well-known tokens and private keys, in linear time."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: frozenset[str] = frozenset()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Mask these too, also as they are written in JSON and in URLs."""
        self._secrets |= {
            spelling
            for secret in map(str.strip, secrets)
            if len(secret) >= _SHORTEST_SECRET
            for spelling in (secret, json.dumps(secret)[1:-1], quote(_encode(secret), safe=""))
        }

    def mask(self, text: str) -> str:
        return self._masked(text, len(text))

    def mask_bytes(self, data: bytes) -> bytes:
        """Every byte that is not part of a secret stays as it is."""
        pieces: list[bytes | memoryview] = []
        view, done = memoryview(data), 0
        for start, end in sorted(self._byte_spans(data)):
            if start >= done:
                pieces += view[done:start], MASK.encode()
            done = max(done, end)
        return b"".join((*pieces, view[done:])) if pieces else data

    def mask_unfinished(self, text: str) -> str:
        """Mask all that was streamed so far, less an end that may yet turn out to be a secret."""
        doubtful = (
            *(_start_of_partial(secret, text) for secret in self._secrets),
            _start_of_partial_token(text),
            *(key.start for key in _keys(text) if key.may_continue(len(text))),
        )
        return self._masked(text, min(doubtful))

    def mask_settled(self, text: str) -> str:
        """As `mask_unfinished`, less the last word, whose first letters may yet begin a token."""
        return self.mask_unfinished(text.rstrip(_TOKEN_CHARACTERS))

    def _masked(self, text: str, limit: int) -> str:
        pieces: list[str] = []
        done = 0
        for start, end in sorted(self._spans(text)):
            if start >= limit:
                break
            if start >= done:
                pieces += text[done:start], MASK
            done = max(done, end)
        return "".join((*pieces, text[done:limit]))

    def _byte_spans(self, data: bytes) -> Iterator[_Span]:
        """In overlapping windows, because one long search would hold up every other thread."""
        overlap = max([_OVERLAP, *(8 * len(secret) for secret in self._secrets)])
        done, size = 0, _WINDOW
        while done < len(data):
            begin, is_last = max(0, done - overlap), done + size >= len(data)
            text = data[begin : done + size].decode(errors="surrogateescape")
            spans = sorted(self._spans(text))
            if not is_last and _ends_in_long_secret(text, spans):
                size *= 2
                continue
            # What touches a cut may be part of a word. The window beside this one has it whole.
            first, last = _LONGEST_LABEL if begin else 0, len(text) - (not is_last)
            yield from _in_bytes(text, (s for s in spans if first <= s[0] and s[1] <= last), begin)
            done, size = done + size, _WINDOW

    def _own_spans(self, text: str) -> Iterator[_Span]:
        for secret in self._secrets:
            end = 0
            while (start := text.find(secret, end)) >= 0:
                end = start + len(secret)
                yield start, end

    def _spans(self, text: str) -> Iterator[_Span]:
        yield from self._own_spans(text)
        for shape in _SHAPES:
            for match in shape.finditer(text):
                if "/" not in match[1] or _looks_random(match[1]):  # never hide a path
                    yield match.span(1)
        for key in _keys(text):
            yield from key.lines


class OwnSecrets(Masker):
    """Masks only the configured secrets, and leaves what merely looks like one to be warned of."""

    def has_own_secret(self, data: bytes) -> bool:
        return any(_encode(secret) in data for secret in self._secrets)

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """What can be passed on, masked, and an end that may yet turn out to be a secret."""
        text = self.mask(text)
        cut = min((_start_of_partial(secret, text) for secret in self._secrets), default=len(text))
        return text[:cut], text[cut:]

    def _spans(self, text: str) -> Iterator[_Span]:
        return self._own_spans(text)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _ends_in_long_secret(text: str, spans: list[_Span]) -> bool:
    """One that the next window would not see from its start."""
    starts = [start for start, end in spans if end == len(text)]
    starts += (key.start for key in _keys(text) if key.may_continue(len(text)))
    return any(len(text) - start > _OVERLAP // 8 for start in starts)


def _in_bytes(text: str, sorted_spans: Iterable[_Span], offset: int) -> Iterator[_Span]:
    position = 0
    for start, end in sorted_spans:
        position, offset = start, offset + len(_encode(text[position:start]))
        yield offset, offset + len(_encode(text[start:end]))


def _start_of_partial(secret: str, text: str) -> int:
    starts = range(max(0, len(text) - len(secret) + 1), len(text))
    return next((start for start in starts if secret.startswith(text[start:])), len(text))


def _start_of_partial_token(text: str) -> int:
    word = len(text.rstrip(_TOKEN_CHARACTERS))
    labels = _LABEL.finditer(text, max(0, word - _LONGEST_LABEL))
    after_label = next((label.end() for label in labels if label.end() >= word), len(text))
    token = _TOKEN_START.search(text, word)
    return min(after_label, token.start()) if token else after_label


@dataclass(slots=True)
class _Key:
    """Lines of base64, close to each other and to at least one of a private key's markers."""

    start: int
    end: int
    begun: bool = False
    ended: bool = False
    lines: list[_Span] = field(default_factory=list)

    def reaches(self, position: int) -> bool:
        return not self.ended and position - self.end <= _WIDEST_KEY_GAP

    def may_continue(self, length: int) -> bool:
        return self.begun and self.reaches(length - _LONGEST_LABEL)


def _keys(text: str) -> list[_Key]:
    if "PRIVATE KEY" not in text:
        return []
    keys: list[_Key] = []
    for piece in _KEY_PIECE.finditer(text):
        if piece["marker"] == "BEGIN":
            keys.append(_Key(piece.end(), piece.end(), begun=True))
        elif piece["marker"] and keys and keys[-1].reaches(piece.start()):
            _finish(keys[-1], text, piece.start())
        elif piece["line"] and _looks_random(piece["line"]):
            if not keys or not keys[-1].reaches(piece.start()):
                keys.append(_Key(*piece.span()))
            keys[-1].lines.append(piece.span())
            keys[-1].end = piece.end()
    return [key for key in keys if key.begun or key.ended]


def _finish(key: _Key, text: str, marker: int) -> None:
    """A last line can be as short as a command, so it has to stand alone before the marker."""
    key.ended = True
    last = _LAST_KEY_LINE.fullmatch(text, key.end, marker)
    if key.lines and last and re.search("[A-Z=]", last["line"]):
        key.lines.append(last.span("line"))


def _looks_random(line: str) -> bool:
    """Over half of base64 is capitals and digits, and little is slashes. Not so a path."""
    data = line.encode()  # in bytes, counting is many times faster
    capitals = len(data) - len(data.translate(None, _CAPITALS))
    digits = len(data) - len(data.translate(None, _DIGITS))
    return capitals > 0 and (capitals + digits) * 4 >= len(line) >= line.count("/") * 7
