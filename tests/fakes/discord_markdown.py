"""What a Discord client shows for some markdown. The first rule that matches wins."""

import re

_RULES = re.compile(
    r"""
      \\(?P<escaped>[^0-9A-Za-z\s])
    | ```(?:[\w+.#-]+\n)?\n*(?P<block>.+?)\n*```
    | `(?P<code>[^`]+)`
    | <(?P<autolink>[a-z]+:/[^ >]+)>
    | \[(?P<label>[^\]\n]+)\]\(<?(?P<target>[^\s>)]+)>?\)
    | (?P<bare>https?://[^\s<]+[^<.,:;"')\]\s])
    | <@!?(?P<user>\d+)>
    | (?P<mark>\*{1,3}|__|~~|\|\|)(?P<styled>(?:\\.|[^\\])+?)(?P=mark)
    | \b_(?P<slanted>(?:\\.|[^\\_])+)_\b
    | (?P<emoji>:[a-z][\w+-]*:)
    | (?P<prefix>^(?:>\ (?:\#{1,3}\ )?|\#{1,3}\ |-\#\ |\ *[-*]\ ))
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


def read_markdown(markdown):
    """(text, links)"""
    links = []

    def shown(found):
        if address := found["autolink"] or found["bare"] or found["target"]:
            links.append(address)
        if inner := found["styled"] or found["slanted"] or found["label"]:
            return "▒" if found["mark"] == "||" else _RULES.sub(shown, inner)
        if found["user"] or found["emoji"]:
            return f"@{found['user']}" if found["user"] else "🙂"
        return found["escaped"] or found["block"] or found["code"] or address or ""

    return _RULES.sub(shown, markdown), links
