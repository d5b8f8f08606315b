"""What a Feishu client shows for a card, and which cards Feishu refuses."""

import json
import re

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_PARSER.disable(["html_block", "text_join"]).validateLink = lambda url: True
_PING = re.compile(r"""<at\s+(?:id|ids|user_id|email)\s*=\s*["']?([^"'\s>]+)""")
_TAG = re.compile(r"</?(?:at|a|font|link|person|text_tag)\b[^>]*>")
_EMOJI = re.compile(r":[A-Za-z]\w*:")


class BadCard(Exception):
    pass


def require(condition, what):
    if not condition:
        raise BadCard(what)


def read_card(content):
    """The fields of a `Posted`."""
    card = json.loads(content)
    require(card.get("schema") == "2.0", "only schema 2.0 is known here")
    require(card.get("config", {}).get("update_multi", True), "schema 2.0 has only shared cards")
    require(content.count('"tag"') <= 200, "a card holds 200 elements")
    seen = {"text": [], "links": [], "pings": [], "buttons": {}}
    seen["pings"] += _PING.findall(card.get("config", {}).get("summary", {}).get("content", ""))
    _read_elements(card["body"]["elements"], seen)
    return seen | {"text": "\n".join(seen["text"])}


def _read_elements(elements, seen):
    for element in elements:
        match element:
            case {"tag": "markdown", "content": markdown}:
                _read_markdown(markdown, seen)
            case {"tag": "div", "text": {"tag": "plain_text", "content": text}}:
                seen["text"].append(text)
            case {"tag": "column_set", "columns": inner} | {"tag": "column", "elements": inner}:
                _read_elements(inner, seen)
            case {"tag": "button", "text": {"content": label}, "behaviors": [{"value": value}]}:
                require(len(label) <= 100, "a label holds 100 characters")
                seen["buttons"][label] = json.dumps(value)
            case _:
                raise BadCard(f"unknown element {element}")


def _read_markdown(markdown, seen):
    """It assumes the worst of what is not documented: that tags act inside code too."""
    seen["pings"] += _PING.findall(markdown)
    blocks = []
    for block in _PARSER.parse(markdown):
        if block.type in ("fence", "code_block"):
            blocks.append(_TAG.sub("", block.content.removesuffix("\n")))
        elif block.type == "inline":
            blocks.append("".join(map(_shown, block.children)))
            require(all(each.type != "image" for each in block.children), "invalid image key")
            seen["links"] += [each.attrs["href"] for each in block.children if "href" in each.attrs]
    seen["text"].append("\n\n".join(blocks))


def _shown(token):
    if token.type == "hardbreak" or (token.type, token.content) == ("html_inline", "<br>"):
        return "\n"
    if token.type == "softbreak" or token.markup == "&nbsp;":
        return " "
    if token.type == "html_inline":
        return "".join(f"@{user}" for user in _PING.findall(token.content))
    return _EMOJI.sub("🙂", token.content) if token.type == "text" else token.content
