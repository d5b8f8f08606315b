"""A sentence for people, kept apart from its values until the reader's language is known."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Phrase:
    """`template` is English and the key of its translations. Values always stay plain text."""

    template: str
    values: tuple[tuple[str, "str | Phrase"], ...] = ()

    def __str__(self) -> str:
        return self.template.format_map(dict(self.values))


def phrase(template: str, /, **values: object) -> Phrase:
    """Pass the template as a literal, so that a test can check that it has been translated.

    Backticks in the template mark code; it holds no other markup.
    """
    return Phrase(
        template,
        tuple((name, v if isinstance(v, Phrase) else str(v)) for name, v in values.items()),
    )


class Problem(Exception):
    """A failure that people are told about in plain words, with no traceback."""

    def __init__(self, reason: Phrase) -> None:
        super().__init__(str(reason))
        self.reason = reason
