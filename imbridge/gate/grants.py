"""What "Allow for this task" has allowed."""

import time
from collections.abc import Iterable

from imbridge.access.rights import Access
from imbridge.common.values import Grant, Request
from imbridge.store.grants import StoredGrants

HOST_GRANT = "host:"  # no command that can be granted starts like this


def host_grant(host: str) -> str:
    return HOST_GRANT + host


class Grants:
    """Held in memory too, so that a full disk keeps none from being given or revoked."""

    def __init__(self, access: Access, stored: StoredGrants) -> None:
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
            if time.time() >= grant.expires_at
            or not self._access.role(grant.holder)
            or not self._access.may_decide(grant.given_by, grant.project)
        )
