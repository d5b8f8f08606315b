"""What "Allow for this task" has allowed."""

from collections.abc import Iterable

from imbridge.access.rights import Access
from imbridge.common.values import HOST_GRANT, Grant, Request
from imbridge.store.grants import StoredGrants
from imbridge.util.clock import SYSTEM_CLOCK, Clock


def host_grant(host: str) -> str:
    return HOST_GRANT + host


class Grants:
    """The grants in force. They are in memory too, so that they work on a full disk."""

    def __init__(self, access: Access, stored: StoredGrants, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._access = access
        self._stored = stored
        self._grants = stored.everything()
        self.drop_lapsed()

    def give(self, grant: Grant) -> None:
        key = (grant.task, grant.holder.id, grant.prefix)
        self.revoke(g for g in self._grants if (g.task, g.holder.id, g.prefix) == key)
        self._grants.append(grant)
        self._stored.add(grant)

    def of_task(self, task: str) -> list[Grant]:
        self.drop_lapsed()
        return [grant for grant in self._grants if grant.task == task]

    def held(self, request: Request) -> set[str]:
        return {g.prefix for g in self.of_task(request.task) if g.holder.id == request.member.id}

    def revoke(self, grants: Iterable[Grant]) -> None:
        for grant in list(grants):
            self._grants.remove(grant)
            self._stored.remove(grant)

    def drop_lapsed(self) -> None:
        """A grant ends with its time, and with the rights of its holder or its giver."""
        self.revoke(
            grant
            for grant in self._grants
            if self._clock.now() >= grant.expires_at
            or not self._access.role(grant.holder)
            or not self._access.may_decide(grant.given_by, grant.project)
        )
