"""Inviting, joining, listing and removing, and how the link is encrypted."""

import asyncio
import json
import socket
import ssl
import stat
from dataclasses import replace

import pytest
import trustme

from imbridge.common.errors import Misconfigured
from imbridge.common.paths import Home
from imbridge.fleet.link.broker import Broker, connected
from imbridge.fleet.link.invitation import Invitation
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.protocol import VERSION
from imbridge.fleet.worker.joining import join
from imbridge.ports.phrase import Problem
from tests.fakes.chat import DEADLINE
from tests.fakes.proxy import LOGIN, proxy_to
from tests.team import eventually
from tests.tools import free_port


async def listed(team):
    return {m["name"]: m for m in json.loads((await team.cli("runner", "list", "--json")).stdout)}


async def test_a_machine_joins_once_works_and_is_cut_off_when_removed(fleet, team):
    await team.start()
    machine, token = await fleet.machine(), await fleet.invite()
    assert len(token.split()) == 1
    assert (await listed(team))["build"]["state"] == "invited"
    await machine.join(token)
    assert stat.S_IMODE((machine.state / "runner.json").stat().st_mode) == 0o600
    again = await machine.cli("runner", "join", input=token)
    assert (again.returncode, "was used" in again.stderr) == (78, True)
    assert "joined already" in (await team.cli("runner", "invite", "build")).stderr

    (machine.project / "wait.sh").write_text("touch began; sleep 600")
    await machine.start()
    await team.sender.mentions("!sh wait.sh")
    card = await team.next_card()
    assert "Machine: build" in card.text
    await team.approver.clicks(card, "Approve")
    await eventually((machine.project / "began").exists)
    assert team.audit("call")[0]["machine"] == "build"
    assert (await listed(team))["build"] == {
        "name": "build",
        "state": "online",
        "labels": ["linux"],
        "version": VERSION,
        "turns": 1,
        "slots": 4,
        "projects": ["shop"],
    }
    assert "build   online  linux" in (await team.cli("status")).stdout
    assert "on build" in (await team.cli("tasks")).stdout
    await team.approver.mentions("machines")
    await team.hears(f"build online · turns 1/4 · labels: linux · imbridge {VERSION}")

    assert (await team.cli("runner", "remove", "build")).returncode == 0
    stopped = await team.hears("The owner removed machine build.")
    assert "resume" not in stopped.text
    assert await machine.exit_code() == 78
    assert "build was removed" in machine.log
    assert not machine.processes()
    await team.sender.mentions("!ls")
    await team.hears("which does not work on shop with shell now")
    actions = [record["action"] for record in team.audit("admin")]
    assert actions == ["runner invited", "runner joined", "runner removed"]
    assert (await team.cli("audit", "verify")).returncode == 0


async def test_a_token_that_is_expired_replaced_or_withdrawn_lets_nobody_in(fleet, team, tmp_path):
    await team.start()
    home = Home(None, tmp_path / "other")
    replaced, expired = await fleet.invite(), await fleet.invite("build", "linux", "--minutes", "1")
    withdrawn = await fleet.invite("laptop")
    assert (await team.cli("runner", "remove", "laptop")).returncode == 0
    team.clock.jump(90)
    for token, words in ((replaced, "withdrawn"), (withdrawn, "withdrawn"), (expired, "expired")):
        with pytest.raises(Misconfigured, match=words):
            await join(Invitation.from_token(token), home)
    assert not home.membership.exists()
    assert await listed(team) == {}


async def test_an_invitation_made_while_the_bridge_is_off_works_once_it_is_on(fleet, team):
    team.write_config()
    invited = await team.cli("runner", "invite", "Build")
    assert "not running" in invited.stderr
    assert 'Add runners = ["build"]' in invited.stderr
    home = Home(None, (await fleet.machine()).state)
    with pytest.raises(Problem, match="cannot be reached"):
        await join(Invitation.from_token(invited.stdout), home)
    await team.start()
    assert (await join(Invitation.from_token(invited.stdout), home)).name == "build"
    await team.stop()
    assert (await listed(team))["build"]["state"] == "offline"


