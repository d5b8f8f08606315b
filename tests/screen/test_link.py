"""The bridge's end of the connection to a helper, which it does not trust."""

import asyncio
import json
import socket
from pathlib import Path

import pytest

from imbridge.common.paths import socket_address
from imbridge.ports.phrase import Problem
from imbridge.runner.screen.link import HelperLink

PNG = b"\x89PNG\r\n\x1a\n" + b"\n" * 2**20


def reply(number, picture_size=0, result="report"):
    line = json.dumps({"number": number, "picture_size": picture_size, "result": result})
    return f"{line}\n".encode()


@pytest.fixture
async def ends(tmp_path):
    """The link, and the helper's reader and writer."""
    started = asyncio.Future()

    class Caller:
        start = started.set_result

    starting = asyncio.create_task(HelperLink.start(tmp_path, Caller))
    *_, address, key = await started
    with socket.socket(socket.AF_UNIX) as connection, socket_address(Path(address)) as short:
        connection.connect(short)
        reader, writer = await asyncio.open_unix_connection(sock=connection.dup())
    writer.write(f"{key}\n".encode())
    yield (link := await starting), reader, writer
    writer.transport.abort()
    await link.close()


async def test_a_picture_comes_unparsed_also_after_an_order_that_was_cut_short(ends):
    link, orders, helper = ends
    first = asyncio.create_task(link.order_picture("look"))
    await orders.readline()
    helper.write(reply(0, len(PNG)) + PNG[:-1])
    await helper.drain()  # more than the buffers hold, so the link has read the line
    first.cancel()
    helper.write(PNG[-1:] + reply(1, len(PNG), "second") + PNG + reply(2, 3) + b"GIF")
    assert await link.order_picture("look") == ("second", PNG)
    with pytest.raises(Problem, match="no picture"):
        await link.order_picture("look")


@pytest.mark.parametrize(
    "said",
    [reply(0, result=[[]] * 10**5), reply(0, 10**8), reply(0, -1), reply(0, 0.5), b"[1]\n"],
    ids=["slow to parse", "too large", "negative", "no whole number", "no table"],
)
async def test_a_reply_beyond_the_limits_ends_the_helper(ends, said):
    link, _, helper = ends
    helper.write(said)
    with pytest.raises(Problem, match="has ended"):
        await link.order("find")
    assert not link.alive
