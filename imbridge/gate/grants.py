"""What "Allow for this task" has allowed. A restart forgets it all, which errs towards asking."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from imbridge.access import Access
from imbridge.values import Member, Request

HOST_GRANT = "host:"  # no command that can be granted starts like this


def host_grant(host: str) -> str:
    return HOST_GRANT + host


@dataclass(frozen=True, slots=True)
class Grant:
    task: str
    holder: Member
    prefix: str
    given_by: Member
    expires_at: float


class Grants:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._grants: list[Grant] = []

    def give(self, request: Request, prefixes: Iterable[str], by: Member, seconds: float) -> None:
        until = time.time() + seconds
        self._grants += (Grant(request.task, request.member, p, by, until) for p in prefixes)

    def of_task(self, task: str) -> list[Grant]:
        self.drop_lapsed()
        return [grant for grant in self._grants if grant.task == task]

    def cover(self, request: Request, prefixes: tuple[str, ...]) -> bool:
        held = {g.prefix for g in self.of_task(request.task) if g.holder.id == request.member.id}
        return bool(prefixes) and held.issuperset(prefixes)

    def revoke(self, grants: Iterable[Grant]) -> None:
        revoked = set(grants)
        self._grants = [grant for grant in self._grants if grant not in revoked]

    def drop_lapsed(self) -> None:
        """A grant ends with its time, and with the rights of its holder or its giver."""
        self._grants = [
            grant
            for grant in self._grants
            if time.time() < grant.expires_at
            and self._access.role(grant.holder)
            and self._access.is_approver(grant.given_by)
        ]
