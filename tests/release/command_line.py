"""Describe the installed `imbridge` command by its help pages."""

import re

_OPTION = re.compile(r"^  (-\S.*?)(?:  |$)", re.MULTILINE)
_COMMAND = re.compile(r"^  ([a-z][\w-]*)  ", re.MULTILINE)


def describe_command(owner, *words):
    page = owner.run(*words, "--help").stdout
    usage = page.partition("\n\n")[0].partition("[OPTIONS]")[2].split()
    # Each list has a heading at the margin, unlike the text above them.
    lists = "".join(re.findall(r"^\S[^\n]*:\n(?: [^\n]*\n)+", page, re.MULTILINE))
    arguments = [word for word in usage if "ARGS" not in word]
    return {
        "order": [_argument(word) for word in arguments],
        "required": [n for n, word in enumerate(arguments) if not word.startswith("[")],
        "choices": [choice for word in arguments for choice in _choices(word)],
        "options": {
            flag: {"takes a value": bool(value), "choices": _choices(value)}
            for line in _OPTION.findall(lists)
            for value in [re.sub(r"^(-[\w-]+[, /]*)+", "", line)]
            for flag in re.findall(r"-[\w-]+", line.removesuffix(value))
        },
        "commands": {
            name: describe_command(owner, *words, name) for name in _COMMAND.findall(lists)
        },
    }


def _argument(word):
    return "CHOICE" if _choices(word) else word.strip("[].")


def _choices(word):
    return word.strip("[]{}").split("|") if "|" in word else []
