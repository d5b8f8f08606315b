import asyncio
import json

import pytest

from adapters.agents.lines import json_lines
from imbridge.ports.agent import Notice
from imbridge.ports.process import LINE_LIMIT


async def read(data, piece=2**20):
    stream = asyncio.StreamReader(limit=LINE_LIMIT)

    async def feed():
        for start in range(0, len(data), piece):
            stream.feed_data(data[start : start + piece])
            await asyncio.sleep(0)
        stream.feed_eof()

    async with asyncio.TaskGroup() as group:
        group.create_task(feed())
        return [record async for record in json_lines(stream)]


async def test_a_line_of_many_megabytes_passes():
    record = {"text": "x" * 20_000_000}
    assert await read(json.dumps(record).encode() + b"\n") == [record]


@pytest.mark.parametrize("piece", [2**20, 2**30])
async def test_a_line_past_the_limit_is_skipped_whole_with_a_notice(piece):
    data = b'{"n": 1}\n' + b" " * (LINE_LIMIT + 2**21) + b'{"n": 2}\n{"n": 3}\n'
    first, notice, last = await read(data, piece)
    assert (first, last) == ({"n": 1}, {"n": 3})
    assert isinstance(notice, Notice)
    assert "32 MB" in str(notice.text)


async def test_lines_that_are_not_objects_are_ignored():
    data = (
        b'Now using node 22\n\n[1]\n\xff\xfe\n{"a": \n' + b"[" * 10**5 + b'\n{"n": 1}\r\n{"n": 2}'
    )
    assert await read(data) == [{"n": 1}, {"n": 2}]
