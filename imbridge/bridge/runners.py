"""Bring in runners on other machines if `[fleet]` is set, and import their code only then."""

from typing import TYPE_CHECKING

from imbridge.audit import AuditLog
from imbridge.common.paths import Home
from imbridge.config.live import LiveConfig
from imbridge.ports.runner import Runner
from imbridge.runner.local import OnEnded
from imbridge.store import Store
from imbridge.tasks.queue import TaskQueue

if TYPE_CHECKING:
    from imbridge.fleet.hub.fleet import Fleet


def attach_fleet(
    config: LiveConfig,
    home: Home,
    store: Store,
    audit: AuditLog,
    queue: TaskQueue,
    local: Runner,
    on_ended: OnEnded,
) -> "Fleet | None":
    if not (settings := config.now.fleet):
        return None
    from imbridge.fleet import require_extra

    require_extra()
    from imbridge.fleet.hub.fleet import Fleet

    fleet = Fleet(settings, config, home, store, audit, queue, local, on_ended)
    queue.slots, config.on_runner = fleet.placements, fleet.placements.project_of
    return fleet
