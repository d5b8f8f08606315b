"""Read an agent's output as one JSON object per line."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from imbridge.ports.agent import Notice
from imbridge.ports.phrase import phrase
from imbridge.ports.process import LINE_LIMIT


async def json_lines(stream: asyncio.StreamReader) -> AsyncIterator[dict[str, Any] | Notice]:
    """Yield each object, and a `Notice` in place of a line past the stream's limit.

    Other lines are ignored: wrappers and version managers print banners to standard output.
    """
    while not stream.at_eof():
        line = await _next_line(stream)
        if line is None:
            yield Notice(
                phrase(
                    "Skipped a record from the agent that was larger than {megabytes} MB.",
                    megabytes=LINE_LIMIT // 2**20,
                )
            )
            continue
        try:
            record = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record


async def _next_line(stream: asyncio.StreamReader) -> bytes | None:
    """None for a line that is too long, which is dropped piece by piece."""
    too_long = False
    while True:
        try:
            line = await stream.readuntil()
        except asyncio.IncompleteReadError as end:
            line = end.partial
        except asyncio.LimitOverrunError as overrun:
            await stream.readexactly(overrun.consumed)
            too_long = True
            continue
        return None if too_long else line
