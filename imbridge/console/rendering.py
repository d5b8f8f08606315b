"""From a `Page` to HTML. Every value is escaped, and no template may mark one as safe."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import groupby
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from approvals_cards import make_visible
from imbridge.common.values import shortened
from imbridge.console.diffs import marked_lines
from imbridge.i18n import as_spans, as_text
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.settings import Language
from imbridge.text import markdown
from imbridge.text.amounts import dollars, tokens
from imbridge.text.masking import Masker
from imbridge.util.clock import Clock

_LONGEST_MASKED = 10_000  # characters of a text that is cut down to one line
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")


class Renderer:
    """Fills in the templates, in the reader's language. It can be called from any thread."""

    def __init__(self, masker: Masker, clock: Clock) -> None:
        self._masker = masker
        self._clock = clock

        @pass_context
        def finalize(context: Context, value: object) -> object:
            return self._html(value, context["language"]) if isinstance(value, Phrase) else value

        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=finalize,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals |= {"phrase": phrase, "query": _query}
        self._templates.filters |= {
            "ago": self._ago,
            "dollars": dollars,
            "html": self._html,
            "iso": lambda at: datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
            "line": self._line,
            "markdown": lambda text: markdown.parse(text).blocks,
            "marked_lines": marked_lines,
            "output": lambda text: make_visible(_TERMINAL_CODES.sub("", text).rstrip()),
            "tokens": tokens,
            "visible": make_visible,
        }

    def render(self, template: str, language: Language, values: Mapping[str, object]) -> bytes:
        html = self._templates.get_template(f"{template}.html").render(values, language=language)
        return html.encode(errors="replace")

    def text(self, said: Phrase, language: Language) -> str:
        """For the script, which shows it as plain text."""
        return self._masker.mask(as_text(said, language)).replace("`", "")

    def _html(self, said: Phrase, language: Language) -> Markup:
        def pieces() -> Iterator[str]:
            for is_code, spans in groupby(as_spans(said, language), lambda span: span.code):
                text = "".join(span.text for span in spans)
                text = self._masker.mask(text) if said.values else text
                yield Markup("<code>{}</code>").format(text) if is_code else text

        return Markup().join(pieces())

    def _line(self, text: str, length: int = 120) -> str:
        return make_visible(shortened(self._masker.mask(text[:_LONGEST_MASKED]), length))

    def _ago(self, moment: float) -> Phrase:
        minutes = int(self._clock.now() - moment) // 60
        if minutes < 1:
            return phrase("just now")
        if minutes < 60:
            return phrase("{count} min ago", count=minutes)
        if minutes < 48 * 60:
            return phrase("{count} h ago", count=minutes // 60)
        return phrase("{count} days ago", count=minutes // (24 * 60))


def _query(values: Mapping[str, object]) -> str:
    return "?" + urlencode({name: value for name, value in values.items() if value})
