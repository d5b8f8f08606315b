"""Codex loads a skill's file when a message has `$name`, and has no setting against that."""

import re

from adapters.agents.codex.rpc import Rpc

_MENTION = re.compile(r"\$([\w:-]+)", re.ASCII)


async def without_skill_mentions(text: str, rpc: Rpc, workspace: str) -> str:
    """Writes `${name}` for them, which means the same to a shell. Other variables stay as typed."""
    if not _MENTION.search(text):
        return text
    found = await rpc.request("skills/list", cwds=[workspace], forceReload=True)
    skills = {skill["name"].casefold() for entry in found["data"] for skill in entry["skills"]}

    def quoted(mention: re.Match[str]) -> str:
        name = mention[1]
        is_link = text.startswith("]", mention.end())  # `[$any](path)` names a skill by its file
        return f"${{{name}}}" if is_link or name.casefold() in skills else mention[0]

    return _MENTION.sub(quoted, text)
