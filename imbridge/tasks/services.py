"""The collaborators that turns and chat commands share."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from imbridge.access.rights import Access
from imbridge.approvals.approvals import Approvals
from imbridge.audit import AuditError, AuditLog, Value
from imbridge.config.live import LiveConfig
from imbridge.delivery.outbox import Outbox
from imbridge.gate.gate import Gate
from imbridge.gate.grants import Grants
from imbridge.ports.runner import Runner
from imbridge.store import Store
from imbridge.store.reserve import Reserve
from imbridge.tasks.queue import TaskQueue
from imbridge.util.background import Background
from imbridge.util.throttle import Throttle

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Services:
    config: LiveConfig
    store: Store
    audit: AuditLog
    access: Access
    outboxes: Mapping[str, Outbox]
    gate: Gate
    approvals: Approvals
    grants: Grants
    queue: TaskQueue
    runner: Runner
    reserve: Reserve
    jobs: Background = field(default_factory=Background)  # commands that need no slot
    per_minute: Throttle = field(default_factory=lambda: Throttle(60))
    writers: defaultdict[str, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )  # one for each folder that is worked on in place
    schedules_changed: asyncio.Event = field(default_factory=asyncio.Event)

    def note(self, kind: str, **fields: Value) -> None:
        """Audit something that releases nothing, and so goes on if the log cannot be written."""
        try:
            self.audit.append(kind, durable=False, **fields)
        except AuditError as error:
            log.error("A %s record was lost: %s", kind, error)
