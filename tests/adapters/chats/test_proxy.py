"""HTTPS_PROXY and NO_PROXY hold for a chat's calls, sockets and files alike."""

import os
import ssl

import aiohttp.connector
import pytest
import trustme

from imbridge.ports.chat import File, OutcomeUnknown, Refused
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.discord import FakeDiscord
from tests.fakes.feishu import FakeFeishu
from tests.fakes.matrix import SynapseChat
from tests.fakes.proxy import LOGIN, proxy_to
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram


@pytest.fixture(
    params=[FakeTelegram, FakeSlack, FakeDingTalk, SynapseChat, FakeDiscord, FakeFeishu]
)
async def fake(request, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trusting)
    monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", trusting)
    fake = request.param()
    fake.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(fake.tls)
    async with fake:
        yield fake


@pytest.fixture
async def proxy(fake):
    async with proxy_to(fake.port) as proxy:
        yield proxy


async def exchange_files(fake, bot):
    message = await bot.gets(fake.direct(fake.sender, "here", file=("a.txt", b"abc")))
    content = await bot.chat.download(message.attachments[0], 10)
    await bot.chat.upload(message.ref.place, File("b.txt", content), key="k")
    assert fake.posted[0].file == b"abc"


async def test_everything_goes_through_the_proxy(fake, proxy, new_bot, monkeypatch):
    address, ports = proxy
    monkeypatch.setenv("HTTPS_PROXY", f"{LOGIN}@{address}")
    await exchange_files(fake, await new_bot().start())
    assert fake.client_ports <= ports


async def test_no_proxy_exempts_a_host(fake, proxy, new_bot, monkeypatch):
    address, ports = proxy
    monkeypatch.setenv("HTTPS_PROXY", f"http://{LOGIN}@{address}")
    monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
    await exchange_files(fake, await new_bot().start())
    assert not ports


async def test_a_proxy_that_will_not_do_is_named(fake, proxy, new_bot, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:wrong@{proxy[0]}")
    with pytest.raises(OutcomeUnknown, match=r"the proxy answered HTTP 407$"):
        await new_bot().chat.open()
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy[0]}")
    with pytest.raises(Refused, match="HTTPS_PROXY must name an HTTP proxy"):
        await new_bot().chat.open()
    assert not fake.client_ports