async def test_an_account_can_be_cancelled_at_any_moment(fleet, team):
    """Or `runner remove` would wait for ever, and so would the bridge's shutdown."""
    await team.start()
    await fleet.invite()
    login = team._bridge._fleet._hub.keys.login(fleet.known().stored.account)

    async def keep_asking(connection):
        while True:
            await connection.create_stream("up", 5)

    async with connected(Broker(f"nats://127.0.0.1:{fleet.port}"), login) as connection:
        for steps in [*range(40)] * 3:
            asking = asyncio.create_task(keep_asking(connection))
            for _ in range(steps):
                await asyncio.sleep(0.0001)
            asking.cancel()
            await asyncio.wait([asking], timeout=DEADLINE)
            assert asking.cancelled()


def test_a_token_as_people_copy_it():
    invitation = Invitation("build", "tls://hub.example.org:4222", b"k" * 32, b"", 1, b"s" * 32)
    token = invitation.as_token()
    for typed in (f'\ufeff"{token}"\r\n', f" {token[:40]}\n{token[40:]}", token.rstrip("=")):
        assert Invitation.from_token(typed) == invitation
    for typed, words in (("", "no runner's token"), (token[:-9], "cut short"), (token[:20], "cut")):
        with pytest.raises(Misconfigured, match=words):
            Invitation.from_token(typed)


async def test_tls_is_required_and_the_token_pins_the_server_and_the_bridge(fleet, team, tmp_path):
    fleet.settings["url"] = f"tls://127.0.0.1:{fleet.port}"
    await team.start()
    token, home = await fleet.invite(), Home(None, tmp_path / "other")
    assert len(token) < 1024  # the longest line that some terminals take
    invitation = Invitation.from_token(token)
    another = ssl.PEM_cert_to_DER_cert(trustme.CA().cert_pem.bytes().decode())
    for certificate in (another, b""):
        with pytest.raises(Problem, match="certificate is not trusted"):
            await join(replace(invitation, certificate=certificate), home)
    with socket.create_connection(("127.0.0.1", fleet.port)) as plain:
        assert json.loads(plain.makefile().readline()[5:])["tls_required"]
    with pytest.raises(Misconfigured, match="not the bridge that made the token"):
        await join(replace(invitation, bridge_key=Keys().public), home)

    machine = await fleet.joined("laptop")
    machine.wire.records = True
    await machine.start()
    await team.sender.mentions("!echo in confidence")
    await team.hears("in confidence")
    assert b"confidence" not in machine.wire.up + machine.wire.down


async def test_websocket_goes_through_the_machines_proxy(fleet, team):
    fleet.settings["url"] = f"wss://127.0.0.1:{fleet.port}"
    await team.start()
    async with proxy_to(fleet.port) as (proxy, tunnels):
        machine = await fleet.machine("build", int(proxy.partition(":")[2]))
        del machine.wires[fleet.port]
        machine.env["HTTPS_PROXY"] = f"http://{LOGIN}@{proxy}"
        await machine.join(await fleet.invite())
        await machine.start()
        await machine.wire.cut()
        machine.wire.heal()
        await team.sender.mentions("!echo through the tunnel")
        await team.hears("through the tunnel")
        assert tunnels
        assert await machine.end() == 0


async def test_a_proxy_can_end_tls_with_a_certificate_that_the_system_trusts(fleet, team, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    public = free_port()
    fleet.settings |= {"url": f"wss://127.0.0.1:{public}", "behind_proxy": True}
    await team.start()
    machine = await fleet.machine("build", public)
    machine.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    forward = machine.wires.pop(fleet.port)
    async with await asyncio.start_server(forward._connected, "127.0.0.1", public, ssl=context):
        await machine.join(await fleet.invite())
        await machine.start()
        await team.sender.mentions("!echo behind the proxy")
        await team.hears("behind the proxy")
        assert await machine.end() == 0
        await forward.close()


async def test_a_version_that_does_not_fit_is_named_on_both_machines(fleet, team, monkeypatch):
    monkeypatch.setattr("imbridge.fleet.hub.account.PROTOCOL", "2.newer")
    await team.start()
    machine = await fleet.joined()
    await machine.launch()
    assert await machine.exit_code() == 78
    assert "(2.newer). They do not fit. Install the same version on both." in machine.log
    await team.sender.mentions("machines")
    await team.hears("build its version does not fit")


async def test_a_certificate_that_is_renewed_shuts_nobody_out(fleet, team, tmp_path, monkeypatch):
    authority, pem = trustme.CA(), tmp_path / "hub.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    fleet.settings |= {"certificate": str(pem), "key": str(pem)}
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    await team.start()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    await fleet.joined()
    assert (await listed(team))["build"]["state"] == "offline"
