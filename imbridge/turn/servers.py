"""What agents have left running: how it is shown, who holds a port, and when it has ended."""

import re
from collections.abc import Mapping, Sequence

from imbridge.delivery.compose import Bullet
from imbridge.delivery.outbox import Outbox
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import Runner
from imbridge.ports.work import LeftRunning
from imbridge.store.inbox import Inbox

_IN_USE = re.compile(r"(?im)^.*(?:EADDRINUSE|already in use|port \d+ is in use).*$")
_NUMBER = re.compile(r"(?<![\w.])(?<!errno )\d{2,5}(?![\w]|\.\d)", re.IGNORECASE)
_MOST_SHOWN = 10


def described(left: Sequence[LeftRunning]) -> list[Bullet]:
    return [Bullet(_described(each)) for each in left[:_MOST_SHOWN]]


def _described(process: LeftRunning) -> Phrase:
    if process.ports:
        ports = ", ".join(map(str, process.ports))
        return phrase("`{command}`, on port {ports}", command=process.command, ports=ports)
    return phrase("`{command}`", command=process.command)


def wanted_ports(output: str, command: str) -> set[int] | None:
    """None unless a port was in use. Python and others do not say which, but the command may."""
    if not (lines := _IN_USE.findall(output)):
        return None
    return {*map(int, _NUMBER.findall("\n".join(lines)) or _NUMBER.findall(command))}


async def port_holders(runner: Runner, task: str, wanted: set[int]) -> list[Phrase]:
    """Another task's command may be private, so only its id is told."""
    machine = runner.machine_of(task)
    held = {
        port: holder
        for holder, left in (await runner.left_running()).items()
        for each in left
        if holder == task or (each.shared_network and runner.machine_of(holder) == machine)
        for port in each.ports
    }
    found = [
        phrase(
            "Port {port} is held by task `{task}`. `stop {task}` frees it.", port=port, task=holder
        )
        for port, holder in sorted(held.items())
        if port in wanted or not wanted
    ]
    return found[:_MOST_SHOWN] or [
        phrase("No task holds that port, so another program on the machine does.")
    ]


def tell_ended(
    inbox: Inbox,
    outboxes: Mapping[str, Outbox],
    task: str,
    left: Sequence[LeftRunning],
    why: Phrase,
) -> None:
    for request, _ in inbox.conversation(task, 1):
        if outbox := outboxes.get(request.address.chat):
            news = phrase(
                "What task `{task}` left running was ended, because {why}:", task=task, why=why
            )
            outbox.send(request.address, news, *described(left), task=task)
