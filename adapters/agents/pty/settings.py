"""`[agents.NAME]` with `adapter = "pty"`."""

from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from imbridge.ports.settings import AgentSettings, Many


def _has_text(prompt: str) -> str:
    if not prompt.strip("* ") or "\n" in prompt:
        raise ValueError("a prompt is one line, with some text besides *")
    return prompt


PromptText = Annotated[str, AfterValidator(_has_text)]
"""Literal text in which `*` stands for anything. As a regular expression, `[y/N]` would mislead."""


class PtySettings(AgentSettings):
    """The keys of an agent with `adapter = "pty"`."""

    ready_prompt: Many[PromptText]  # the whole last line
    confirm_prompt: Many[PromptText] = ()  # the end of the last line
    yes: str = "y"
    no: str = "n"

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.command or not self.ready_prompt:
            raise ValueError("a terminal agent needs `command` and `ready_prompt`")
        if self.model or self.models:
            raise ValueError("a terminal agent's model is chosen by an argument in `command`")
        if self.yes == self.no:
            raise ValueError("`yes` and `no` must differ")
        return self

    def is_ready(self, line: str) -> bool:
        return any(_matches(line, prompt) for prompt in self.ready_prompt)

    def is_confirmation(self, line: str) -> bool:
        return any(_matches(line, f"*{prompt}") for prompt in self.confirm_prompt)


def _matches(line: str, prompt: str) -> bool:
    return fnmatchcase(line.strip(), prompt.replace("[", "[[]").replace("?", "[?]"))
