"""A task's screens, imported only once they are used."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from imbridge.config.model import Project
from imbridge.ports.runner import TurnHost
from imbridge.runner.agent_tools.client import NO_TURN
from imbridge.runner.agent_tools.commands import BadRequest
from imbridge.runner.agent_tools.server import Caller

if TYPE_CHECKING:
    from imbridge.runner.screen.screens import Screens


@dataclass(slots=True)
class TaskScreens:
    """Stands in for `Screens` until the first command."""

    project: Project
    toolbox: Path
    attachments: Path
    own_listeners: Callable[[], Awaitable[set[str]]]
    host: Callable[[], TurnHost | None]
    _screens: "Screens | None" = field(default=None, init=False)

    @property
    def loaded(self) -> "Screens":
        if not self._screens:
            from imbridge.runner.screen.screens import Screens

            pictures = self.attachments / "pictures"
            self._screens = Screens(self.project, self.toolbox, pictures, self.own_listeners)
        return self._screens

    async def run(self, words: Sequence[str], caller: Caller) -> str:
        if not (host := self.host()):
            raise BadRequest(NO_TURN)
        return await self.loaded.run(words, caller, host)

    async def close(self) -> None:
        if self._screens:
            await self._screens.close()
