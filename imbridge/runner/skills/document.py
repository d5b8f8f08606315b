"""The file of a skill, a command or a subagent: Markdown with a header, or Gemini CLI's TOML."""

import re
import tomllib
from dataclasses import dataclass

_HEADER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
# Headers in the wild are often not valid YAML, and only a few plain values are needed.
_FIELD = re.compile(r"^([\w-]+):[ \t]*(?:[|>][+-]?)?(.*(?:\n[ \t-].*|\n$)*)", re.MULTILINE)
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True, slots=True)
class SkillFile:
    """All else in the header is dropped: allowed tools, modes, hooks, servers and models."""

    name: str
    description: str
    body: str
    tools: tuple[str, ...]  # to which a subagent is limited
    for_model: bool
    for_people: bool

    @classmethod
    def parse(cls, content: bytes, suffix: str) -> "SkillFile":
        """Raises `ValueError`."""
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        if suffix == ".toml":
            fields = {k: v for k, v in tomllib.loads(text).items() if isinstance(v, str)}
            body = fields.get("prompt", "").strip()
        else:
            header = _HEADER.match(text)
            found = _FIELD.findall(header[1] or "") if header else []
            fields = {key: _unquoted(" ".join(value.split())) for key, value in found}
            body = text[header.end() if header else 0 :].strip()
        if not body:
            raise ValueError("it has no instructions")
        description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
        return cls(
            fields.get("name", ""),
            " ".join(description.split())[:_LONGEST_DESCRIPTION],
            body,
            tuple(re.findall(r"\w+", re.sub(r"\([^()]*\)", "", fields.get("tools", "")))),
            for_model=fields.get("disable-model-invocation", "").lower() != "true",
            for_people=fields.get("user-invocable", "").lower() != "false",
        )


def _unquoted(value: str) -> str:
    return value[1:-1] if value[:1] in ("'", '"') and value.endswith(value[0]) else value
