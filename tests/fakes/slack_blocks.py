"""Check a Slack message against Block Kit's rules, and say what a person would see of it."""

import html
import json
import re

CONTAINERS = {"rich_text_section", "rich_text_quote", "rich_text_preformatted"}


class Invalid(Exception):
    def __init__(self, code, detail):
        super().__init__(f"{code}: {detail}")
        self.code = code


def require(condition, detail):
    if not condition:
        raise Invalid("invalid_blocks", detail)


def read_message(fields):
    text, blocks = fields.get("text", ""), fields.get("blocks") or []
    if not text.strip():
        raise Invalid("no_text", "notifications and screen readers need the text")
    if len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")).encode()) > 13_000:
        raise Invalid("msg_blocks_too_long", "the blocks are too large in all")
    require(len(blocks) <= 50, "more than 50 blocks")
    seen = {"buttons": {}, "links": [], "pings": re.findall(r"<[@!][^>]*>", text)}
    if fields.get("link_names") or fields.get("parse", "none") != "none":
        seen["pings"] += re.findall(r"(?<!\w)@\w+", text)
    if not blocks:
        seen["links"] += re.findall(r"https?://[^\s<>|)]+", html.unescape(text))
        return {**seen, "text": html.unescape(text)}
    return {**seen, "text": "\n".join([line for block in blocks for line in _lines(block, seen)])}


def _lines(block, seen):
    require(block.get("elements"), f"an empty {block['type']}")
    if block["type"] == "actions":
        _read_buttons(block["elements"], seen)
    elif block["type"] == "rich_text":
        for element in block["elements"]:
            yield from _lines(element, seen)
    elif block["type"] == "rich_text_list":
        require(0 <= block.get("indent", 0) <= 8, "a list is indented too far")
        for item in block["elements"]:
            require(item["type"] == "rich_text_section", "a list holds only sections")
            yield "    " * block.get("indent", 0) + "• " + "".join(_lines(item, seen))
    else:
        require(block["type"] in CONTAINERS, f"this stand-in does not know {block['type']}")
        yield "".join(_read_run(run, seen) for run in block["elements"])


def _read_run(run, seen):
    if run["type"] == "user":
        ping = f"<@{run['user_id']}>"
        require(ping in seen["pings"], "a mention that is not in the text makes no notification")
        seen["pings"][seen["pings"].index(ping)] = run["user_id"]
        return f"@{run['user_id']}"
    if run["type"] in ("usergroup", "broadcast"):
        seen["pings"].append(str(run))
        return ""
    require(run["type"] in ("text", "link") and run["text"], f"a bad or empty element: {run}")
    require(set(run.get("style", ())) <= {"bold", "italic", "strike", "code"}, "an unknown style")
    if run["type"] == "link":
        seen["links"].append(run["url"])
    return run["text"]


def _read_buttons(buttons, seen):
    require(len(buttons) <= 25, "more than 25 buttons")
    require(len({button["action_id"] for button in buttons}) == len(buttons), "repeated action_id")
    for button in buttons:
        label = button["text"]["text"]
        require(button["text"]["type"] == "plain_text" and 0 < len(label) <= 75, "a bad label")
        require(len(button["action_id"]) <= 255 and len(button["value"]) <= 2000, "a long value")
        seen["buttons"][html.unescape(label)] = button["value"]
