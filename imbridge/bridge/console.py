"""Start and stop the console as the configuration says, and import it only then."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from imbridge.chat.devices import SignedInDevices
from imbridge.common.errors import failure, misconfigured
from imbridge.common.extras import install_command
from imbridge.common.values import Member
from imbridge.config.model import Config
from imbridge.ports.phrase import Phrase, phrase
from imbridge.runner.sandbox.probe import sandbox_problem

if TYPE_CHECKING:
    from imbridge.console.server import BridgeParts, Console


class ConsoleSwitch:
    """Has a console while `[console]` is set."""

    def __init__(self, devices: SignedInDevices, parts: Callable[[], "BridgeParts"]) -> None:
        self._devices = devices
        self._parts = parts
        self._console: Console | None = None
        # Kept until a restart, since a reload does not end what was started without a sandbox.
        self._no_sandbox: Phrase | None = None

    async def apply(self, config: Config) -> None:
        """If it raises, the console is as it was."""
        if config.console:
            console = self._console or self._create()
            await console.serve(config.console)
            self._console = console
        else:
            await self.close()
        for name, project in config.local_projects.items():
            if reason := sandbox_problem(project):
                self._no_sandbox = phrase(
                    "Project `{project}` has run with none. {reason}", project=name, reason=reason
                )

    def drop_lapsed_devices(self, config: Config) -> None:
        self._devices.drop_lapsed(config.console.address if config.console else None)

    def link(self, person: str) -> dict[str, object]:
        """For the owner, over the control socket."""
        if not self._console:
            raise failure(
                "The console is off. Add a [console] table to the configuration, "
                "and run `imbridge reload`."
            )
        chat, _, user_id = person.partition(":")
        link, minutes = self._console.link(Member(chat, user_id))
        return {"link": link, "minutes": minutes, "no_sandbox": str(self._no_sandbox or "")}

    @property
    def url(self) -> str | None:
        return self._console.url if self._console else None

    async def stop_serving(self) -> None:
        if self._console:
            await self._console.stop_serving()

    async def close(self) -> None:
        if console := self._console:
            self._console = None
            await console.close()

    def _create(self) -> "Console":
        if not all(map(find_spec, ("jinja2", "segno"))):
            raise misconfigured(f"[console] needs an extra: {install_command('console')}")
        from imbridge.console.server import Console

        return Console(self._parts(), lambda: self._no_sandbox)
