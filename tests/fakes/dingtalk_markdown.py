"""What a DingTalk client shows for some markdown."""

import html
import re

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
_PARSER.validateLink = lambda url: True


def read_markdown(markdown):
    """(text, links, whether it fetches an image). As on real clients, raw HTML is swallowed."""
    blocks, links, images = [], [], False
    for block in _PARSER.parse(markdown):
        if block.type in ("fence", "code_block"):
            blocks.append(re.sub(r"<[a-zA-Z/][^>]*>", "", block.content.removesuffix("\n")))
        elif block.type == "inline":
            blocks.append("".join(map(_shown, block.children)))
        for token in [block, *(block.children or ())]:
            links += [token.attrs[name] for name in ("href", "src") if name in token.attrs]
            if token.type.startswith("html"):
                found = re.findall(r"""(?:href|src)=["']?([^"'\s>]+)""", token.content)
                links += map(html.unescape, found)
                images |= "<img" in token.content
            images |= token.type == "image"
    return "\n\n".join(blocks), links, images


def _shown(token):
    if token.type == "hardbreak" or (token.type, token.content) == ("html_inline", "<br>"):
        return "\n"
    if token.type == "softbreak" or token.markup == "&nbsp;":
        return " "
    return "" if token.type == "html_inline" else token.content
