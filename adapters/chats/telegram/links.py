"""Telegram refuses a whole message for one link that it does not like, as to `localhost`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from approvals_cards.telegram import Content, Entity, units
from imbridge.ports.text import Span

_LINKABLE = re.compile(
    r"https?://([^/?#@]*@)?([\w-]+(\.[\w-]+)+\.?|\[[\da-f:.]+])(:\d+)?([/?#]|$)", re.I
)


def linkable(span: Span) -> Iterator[Span]:
    """An address that is known to be refused is written out, as code that a tap copies."""
    if not span.link or _LINKABLE.match(span.link):
        yield span
    elif span.text == span.link:
        yield Span(span.link, code=True)
    else:
        yield from (replace(span, link=None), Span(" ("), Span(span.link, code=True), Span(")"))


def links_as_code(content: Content) -> Content:
    """For any other refusal: the addresses go below the text, which keeps its formatting."""
    text, entities = content["text"], [e for e in content["entities"] if "url" not in e]
    encoded = text.encode("utf-16-le")
    for link in (entity for entity in content["entities"] if "url" in entity):
        start, length, url = link["offset"], link["length"], link["url"]
        if encoded[2 * start : 2 * (start + length)] != url.encode("utf-16-le"):
            start, length, text = units(text) + 1, units(url), f"{text}\n{url}"
        entities.append(Entity(type="code", offset=start, length=length))
    return Content(text=text, entities=entities, keyboard=content["keyboard"])
