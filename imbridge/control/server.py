"""The bridge's end of the control socket."""

import asyncio
import json
import os
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict
from importlib.metadata import version

from imbridge.bridge.bridge import Bridge
from imbridge.bridge.disk import disk_warning
from imbridge.chat.commands.status import task_state
from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home, socket_address
from imbridge.config.configured_users import listed_in, without
from imbridge.config.model import Config
from imbridge.ports.phrase import Problem, phrase
from imbridge.tasks.control import stop_task
from imbridge.tasks.queue import OWNER
from imbridge.tasks.servers import tell_ended

Reply = dict[str, object]


@asynccontextmanager
async def serving_control(
    bridge: Bridge, home: Home, load: Callable[[], Config]
) -> AsyncIterator[None]:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            try:
                reply = await _obey(bridge, json.loads(await reader.readline()), load)
                if warning := disk_warning(bridge.services):
                    reply["warning"] = warning
            except (Problem, OSError, ValueError, RecursionError) as error:
                reply = {"error": str(error), "misconfigured": isinstance(error, Misconfigured)}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

    path = home.control_socket
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as bound, socket_address(path) as address:
        bound.bind(address)
        path.chmod(0o600)
        server = await asyncio.start_unix_server(serve, sock=bound.dup())
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)


async def _obey(bridge: Bridge, request: object, load: Callable[[], Config]) -> Reply:
    services = bridge.services
    match request:
        case {"order": "status"}:
            by_task = await services.runner.left_running()
            rows = [{"task": task, **asdict(p)} for task, each in by_task.items() for p in each]
            return _status(bridge) | {"left_running": rows}
        case {"order": "users"}:
            return {"listed": listed_in(services.config.now)}
        case {"order": "reload", "without": str(person)}:
            return await _reload_without(bridge, person, load)
        case {"order": "reload"}:
            await bridge.reload(load)
        case {"order": "pause" | "resume" as action}:
            services.reserve.make_room()
            was_paused = bool(services.queue.paused_by)
            services.queue.pause(OWNER if action == "pause" else None)
            services.note("admin", action=action, person=OWNER)
            running = services.queue.running.items()
            return {"was_paused": was_paused, "at_work": [t for t, r in running if not r.waiting]}
        case {"order": "stop", "task": str(task)}:
            services.reserve.make_room()
            stopped = stop_task(services, task, phrase("Stopped by the owner."))
            if left := await services.runner.end_left_running(task):
                tell_ended(services, task, left, phrase("the owner stopped it"))
            if not (stopped or left):
                raise ValueError(f"Task {task} is not running. `imbridge status` lists the tasks.")
            services.note("admin", action="stop", task=task, person=OWNER)
        case {"order": "release", "task": str(task)}:
            if task in services.queue.busy_tasks():
                raise ValueError(f"Task {task} is at work. Wait, or run `imbridge stop {task}`.")
            await services.runner.release(task)
        case _:
            raise ValueError("The bridge knows no such order.")
    return {}


async def _reload_without(bridge: Bridge, person: str, load: Callable[[], Config]) -> Reply:
    """From the configuration in force, so that no mistake in the file can keep someone in."""
    chat, _, user_id = person.partition(":")
    live = bridge.services.config
    live.now = without(live.now, chat, user_id)  # even if the reload has to wait, or fails
    await bridge.reload(lambda: without(live.now, chat, user_id))
    with suppress(Problem):
        return {"still_listed": user_id in listed_in(await asyncio.to_thread(load)).get(chat, {})}
    return {"still_listed": False}


def _status(bridge: Bridge) -> Reply:
    services, now = bridge.services, time.time()
    busy = filter(None, map(services.store.tasks.get, services.queue.busy_tasks()))
    return {
        "version": version("imbridge"),
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "uptime_seconds": round(now - bridge.started_at),
        "paused_by": services.queue.paused_by,
        "connections": [
            {
                "chat": connection.name,
                "state": connection.state,
                "bot": connection.bot,
                "last_sign_seconds": connection.last_sign and round(now - connection.last_sign, 1),
                "error": services.outboxes[connection.name].composer.text(connection.error),
            }
            for connection in bridge.chats.connections
        ],
        "tasks": [
            {
                "id": task.id,
                "project": task.project,
                "agent": task.agent,
                "creator": task.creator,
                "state": str(task_state(services, task.id)),
                "queued": services.queue.queued(task.id),
            }
            for task in busy
        ],
        "cards": [
            {
                "code": pending.code,
                "task": pending.approval.request.task,
                "kind": pending.approval.kind,
                "tool": pending.approval.tool,
                "expires_in_seconds": round(pending.builder.expires_at - now),
            }
            for pending in services.approvals.waiting
        ],
        "cgroup": _has_cgroup(services.config.now),
        "today": asdict(services.store.spending.in_all()),
    }


def _has_cgroup(config: Config) -> bool:
    if all(project.level != "contained" for project in config.projects.values()):
        return False
    from imbridge.runner.contained.cgroups import delegated

    return delegated() is not None
