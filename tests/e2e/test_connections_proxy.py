"""The whole bridge behind HTTPS_PROXY. The adapters' own tests cover files and NO_PROXY."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

from tests.fakes.platforms import fake_chat
from tests.team import Team


@asynccontextmanager
async def proxy_to(port):
    """Tunnels to that port and nowhere else. Gives its own port, and those that it calls from."""
    ports, tunnels = set(), []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(asyncio.current_task())
        await reader.readuntil(b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        ports.add(far_writer.get_extra_info("sockname")[1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], ports
        await asyncio.gather(*tunnels)


@pytest.mark.parametrize("platform", ["telegram", "slack"])
async def test_calls_and_sockets_go_through_the_proxy_whose_password_stays_out_of_the_log(
    platform, tmp_path
):
    chat, authority = fake_chat(platform), trustme.CA()
    chat.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(chat.tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    async with chat, proxy_to(chat.port) as (port, ports), Team(tmp_path, chat) as team:
        team.owner.env["SSL_CERT_FILE"] = str(tmp_path / "authority.pem")
        team.owner.env["HTTPS_PROXY"] = f"http://me:proxy-password@127.0.0.1:{port}"
        await team.start()
        await chat.cut()
        await team.sender.mentions("!cat README.md")
        await team.hears("A shop.")
    assert chat.client_ports <= ports
    assert "proxy-password" not in team.log
