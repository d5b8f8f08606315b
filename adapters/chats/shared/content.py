"""What is left over when a message's words have been read."""

from dataclasses import dataclass, field

from imbridge.ports.chat import Attachment

DEEPEST = 32  # levels of nesting in one message
TOO_DEEP = "deeply nested content"

_MOST_KINDS = 10
_LONGEST_KIND = 60


@dataclass(slots=True)
class Extras:
    """A message's files, and the kinds of its parts that could not be read."""

    files: list[Attachment] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return tuple(dict.fromkeys(self.files))

    @property
    def unsupported(self) -> str | None:
        kinds = dict.fromkeys(kind[:_LONGEST_KIND] for kind in self.unread)
        return ", ".join([*kinds][:_MOST_KINDS]) or None


def without_nulls(data: object) -> object:
    return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


def fenced(code: str, language: str = "") -> str:
    fence = "````" if "```" in code else "```"
    return f"{fence}{language}\n{code}\n{fence}"


def with_files(words: str, files: tuple[Attachment, ...]) -> str:
    """A quote's text, which also says what came with it."""
    return " ".join([words, *(f"[{file.name}]" for file in files)]).strip()
