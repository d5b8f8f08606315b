"""Send every message of the control socket, and describe the replies."""

import asyncio
import json
import os

from tests.release.released import state_folder
from tests.team import run


async def order(team, message):
    folder = os.open(state_folder(team), os.O_RDONLY)  # its path may be too long for a socket
    try:
        reader, writer = await asyncio.open_unix_connection(f"/proc/self/fd/{folder}/control.sock")
    finally:
        os.close(folder)
    writer.write(json.dumps(message).encode() + b"\n")
    reply = json.loads(await reader.readline())
    writer.close()
    return reply


async def describe_replies(team):
    """By message. The team is running, and has done nothing yet."""
    await team.sender.mentions(run("true"))
    await team.hears("status 0")
    await team.sender.mentions(run("rm README.md"))
    await team.next_card()
    task = (await order(team, {"order": "status"}))["cards"][0]["task"]
    replies = {}

    async def send(case="", **message):
        reply = await order(team, message)
        assert ("error" in reply) == bool(case), reply
        replies[json.dumps(message).replace(task, "TASK") + case] = _shape(reply)

    for word in ("users", "pause", "status", "resume", "reload"):
        await send(order=word)
    await send(order="reload", without="pinned:bea")
    await send(" while it works", order="release", task=task)
    await send(order="stop", task=task)
    await team.hears("Stopped by the owner")
    await send(" once it has ended", order="stop", task=task)
    await send(order="release", task=task)
    await send(" is unknown", order="dance")
    return replies


def _shape(value):
    if isinstance(value, dict):
        return {key: _shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return {"a list": True} | ({"of": _shape(value[0])} if value else {})
    return "number" if type(value) in (int, float) else type(value).__name__
