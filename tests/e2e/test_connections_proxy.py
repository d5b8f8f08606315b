"""The whole bridge behind HTTPS_PROXY. The adapters' own tests cover files and NO_PROXY."""

import ssl

import pytest
import trustme

from tests.fakes.platforms import fake_chat
from tests.fakes.proxy import LOGIN, proxy_to
from tests.team import Team


@pytest.mark.parametrize("platform", ["telegram", "slack"])
async def test_calls_and_sockets_go_through_the_proxy_whose_password_stays_out_of_the_log(
    platform, tmp_path
):
    chat, authority = fake_chat(platform), trustme.CA()
    chat.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(chat.tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    async with chat, proxy_to(chat.port) as (address, ports), Team(tmp_path, chat) as team:
        team.owner.env["SSL_CERT_FILE"] = str(tmp_path / "authority.pem")
        team.owner.env["HTTPS_PROXY"] = f"http://{LOGIN}@{address}"
        await team.start()
        await chat.cut()
        await team.sender.mentions("!cat README.md")
        await team.hears("A shop.")
    assert chat.client_ports <= ports
    assert LOGIN.partition(":")[2] not in team.log
