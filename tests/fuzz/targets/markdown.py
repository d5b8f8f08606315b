"""Any Markdown keeps its words, links only to the web, and can be sent on every platform."""

import re

from imbridge.plugins import chat_plugin
from imbridge.ports.chat import Draft
from imbridge.ports.text import Code
from imbridge.text.markdown import parse
from tests.fuzz.inputs import as_text, mutate_text

SEEDS = [
    "# w001\n\n**w002** *w003* ~~w004~~ `w005` __init__.py 请**w006。**再\\\nw007 &amp; <b>",
    '[w001](https://example.org/a_(b) "w002") ![w003 *w004*](http://x.org/w005) <https://w006.org>',
    "[w001](javascript:w002) [![w003](a.png)](https://matrix.to/#/@a:b) <w004@example.org> @all",
    "> w001\n> - w002\n>   1. w003\n\n7. w004\n   ```py w005\n   w006\n   ```\n\n---\n\n    w007",
    "| w001 | w002 |\n|:--|--:|\n| `w003` | [w004](https://x.org) |\n| w005 \\| | 中文 |",
    "w001\n===\n\n- \n- # w002\n\n~~~\nw003\n~~~\n[w004]: w005",
]
_WORD = re.compile(r"w\d{3}")
_SETTINGS = {
    "dingtalk": {"client_id": "a", "client_secret": "b"},
    "discord": {"token": "a"},
    "feishu": {"app_id": "cli_a", "app_secret": "b"},
    "matrix": {"api_url": "example.invalid", "access_token": "a"},
    "slack": {"bot_token": "xoxb-a", "app_token": "xapp-a"},
    "telegram": {"token": "1:a"},
}
_CHATS = [
    plugin.create(plugin.settings(**settings))
    for plugin, settings in zip(map(chat_plugin, _SETTINGS), _SETTINGS.values(), strict=True)
]


def mutate(data, rng):
    return mutate_text(data, rng, SEEDS)


def check(data):
    markdown = as_text(data)
    document, kept = parse(markdown), []
    for block in document.blocks:
        if isinstance(block, Code):
            kept += block.syntax, block.text
            continue
        links = [span.link for span in block.spans if span.link]
        assert all(link.lower().startswith(("http://", "https://")) for link in links)
        kept += *links, "".join(span.text for span in block.spans)
    assert set(_WORD.findall(markdown)) <= set(_WORD.findall(" ".join(kept)))

    chat = _CHATS[len(data) % len(_CHATS)]
    for part in chat.render(Draft(document) if len(data) % 5 == 0 else document):
        assert part.payload.encode()
