"""What may name a git branch, and the `branch` template that names a task's."""

import re
import unicodedata
from collections.abc import Iterator
from string import Formatter

DEFAULT_TEMPLATE = "imbridge/{task}"
FIELDS = ("task", "slug", "user", "project")

_LONGEST_NAME = 200  # bytes; git makes a file of it, and adds ".lock"
_LONGEST_SLUG = 40
# The rules of `git check-ref-format --branch`.
_FORBIDDEN = re.compile(r"[ ~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[/.]$|^(@|HEAD)$")


def is_branch_name(name: str) -> bool:
    fits = name.isprintable() and 0 < len(name.encode()) <= _LONGEST_NAME
    return fits and not _FORBIDDEN.search(name)


def branch_name(template: str, *, task: str, title: str, user: str, project: str) -> str:
    """A field with no letters to make a name of is replaced by the task's id."""
    fields = {"slug": title, "user": user, "project": project}
    return template.format(task=task, **{key: _slug(text) or task for key, text in fields.items()})


def template_mistakes(template: str) -> Iterator[str]:
    """Advice on each reason why it would not always give a branch's name."""
    try:
        used = [part[1:] for part in Formatter().parse(template) if part[1] is not None]
    except ValueError:
        yield "has a brace that is not part of a field, such as {task}."
        return
    longest = "x" * _LONGEST_SLUG
    if any(name not in FIELDS or spec or conversion for name, spec, conversion in used):
        yield f"can have only these fields: {', '.join(f'{{{name}}}' for name in FIELDS)}."
    elif not any(name in ("task", "slug") for name, _, _ in used):
        yield "needs {task} or {slug}, so that each task has a branch of its own."
    elif not is_branch_name(template.format_map(dict.fromkeys(FIELDS, longest))):
        yield "does not give a name that git accepts for a branch."


def _slug(text: str) -> str:
    """Whole words in ASCII, which every forge, shell and CI takes."""
    letters = unicodedata.normalize("NFKD", re.sub(r"\w+://\S+|['’]", "", text[:1000]))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    slug = "-".join(re.findall("[a-z0-9]+", plain.casefold()))
    if len(slug) <= _LONGEST_SLUG:
        return slug
    return slug[: _LONGEST_SLUG + 1].rpartition("-")[0] or slug[:_LONGEST_SLUG]
