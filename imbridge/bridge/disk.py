"""Watch the state folder's disk, and tell the owner when it is full."""

import asyncio
import logging

from imbridge.store.reserve import Reserve
from imbridge.tasks.services import Services

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2


def full_disk(reserve: Reserve) -> str:
    return f"The disk that holds {reserve.folder} is full."


def disk_warning(services: Services) -> str:
    """For the owner's commands. Empty while all is well."""
    sentences: list[str] = []
    if services.reserve.disk_is_full:
        sentences += (
            full_disk(services.reserve),
            "Agents get no new work until there is room. `imbridge tasks` shows what tasks take.",
        )
    if services.store.is_behind:
        sentences.append(
            "Nothing can be saved now, so a restart may lift a pause or bring back queued work."
        )
    return " ".join(sentences)


async def watch_disk(services: Services) -> None:
    reserve, was_full = services.reserve, False
    while True:
        services.store.catch_up()
        if (full := reserve.disk_is_full) and not was_full:
            log.warning("%s", disk_warning(services))
        elif was_full and not full:
            log.warning("The disk has room again.")
        was_full = full
        await asyncio.sleep(_CHECK_SECONDS)
        await asyncio.to_thread(reserve.refill)


async def wait_for_room(reserve: Reserve) -> None:
    while reserve.disk_is_full:
        await asyncio.sleep(_CHECK_SECONDS)
