"""All that the bridge remembers, in one SQLite file."""

from imbridge.common.paths import Home
from imbridge.common.values import Request, Task
from imbridge.store.checks import StoredChecks
from imbridge.store.database import Damaged, Database, StoreError
from imbridge.store.devices import Devices
from imbridge.store.events import Events
from imbridge.store.grants import StoredGrants
from imbridge.store.inbox import Inbox
from imbridge.store.made_files import MadeFiles
from imbridge.store.notes import Notes
from imbridge.store.outbox import StoredOutbox
from imbridge.store.people import People
from imbridge.store.pull_requests import StoredPullRequests
from imbridge.store.runners import StoredRunners
from imbridge.store.schedules import Schedules
from imbridge.store.serialization import prepare
from imbridge.store.task_search import TaskSearch
from imbridge.store.tasks import Tasks
from imbridge.store.uploads import Uploads
from imbridge.store.usage import Spending
from imbridge.util.clock import SYSTEM_CLOCK, Clock

__all__ = ["Damaged", "Store", "StoreError"]


class Store(Database):
    """The database with its tables. Several processes may have it open at once."""

    def __init__(self, home: Home, clock: Clock = SYSTEM_CLOCK) -> None:
        home.create()
        super().__init__(home.database, clock=clock)
        self.inbox = Inbox(self)
        self.tasks = Tasks(self)
        self.outbox = StoredOutbox(self)
        self.schedules = Schedules(self)
        self.people = People(self)
        self.spending = Spending(self)
        self.notes = Notes(self)
        self.grants = StoredGrants(self)
        self.made_files = MadeFiles(self)
        self.pull_requests = StoredPullRequests(self)
        self.checks = StoredChecks(self)
        self.events = Events(self)
        self.task_search = TaskSearch(self)
        self.devices = Devices(self)
        self.runners = StoredRunners(self)
        self.uploads = Uploads(home.state / "uploads")

    def warm(self) -> None:
        """Get ready to read what every turn reads."""
        prepare(Task, Request)

    def prune(self, before: float) -> None:
        for table in (self.inbox, self.tasks, self.outbox, self.spending, self.uploads):
            table.prune(before)
