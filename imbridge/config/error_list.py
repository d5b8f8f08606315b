"""Collect all that is wrong with a configuration, in the owner's terms."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from imbridge.common.errors import misconfigured
from imbridge.config.model import ApprovalSettings, ForgeSettings, Limits, Project, Rule
from imbridge.config.spelling import did_you_mean
from imbridge.ports.settings import AgentSettings, ChatSettings, Section

S = TypeVar("S", bound=Section)

_HEADERS: dict[str, type[Section]] = {
    "[chats.NAME]": ChatSettings,
    "[projects.NAME]": Project,
    "[[projects.NAME.rules]]": Rule,
    "[projects.NAME.forge]": ForgeSettings,
    "[agents.NAME]": AgentSettings,
    "[approvals]": ApprovalSettings,
    "[limits]": Limits,
}
_PLAIN_WORDS = {
    "dict_type": "should be a table.",
    "model_type": "should be a table.",
    "string_type": "should be text in quotes.",
    "path_type": "should be a path in quotes.",
    "string_too_short": "is empty.",
    "int_parsing": "should be a whole number, with no unit.",
    "float_parsing": "should be a number, with no unit.",
    "bool_parsing": "should be true or false.",
}


class ErrorList:
    """Each is kept under its dotted key. No value is quoted that could be a secret."""

    def __init__(self) -> None:
        self._found: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return (f"{key}: {text}" for key, text in self._found.items())

    def add(self, key: str, text: str) -> None:
        """The first mistake under a key is the cause, and later ones follow from it."""
        self._found.setdefault(key, text)

    def unknown_key(self, key: str, name: str, known: Iterable[str]) -> None:
        known = list(known)
        headers = [header for header, model in _HEADERS.items() if name in model.model_fields]
        hint = did_you_mean(name, known)
        if headers:
            hint += f" `{name}` belongs under {' or '.join(headers)}."
        self.add(key, "unknown key." + (hint or f" The keys here are: {', '.join(known)}."))

    def validate(self, key: str, model: type[S], table: object) -> S | None:
        try:
            return model.model_validate(table)
        except ValidationError as invalid:
            for error in invalid.errors():
                self._explain(key, model, error)
            return None

    def raise_if_any(self, file: Path | str) -> None:
        if count := len(self._found):
            amount = "a mistake" if count == 1 else f"{count} mistakes"
            raise misconfigured("\n  ".join([f"{file} has {amount}:", *self]))

    def _explain(self, key: str, model: type[Section], error: ErrorDetails) -> None:
        steps = error["loc"]
        key += "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps)
        for step in steps[:-1]:
            if isinstance(step, str) and (field := model.model_fields.get(step)):
                model = _section_within(field.annotation) or model
        if error["type"] == "extra_forbidden":
            self.unknown_key(key, str(steps[-1]), model.model_fields)
        elif error["type"] == "missing":
            field = model.model_fields.get(str(steps[-1]))
            about = f" {_sentence(field.description)}" if field and field.description else ""
            self.add(key, f"is missing.{about}")
        else:
            text = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
            self.add(key, _PLAIN_WORDS.get(error["type"], _sentence(text)))


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _section_within(annotation: object) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_within, get_args(annotation))), None)
