"""What all adapters do alike with an agent's program: its command, its version and its death."""

import re

from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process
from imbridge.ports.settings import AgentSettings

_OUTPUT_TAIL = 4000
_LAST_WORDS = 600


def command_line(settings: AgentSettings, binary: str, *arguments: str) -> tuple[str, ...]:
    """The owner's `command`, or else the usual binary, followed by the preset's arguments."""
    return (*(settings.command or (binary,)), *arguments)


def version_numbers(text: str) -> tuple[int, ...]:
    """The first dotted number in the text; empty, and so older than any other, if there is none."""
    found = re.search(r"\d+(?:\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def require_version(agent: str, found: str, oldest: str) -> None:
    """Refuse a version that may ignore the settings on which the gate relies."""
    if not version_numbers(found):
        raise Problem(
            phrase(
                "{agent} did not report its version. Version {oldest} or newer is needed.",
                agent=agent,
                oldest=oldest,
            )
        )
    if version_numbers(found) < version_numbers(oldest):
        raise Problem(
            phrase(
                "{agent} {found} is too old. Update it to {oldest} or newer.",
                agent=agent,
                found=found,
                oldest=oldest,
            )
        )


async def crashed(agent: str, process: Process) -> Problem:
    """Wait for a process that has closed its output, and say how it ended."""
    return stopped(agent, await process.wait(), process.stderr_tail)


def stopped(agent: str, status: int, output: str) -> Problem:
    if tail := output.strip()[-_LAST_WORDS:]:
        return Problem(
            phrase(
                "{agent} stopped unexpectedly with exit status {status}: {output}",
                agent=agent,
                status=status,
                output=tail,
            )
        )
    return Problem(
        phrase(
            "{agent} stopped unexpectedly with exit status {status}.", agent=agent, status=status
        )
    )


def tail(output: str) -> str:
    """As much of a call's output as `CallEnded` carries."""
    return output[-_OUTPUT_TAIL:]
