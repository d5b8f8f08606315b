"""How a project at level `contained` is limited, and what is weaker than the level promises."""

import os
from collections.abc import Iterator

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.control.client import NotRunning, order
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.runner.contained.limits import memory_megabytes
from imbridge.runner.weaknesses import handed_in_logins


def check_containment(project: Project, config: Config, home: Home) -> Iterator[Finding]:
    limits = config.limits
    sizes = (
        f"{memory_megabytes(limits)} MB of memory, {limits.task_processes} processes and "
        f"{limits.task_disk_megabytes} MB of disk"
    )
    keeper = _limit_enforcer(home)
    yield Finding(True, f"a task's commands get {sizes}, kept by {keeper}")
    if os.geteuid() == 0 and not keeper.startswith("a cgroup"):
        text = "as root, only the watchdog stops a burst of processes, up to 0.2 s late"
        yield warning(text, "Run the bridge on an ordinary account.")
    for weaker in handed_in_logins(project):
        yield warning(
            f"level contained is weaker here. {weaker}", "Remove it, unless it is needed."
        )


def _limit_enforcer(home: Home) -> str:
    """This command is in another control group than the bridge, so the bridge is asked."""
    try:
        has_cgroup = order(home, "status").get("cgroup")
    except NotRunning:
        return "a watchdog; as a systemd service on cgroup v2, the bridge adds a cgroup"
    return "a cgroup and a watchdog" if has_cgroup else "a watchdog, as the bridge has no cgroup"
