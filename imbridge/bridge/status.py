"""What `imbridge status` shows."""

import os
import socket
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version

from imbridge.approvals.approvals import Approvals
from imbridge.bridge.connections import Connections
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.ports.runner import Runner
from imbridge.runner.sandbox.startup import has_cgroup
from imbridge.store import Store
from imbridge.tasks.control import TaskControl
from imbridge.tasks.queue import TaskQueue
from imbridge.util.clock import Clock


class StatusReporter:
    """Describes the running bridge in plain values, ready for JSON."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        queue: TaskQueue,
        approvals: Approvals,
        control: TaskControl,
        runner: Runner,
        connections: Connections,
        outboxes: Mapping[str, Outbox],
        clock: Clock,
    ) -> None:
        self._config = config
        self._store = store
        self._queue = queue
        self._approvals = approvals
        self._control = control
        self._runner = runner
        self._connections = connections
        self._outboxes = outboxes
        self._clock = clock
        self._started_at = clock.now()
        self._version = _installed_version()  # now, since an upgrade changes it under this process

    def machines(self) -> list[dict[str, object]]:
        return [*map(asdict, self._runner.machines())]

    async def report(self) -> dict[str, object]:
        by_task = await self._runner.left_running()
        return {
            "version": self._version,
            "installed_version": _installed_version(),
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "uptime_seconds": round(self._clock.now() - self._started_at),
            **self.activity(),
            "machines": self.machines(),
            "cgroup": has_cgroup(self._config.now),
            "today": asdict(self._store.spending.in_all()),
            "left_running": [
                {"task": task, **asdict(process)}
                for task, each in by_task.items()
                for process in each
            ],
        }

    def activity(self) -> dict[str, object]:
        """The part that is cheap enough to be asked for every second."""
        now = self._clock.now()
        busy = filter(None, map(self._store.tasks.get, self._queue.busy_tasks()))
        return {
            "paused_by": self._queue.paused_by,
            "connections": [
                {
                    "chat": connection.name,
                    "state": connection.state,
                    "bot": connection.bot,
                    "last_sign_seconds": connection.last_sign
                    and round(now - connection.last_sign, 1),
                    "error": self._outboxes[connection.name].composer.text(connection.error),
                }
                for connection in self._connections.all
            ],
            "tasks": [
                {
                    "id": task.id,
                    "project": task.project,
                    "agent": task.agent,
                    "creator": task.creator,
                    "state": str(self._control.state(task.id)),
                    "queued": self._queue.queued(task.id),
                }
                for task in busy
            ],
            "cards": [
                {
                    "code": pending.code,
                    "task": pending.approval.request.task,
                    "kind": pending.approval.kind,
                    "tool": pending.approval.tool,
                    "expires_in_seconds": round(pending.builder.expires_at - now),
                }
                for pending in self._approvals.waiting
            ],
        }


def _installed_version() -> str | None:
    try:
        return version("imbridge")
    except PackageNotFoundError:  # in the middle of an upgrade, or after one that moved it
        return None
