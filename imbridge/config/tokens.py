"""Check `[console.tokens.NAME]` against the chats and the projects."""

import re
from collections.abc import Mapping

from imbridge.common.errors import Misconfigured
from imbridge.common.values import PROGRAM_NAME
from imbridge.config.console import ConsoleSettings, TokenSettings
from imbridge.config.error_list import ErrorList
from imbridge.config.ids import qualified
from imbridge.config.model import Project
from imbridge.config.spelling import did_you_mean
from imbridge.ports.settings import ChatSettings


def with_checked_tokens(
    console: ConsoleSettings,
    chats: Mapping[str, ChatSettings],
    projects: Mapping[str, Project],
    errors: ErrorList,
) -> ConsoleSettings:
    tokens: dict[str, TokenSettings] = {}
    for name, token in console.tokens.items():
        key = f"console.tokens.{name}"
        if not re.fullmatch(PROGRAM_NAME, name):
            errors.add(key, "a token's name has up to 40 letters, digits, dots, - and _.")
        if not re.fullmatch(r"[!-~]{24,}", token.token.get_secret_value()):
            errors.add(f"{key}.token", "needs 24 characters or more: `openssl rand -hex 24`.")
        if any(each.token == token.token for each in tokens.values()):
            errors.add(f"{key}.token", "is that of another name. Each needs its own.")
        try:
            room = qualified(token.room, "room", chats)
        except Misconfigured as mistake:
            errors.add(f"{key}.room", str(mistake))
            continue
        if not (project := projects.get(token.project)):
            hint = did_you_mean(token.project, projects)
            errors.add(f"{key}.project", f"there is no project called `{token.project}`.{hint}")
        elif project.rooms and {room, room.rpartition("/")[0]}.isdisjoint(project.rooms):
            errors.add(f"{key}.room", "is not among the project's `rooms`.")
        tokens[name] = token.model_copy(update={"room": room})
    return console.model_copy(update={"tokens": tokens})
