"""What kind of place a resolved path is."""

import functools
import os
import posixpath
import re
from enum import Enum, auto

from imbridge.policy.credentials import credential_stores
from imbridge.policy.real_paths import RealPaths
from imbridge.policy.scope import TMP, Scope, is_within


class Zone(Enum):
    """The kinds of place that a path can be in."""

    WORKSPACE = auto()
    ATTACHMENTS = auto()
    OUTSIDE = auto()
    CREDENTIALS = auto()
    BRIDGE = auto()


SYSTEM_STORES = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets")
_DISKS = re.compile(
    r"/dev/((sd|hd|vd|xvd)[a-z]+\d*|(nvme|mmcblk|md|dm-|r?disk)\d.*|(mapper|disk)/.+|k?mem|port)"
    r"|/proc/sysrq-trigger"
)
_ACCOUNT_TABLES = re.compile(r"/etc/(passwd|group|sudoers(\.d/.+)?)")
_SYSTEM_FOLDERS = re.compile(
    r"/(bin|boot|dev|etc|home|lib\w*|opt|proc|root|sbin|srv|sys|usr|var|Users|System|Library"
    r"|Applications|usr/(s?bin|lib\w*|local|share)|var/lib|(home|Users)/[^/]+)?"
)


@functools.cache
def _system_credentials() -> re.Pattern[str]:
    return re.compile(
        r"/etc/(g?shadow-?|master\.passwd|krb5\.keytab|ssh/ssh_host_\w+_key|ssl/private(/.*)?)"
        r"|/proc/(kcore|.*/(environ|mem)|[^/]+/root(/.*)?)"
        r"|(/var)?/run/(secrets|credentials)(/.*)?"
        r"|/(root|home/[^/]+|users/[^/]+)/("
        + "|".join(map(re.escape, credential_stores()))
        + ")(/.*)?",
        re.IGNORECASE | re.DOTALL,
    )


def is_disk(path: str) -> bool:
    return bool(_DISKS.fullmatch(path))


def is_account_table(path: str) -> bool:
    return bool(_ACCOUNT_TABLES.fullmatch(path))


class Places:
    """Sorts paths into zones, for one task."""

    def __init__(self, scope: Scope) -> None:
        self.real_path = real_path = RealPaths().resolve
        # In a copy, code could have put a link in the place of the project's folder.
        self.workspace = str(scope.workspace) if scope.copy else real_path(scope.workspace)
        self.top = str(scope.copy or self.workspace)
        self._mount = mount = scope.mount
        self._has_private_tmp = scope.private_tmp
        self.home = real_path(scope.account_home)
        self._open = {real_path(path): Zone.ATTACHMENTS for path in scope.readable}
        self._open[self.top] = Zone.OUTSIDE
        self._open[self.workspace] = Zone.WORKSPACE
        closed = {f"{self.home}/{store}": Zone.CREDENTIALS for store in credential_stores()}
        closed |= {str(path): Zone.CREDENTIALS for path in scope.moved_stores}
        # Where a bridge with the usual settings keeps its files, even if this one does not.
        closed |= {f"{self.home}/{f}/imbridge": Zone.BRIDGE for f in (".config", ".local/state")}
        closed |= {str(path): Zone.BRIDGE for path in scope.own_files}
        closed |= {real_path(path): zone for path, zone in closed.items()}
        if mount:
            closed |= {mount.on_disk(path): zone for path, zone in closed.items()}
        self.closed_paths = tuple(closed)
        self._closed = {path.casefold(): zone for path, zone in closed.items()}

    def zone(self, path: str) -> Zone:
        at = path
        while True:
            if zone := self._closed.get(at.casefold()) or self._open.get(at):
                return zone
            if at == (at := posixpath.dirname(at)):
                return Zone.CREDENTIALS if _system_credentials().fullmatch(path) else Zone.OUTSIDE

    def is_closed(self, path: str) -> bool:
        return self.zone(path) in (Zone.CREDENTIALS, Zone.BRIDGE)

    def is_private_tmp(self, path: str) -> bool:
        """A folder that this machine's own /tmp has may be mounted in the sandbox's."""
        if not (self._has_private_tmp and is_within(path, TMP)):
            return False
        first = "/".join(path.split("/")[:3])
        return self.zone(path) is Zone.OUTSIDE and (path == TMP or not os.path.isdir(first))  # noqa: PTH112

    def is_vital(self, path: str) -> bool:
        """Losing this folder takes the system or the account with it."""
        is_system = path != self.workspace and bool(_SYSTEM_FOLDERS.fullmatch(path))
        return is_system or is_within(self.home, path)

    def name(self, path: str) -> str:
        """Relative to the workspace, if inside it."""
        if is_within(path, self.workspace):
            return path[len(self.workspace) :].lstrip("/") or "."
        return self._mount.in_sandbox(path) if self._mount else path
