"""How much memory, how many processes and how much disk a task's commands may take."""

from collections.abc import Sequence
from pathlib import Path

import psutil

from imbridge.config import model
from imbridge.ports.phrase import Phrase, phrase
from imbridge.runner.scripts.watchdog import MB, ResourceLimits


def memory_megabytes(limits: model.Limits) -> int:
    return limits.task_memory_megabytes or psutil.virtual_memory().total // MB // 2


def for_watchdog(
    limits: model.Limits, folders: Sequence[Path], since: int | None, cgroup: Path | None
) -> ResourceLimits:
    return ResourceLimits(
        memory=memory_megabytes(limits) * MB,
        processes=limits.task_processes,
        disk=limits.task_disk_megabytes * MB,
        folders=[*map(str, folders)],
        since=since,
        cgroup=str(cgroup or ""),
    )


def why_ended(limit: str, limits: model.Limits) -> Phrase:
    """`limit` is as the watchdog names it."""
    match limit:
        case "memory":
            return phrase(
                "the task used more than {size} MB of memory (`task_memory_megabytes`)",
                size=memory_megabytes(limits),
            )
        case "processes":
            return phrase(
                "the task had more than {count} processes and threads (`task_processes`)",
                count=limits.task_processes,
            )
        case "disk":
            return phrase(
                "the task wrote more than {size} MB to disk (`task_disk_megabytes`)",
                size=limits.task_disk_megabytes,
            )
    return phrase("the machine's disk is nearly full")
