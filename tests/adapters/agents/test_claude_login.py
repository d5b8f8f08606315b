"""A subscription login, against a stand-in for Anthropic that a loopback proxy leads to."""

import asyncio
import json
import shutil
import ssl
import subprocess
import time
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web

from tests.adapters.agents.bench import rigged_bench
from tests.adapters.agents.rig import write_files
from tests.fakes.anthropic_mock import make_app
from tests.tools import missing


def self_signed(certificate):
    if not shutil.which("openssl"):
        missing("needs openssl, to make a certificate")
    key = certificate.with_suffix(".key")
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test "
        "-addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"
    )
    command = ["openssl", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


async def pour(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def anthropic(certificate, renewals):
    """Like the real one, it takes only a fresh access token, and each refresh token once."""

    @web.middleware
    async def authorise(request, handler):
        if request.path == "/v1/oauth/token":
            renewals.append((await request.json())["refresh_token"])
            if renewals != ["old-refresh"]:
                return web.json_response({"error": "invalid_grant"}, status=400)
            tokens = {"access_token": "new-access", "refresh_token": "new-refresh"}
            return web.json_response({**tokens, "expires_in": 28800, "scope": "user:inference"})
        if request.headers.get("Authorization") != "Bearer new-access":
            raise web.HTTPUnauthorized
        return await handler(request)

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        theirs, to_them = await asyncio.open_connection(*runner.addresses[0])
        await asyncio.gather(pour(reader, to_them), pour(theirs, writer))

    app = make_app()
    app.middlewares.append(authorise)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=self_signed(certificate)).start()
        async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
            yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            proxy.close()
    finally:
        await runner.cleanup()


@pytest.mark.parametrize("sandbox", ["required", "off"])
async def test_an_expired_login_is_renewed_once_and_saved_for_the_owner(tmp_path, sandbox):
    certificate, renewals = tmp_path / "certificate.pem", []
    login = {
        "accessToken": "old-access",
        "refreshToken": "old-refresh",
        "expiresAt": int(time.time() - 60) * 1000,
        "scopes": ["user:inference"],
    }
    async with anthropic(certificate, renewals) as proxy, rigged_bench(tmp_path, "claude") as bench:
        write_files(bench.home, {".claude/.credentials.json": {"claudeAiOauth": login}})
        bench.project = {"sandbox": sandbox}
        bench.table["env"] = {
            "HTTPS_PROXY": proxy,
            "NODE_EXTRA_CA_CERTS": str(certificate),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        await bench.start()
        bench.host.allow_all()
        finished = await bench.turn("RUN{touch ~/.claude/planted} SAY{Logged in.}")

    assert finished.answer == "Logged in."
    assert renewals == ["old-refresh"]
    saved = json.loads((bench.home / ".claude/.credentials.json").read_text())
    assert saved["claudeAiOauth"]["refreshToken"] == "new-refresh"
    assert (bench.home / ".claude/planted").exists() == (sandbox == "off")
