"""The bridge's end of the control socket."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

from imbridge.bridge.bridge import Bridge
from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home, private_socket
from imbridge.config.configured_users import listed_in, without
from imbridge.config.model import Config
from imbridge.control.client import LONGEST_LINE
from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.queue import OWNER
from imbridge.util.background import Background

Reply = dict[str, object]

_OF_PROGRAMS = ("ping", "submit", "follow", "require", "cancel")


@asynccontextmanager
async def serving_control(
    bridge: Bridge, home: Home, load: Callable[[], Config]
) -> AsyncIterator[None]:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def send(reply: Reply) -> None:
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

        with closing(writer), suppress(OSError):
            try:
                request = json.loads(await reader.readline())
                if isinstance(request, dict) and request.get("order") in _OF_PROGRAMS:
                    from imbridge.control.programs import handle

                    reply = await handle(bridge, request, reader, send)
                else:
                    reply = await _handle(bridge, request, load)
                if warning := bridge.disk.warning():
                    reply["warning"] = warning
            except (Problem, OSError, ValueError, RecursionError) as error:
                reply = {"error": str(error), "misconfigured": isinstance(error, Misconfigured)}
            await send(reply)

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        orders.start(serve(reader, writer))

    path, orders = home.control_socket, Background()
    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(
        connected, sock=private_socket(path), limit=LONGEST_LINE
    )
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        await orders.close()


async def _handle(bridge: Bridge, request: object, load: Callable[[], Config]) -> Reply:
    control = bridge.control
    match request:
        case {"order": "status"}:
            return await bridge.status.report()
        case {"order": "activity"}:
            return {**bridge.status.activity(), "console": bridge.console.url}
        case {"order": "users"}:
            return {"listed": listed_in(bridge.config.now)}
        case {"order": "runners"}:
            await bridge.refresh_runners()
            return {"machines": bridge.status.machines()}
        case {"order": "reload", "without": str(person)}:
            return await _reload_without(bridge, person, load)
        case {"order": "reload"}:
            await bridge.reload(load)
        case {"order": "pause" | "resume" as action}:
            was_paused = control.is_paused
            (control.pause if action == "pause" else control.resume)(OWNER)
            return {"was_paused": was_paused, "at_work": control.at_work}
        case {"order": "stop", "task": str(task)}:
            await _stop(bridge, task)
        case {"order": "release", "task": str(task)}:
            if not await control.release(task):
                raise ValueError(f"Task {task} is at work. Wait, or run `imbridge stop {task}`.")
        case {"order": "console", "person": str(person)}:
            return bridge.console.link(person)
        case _:
            raise ValueError("The bridge knows no such order.")
    return {}


async def _stop(bridge: Bridge, task: str) -> None:
    reason, why = phrase("Stopped by the owner."), phrase("the owner stopped it")
    if not await bridge.control.stop_from_outside(task, OWNER, reason, why):
        raise ValueError(f"Task {task} is not running. `imbridge status` lists the tasks.")


async def _reload_without(bridge: Bridge, person: str, load: Callable[[], Config]) -> Reply:
    """From the configuration in force, so that no mistake in the file can keep someone in."""
    chat, _, user_id = person.partition(":")
    live = bridge.config
    live.now = without(live.now, chat, user_id)  # even if the reload has to wait, or fails
    await bridge.reload(lambda: without(live.now, chat, user_id))
    with suppress(Problem):
        return {"still_listed": user_id in listed_in(await asyncio.to_thread(load)).get(chat, {})}
    return {"still_listed": False}
