"""The keys of `[voice]`."""

import re
from pathlib import Path

from pydantic import Field, field_validator

from imbridge.ports.settings import Choice, Section

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class VoiceSettings(Section):
    """With no such table, a voice note reaches the agent as a file."""

    model: str | Path = "small"  # once loaded, a folder is an absolute `Path`
    language: Choice[str] = ""  # none: found anew for each note
    longest_seconds: float = Field(default=300, gt=0, le=3600)

    @field_validator("model", mode="plain")
    @classmethod
    def _name_or_folder(cls, value: object) -> str | Path:
        text = str(value).strip() if isinstance(value, str | Path) else ""
        if text.startswith(("/", "~", ".")) and "\0" not in text:
            return Path(text)
        if not _NAME.fullmatch(text):
            raise ValueError('should be a name such as "small", or a folder such as "./whisper"')
        return text

    @field_validator("language")
    @classmethod
    def _is_a_code(cls, text: str) -> str:
        if text and not re.fullmatch("[a-z]{2,3}", text):
            raise ValueError('should be a code such as "en" or "zh"')
        return text
