"""The orders with which a program starts a task, follows it, or asks for a card."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import asdict

from imbridge.bridge.bridge import Bridge
from imbridge.ports.phrase import phrase
from imbridge.programs.cards import Action, NotApproved
from imbridge.programs.rooms import script
from imbridge.programs.services import ProgramServices, read_json
from imbridge.programs.starting import NewTask
from imbridge.util.background import cancel

Reply = dict[str, object]
Send = Callable[[Reply], Awaitable[None]]


async def handle(
    bridge: Bridge, request: object, reader: asyncio.StreamReader, send: Send
) -> Reply:
    """Returns the last line of the reply."""
    programs = bridge.programs()
    match request:
        case {"order": "ping"}:
            return {}
        case {"order": "submit", "name": str(name), "room": str(room), "task": new}:
            wanted = read_json(NewTask, json.dumps(new))
            address = await programs.rooms.address(room)
            return {"task": await programs.starter.start(script(name, address), address, wanted)}
        case {"order": "follow", "task": str(task)}:
            return await _while_connected(reader, _follow(programs, task, send))
        case {"order": "require", "name": str(name), "room": str(room), "action": action}:
            asking = _require(programs, name, room, read_json(Action, json.dumps(action)))
            return await _while_connected(reader, asking)
        case {"order": "cancel", "name": str(name), "task": str(task)}:
            by = f"script/{name}"[:80]
            reason = phrase("Stopped by {person}.", person=by)
            why = phrase("{person} stopped it", person=by)
            return {"stopped": await bridge.control.stop_from_outside(task, by, reason, why)}
    raise ValueError("The bridge knows no such order.")


async def _follow(programs: ProgramServices, task: str, send: Send) -> Reply:
    while True:
        async with aclosing(programs.follower.events(task)) as events:
            async for event in events:
                await send({"event": asdict(event)})
        if (result := programs.follower.result(task)) is not None:  # else it has been resumed
            return {"result": asdict(result)}


async def _require(programs: ProgramServices, name: str, room: str, action: Action) -> Reply:
    address = await programs.rooms.address(room)
    try:
        approval = await programs.cards.require(script(name, address), address, action)
    except NotApproved as refusal:
        return {"refused": str(refusal), "ending": refusal.ending, "by": refusal.by}
    return {"approved": asdict(approval)}


async def _while_connected(reader: asyncio.StreamReader, work: Awaitable[Reply]) -> Reply:
    """However a script ends, the system closes its socket, and that withdraws its card."""

    async def hang_up() -> None:
        try:
            await reader.read(1)
        except OSError:
            return

    working, hung_up = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait((working, hung_up), return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(working, hung_up)
    return {"error": "The program has left."} if working.cancelled() else working.result()
