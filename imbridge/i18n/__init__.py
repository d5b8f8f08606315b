"""Phrases in the reader's language. The English template is the key of each translation.

The Chinese was written by a model, and no native speaker has reviewed it.
"""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from string import Formatter

from imbridge.common.entry_points import AGENTS, CHATS, data_files, installed
from imbridge.ports.phrase import Phrase
from imbridge.ports.settings import Language
from imbridge.ports.text import Span


@cache
def catalog(language: Language) -> Mapping[str, str]:
    if language == "en":
        return {}
    entries = (*installed(CHATS), *installed(AGENTS))
    adapters = {file for each in entries for file in data_files(each, f"phrases.{language}.toml")}
    # The core's come last, so that no adapter changes their wording.
    parts = (*sorted(adapters), *(files(__name__) / language).iterdir())
    tables = (tomllib.loads(part.read_text("utf-8")) for part in parts)
    return {english: translated for table in tables for english, translated in table.items()}


def as_text(said: Phrase | str, language: Language) -> str:
    if isinstance(said, str):
        return said
    template = catalog(language).get(said.template, said.template)
    return template.format_map({name: as_text(value, language) for name, value in said.values})


def as_spans(said: Phrase, language: Language, *, code: bool = False) -> Iterator[Span]:
    """Only the template's own backticks mark code; those in its values are text."""
    values = dict(said.values)
    template = catalog(language).get(said.template, said.template)
    for literal, name, _, _ in Formatter().parse(template):
        for index, text in enumerate(literal.split("`")):
            code ^= index > 0
            if text:
                yield Span(text, code=code)
        value = values[name] if name else ""
        if isinstance(value, Phrase):
            yield from as_spans(value, language, code=code)
        elif value:
            yield Span(value, code=code)
