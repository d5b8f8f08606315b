"""Ways to type a rule so that it never matches, which for `ask` and `deny` would loosen access."""

import re
from collections.abc import Iterator

from approvals_cards import make_visible
from imbridge.config.model import Rule

MATCHERS = ("command", "path", "tool", "host")

_ONE_EACH = "takes one {}. Write a rule for each."
# A command's words are searched one on each line.
_SLIPS = (
    ("command", r"(?m)\*$", "is a prefix and has no wildcards. Drop the `*`."),
    (
        "command",
        r"\A.* |(?m:^\w\S*,$|^(&&|\|\|?)$)|，",
        _ONE_EACH.format('command, such as "git push"'),
    ),
    (
        "command",
        r"(?m)^[\u2010-\u2015\u2212]|[“”‘’]",
        "has a typeset dash or quote. Type a plain one.",
    ),
    ("path", r", |，", _ONE_EACH.format("glob")),
    ("path", r"\\[\w*.]", "has a backslash. Separate folders with `/`."),
    ("tool", r"\(", 'should be a name alone, such as "Bash". Put the rest in `command` or `path`.'),
    ("tool", r"[,，|]", _ONE_EACH.format("tool")),
    ("host", r"[,，| ]", _ONE_EACH.format("host")),
    ("host", r"[/@]|^\.|^[^:]*:\d*$", 'should be a host alone: "example.org" or "*.example.org".'),
)


def check_rule(rule: Rule) -> Iterator[tuple[str, str]]:
    """Each key that is at fault, with advice."""
    typed = {name: getattr(rule, name) or "" for name in MATCHERS}
    typed["command"] = "\n".join(rule.command)
    for name, text in typed.items():
        if make_visible(text) != text:
            yield name, "has an invisible character or a special space. Type it again."
    for name, pattern, advice in _SLIPS:
        if re.search(pattern, typed[name]):
            yield name, advice
