"""Who gets in, and who may vote."""

import asyncio
import re
import socket
import subprocess
import sys

import aiohttp
import pytest

from imbridge.common.errors import Misconfigured
from tests.console.devices import Device
from tests.conversation import Hold, allow, direct_reply_to, new_code, reply_to, waiting_delete
from tests.team import User, run
from tests.tools import free_port


async def test_the_owner_prints_a_link_that_works_once(team, console):
    await team.start()
    done = await team.cli("console", "--as", f"memory:{team.approver.id}")
    link = re.search(r"http://\S+", done.stdout)[0]
    assert link.startswith(f"{console.url}/sign-in#")
    assert "█" in done.stdout

    assert (await console.use(link)).status == 200
    assert "was used already" in (await console.use(link)).text
    notice = await team.hears("has signed in to the console as you")
    assert notice.room == f"direct-{team.approver.id}"
    assert "--as" in (await team.cli("console")).stderr
    assert "is nobody who may use" in (await team.cli("console", "--as", team.stranger.id)).stderr


async def test_a_link_expires_and_attempts_are_limited(team, console):
    await team.start()
    link = await console.link(team.approver)
    team.clock.jump(301)
    statuses = [(await console.use(link)).status for _ in range(11)]
    assert statuses == [403] * 10 + [429]
    assert len(team.audit("refused")) == 10
    assert (await console.use(await console.link(team.approver))).status == 200


async def test_every_data_route_needs_the_token_in_its_header(team, console):
    await team.start()
    token = (await console.sign_in(team.approver, confirmed=True)).token
    routes = team._bridge.console._console._routes
    paths = [("GET", path) for path in (*routes._screens, "/stream")]
    paths += [("POST", path) for path in routes._actions]
    elsewhere = {
        "Cookie": f"token={token}",
        "Tailscale-User-Login": team.approver.id,
        "X-Forwarded-User": f"memory:{team.approver.id}",
        "X-Forwarded-For": "127.0.0.1",
    }
    for method, path in paths:
        address = "/ui" + re.sub(r"\{\w+\}", "2b222", path) + f"?token={token}"
        assert (await console.stranger.request(method, address, elsewhere)).status == 401, path
    for wrong in ("Bearer", "Bearer x", f"Basic {token}", token):
        assert (
            await console.stranger.request("GET", "/ui/", {"Authorization": wrong})
        ).status == 401
    assert token.encode() not in b"".join(
        p.read_bytes() for p in team.owner.home.state.glob("*.*") if p.is_file()
    )


async def test_the_login_cannot_be_turned_off_and_the_console_is_off_by_default(team, console):
    console.settings["token"] = ""
    with pytest.raises(Misconfigured, match=r"console\.token"):
        await team.start()
    del team.config["console"]
    await team.start()
    with pytest.raises(aiohttp.ClientConnectorError):
        await console.stranger.get("/")
    assert "The console is off" in (await team.cli("console", "--as", team.approver.id)).stderr


def test_nothing_of_it_is_imported_while_it_is_off():
    code = "import sys, imbridge.cli.connect; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if name.startswith(("imbridge.console", "jinja2"))]


async def test_it_answers_only_to_its_own_hosts_and_origins(team, console):
    console.settings["public_url"] = "https://Box.example.org/"
    await team.start()
    assert (await console.link(team.approver)).startswith("https://box.example.org/sign-in#")
    device, port = await console.sign_in(team.approver), console.settings["port"]

    async def pause(**headers):
        return await device.request("POST", "/ui/pause", headers)

    foreign = f"rebind.test:{port}"
    for headers in (
        {"Host": foreign, "Origin": f"http://{foreign}"},
        {"Host": foreign},
        {"Origin": f"http://localhost:{port + 1}"},
        {"Origin": "http://box.example.org"},
        {"Origin": "null"},
        {"Origin": None},
    ):
        reply = await pause(**headers)
        assert (reply.status, "public_url" in reply.text) == (403, True), headers
    assert not team._bridge.control.is_paused
    reply = await pause(Host="box.example.org", Origin="https://box.example.org")
    assert reply.status == 200
    assert not [name for name in reply.headers if re.match("Access-Control|Set-Cookie", name)]
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await console.http.ws_connect(f"{console.url}/ui/stream", headers=device.headers)


@pytest.mark.parametrize(
    "url", ["http://box.example.org", "https://box.example.org/console", "box"]
)
async def test_a_public_address_must_be_a_secure_origin(team, console, url):
    console.settings["public_url"] = url
    with pytest.raises(Misconfigured, match="an address with no path"):
        await team.start()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_it_has_both_loopback_addresses_or_does_not_start(team, console, host):
    address = (host, console.settings["port"])
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        socket.create_server(address, family=family),
        pytest.raises(Misconfigured, match="another program has it"),
    ):
        await team.start()
    await team.start()
    with pytest.raises(OSError, match="in use"):
        socket.create_server(address, family=family, reuse_port=True)


async def test_a_reload_moves_the_console_and_signs_its_devices_out(team, console):
    await team.start()
    device, port = await console.sign_in(team.approver), console.settings["port"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        console.settings["port"] = taken.getsockname()[1]
        with pytest.raises(Misconfigured):
            await team.reload()
    console.settings["port"] = port
    assert (await device.get("/")).status == 200

    for moved in ({"port": free_port()}, {"public_url": "https://box.example.org"}):
        console.settings |= moved
        await team.reload()
        assert (await device.get("/")).status == 401
        device = await console.sign_in(team.approver)
        assert (await device.get("/")).status == 200
    socket.create_server(("127.0.0.1", port)).close()


async def test_it_keeps_its_port_until_the_agents_have_ended(team, console):
    """Else one could listen there, and an open page would send it the token."""
    hold = Hold(team)
    await team.start()
    await team.sender.mentions(run(hold.command))
    await team.agent.has_begun(1)
    async with await (await console.sign_in(team.approver)).stream() as stream:
        stopping = asyncio.create_task(team.stop())
        await stream.content.read()
    while team.agent.sessions[0].alive:
        with pytest.raises(OSError, match="in use"):
            socket.create_server(("127.0.0.1", console.settings["port"]))
        await asyncio.sleep(0.05)
    await stopping


async def test_a_device_votes_only_once_its_own_person_has_confirmed_it(team, console):
    await team.start()
    device = await console.sign_in(team.approver)
    report, card = await waiting_delete(team)
    token, line = card.buttons["Approve"], await device.confirmation()
    assert not any(line in message.text for message in team.chat.posted)
    assert line in (await device.post("/vote", token=token)).text

    await direct_reply_to(team, team.second_approver, line, "None of your devices")
    assert (await device.post("/vote", token=token)).status == 403
    assert report.exists()

    await console.confirm(team.approver, line)
    assert "Approved." in (await device.votes("Approve")).text
    await team.shows(card, "Approved by")
    (decision,) = team.audit("decision")
    assert decision["by"] == [f"memory:{team.approver.id}"]
    assert decision["devices"] == [await device.id()]
    assert [each["action"] for each in team.audit("device")] == ["sign-in", "confirm"]


async def test_a_vote_needs_the_cards_nonce_and_an_approver(team, console):
    await team.start()
    approver = await console.sign_in(team.approver, confirmed=True)
    sender = await console.sign_in(team.sender, confirmed=True)
    report, card = await waiting_delete(team)
    assert (
        await approver.post("/vote", token=f"{await team.code_of(card)}..approve")
    ).status == 409
    assert "not an approver" in (await sender.post("/vote", token=card.buttons["Approve"])).text
    assert "rm report.csv" not in await sender.reads("/")
    assert report.exists()
    assert not team.audit("decision")


async def test_no_card_is_decided_once_any_project_has_had_no_sandbox(team, console, tmp_path):
    (tmp_path / "notes").mkdir()
    await team.start()
    device = await console.sign_in(team.approver, confirmed=True)
    report, card = await waiting_delete(team)
    notes = {**team.settings, "path": str(tmp_path / "notes"), "sandbox": "off"}
    for projects in ({"shop": team.settings, "notes": notes}, {"shop": team.settings}):
        team.config["projects"] = projects
        await team.reload()
        page = await device.get("/")
        assert "Project notes has run with none" in page.text
        assert card.buttons["Approve"] not in page.body
        for label in ("Approve", "Deny"):
            assert (await device.post("/vote", token=card.buttons[label])).status == 403
    assert report.exists()


async def test_code_in_the_sandbox_finds_no_way_to_approve(team, console):
    allow(team, "sh", "try.sh")
    await team.start()
    device = await console.sign_in(team.approver, confirmed=True)
    profiles = (".config/BraveSoftware", ".config/microsoft-edge", "snap/chromium")
    for profile in (*profiles, ".var/app/org.mozilla.firefox"):
        (team.owner.account / profile).mkdir(parents=True)
        (team.owner.account / profile / "storage").write_text(device.token)
    report, card = await waiting_delete(team)
    client = f"""if True:
        import http.client, os, socket
        link = http.client.HTTPConnection("localhost", {console.settings["port"]})
        headers = {{"Origin": "{console.url}"}}
        link.request("POST", "/ui/vote", "token={card.buttons["Approve"]}", headers)
        print("status", link.getresponse().status)
        print("socket", os.path.exists("{team.owner.home.control_socket}"))
    """
    team.file("client.py", client)
    team.file(
        "try.sh", "python3 client.py; cat ~/.config/*/storage ~/snap/*/storage ~/.var/app/*/storage"
    )
    answer = await reply_to(team, team.second_approver, "!sh try.sh", "status")
    assert "status 401\nsocket False" in answer.text
    assert device.token not in answer.text
    assert report.exists()


async def test_removing_a_person_signs_their_devices_out_for_good(team, console):
    await team.start()
    newcomer = User(team.chat, team.chat.user(1))

    async def join():
        await newcomer.writes(await new_code(team))

    await join()
    device = await console.sign_in(newcomer)
    async with await device.stream() as stream:
        await stream.content.readany()
        await team.cli("users", "remove", newcomer.id)
        await stream.content.read()  # to its end
    await join()
    assert (await device.get("/")).status == 401

    listed = await console.sign_in(team.sender)
    team.config["chats"]["memory"]["senders"] = []
    await team.reload()
    team.config["chats"]["memory"]["senders"] = [team.sender.id]
    await team.reload()
    assert (await listed.get("/")).status == 401


async def test_a_device_is_signed_out_by_its_person_an_approver_the_owner_or_time(team, console):
    await team.start()
    approver = await console.sign_in(team.approver)
    first, second, third, fourth = [await console.sign_in(team.sender) for _ in range(4)]
    assert "no device" in (await first.post(f"/devices/{await approver.id()}/revoke")).text
    assert await approver.id() not in await first.reads("/health")

    await direct_reply_to(team, team.sender, f"signout {await first.id()}", "is signed out")
    await approver.post(f"/devices/{await second.id()}/revoke")
    assert await third.id() in (await team.cli("console", "--list")).stdout
    await team.cli("console", "--revoke", await third.id())
    devices = (first, second, third, fourth)
    assert [(await each.get("/")).status for each in devices] == [401, 401, 401, 200]
    team.clock.jump(31 * 86400)
    assert (await fourth.get("/")).status == 401


async def test_bodies_streams_and_actions_have_limits(team, console):
    team.config["limits"]["attachment_megabytes"] = 0.5
    await team.start()
    device = await console.sign_in(team.approver)
    assert (await console.stranger.post("/sign-in", code="x" * 1000)).status == 413
    assert "The limit is 1 MB" in (await device.post("/new", text="x" * 10**6)).text

    async def endless():
        for _ in range(20):
            yield b"x" * 10**5

    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await device.request("POST", "/ui/new", form, data=endless())).status == 413
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    for body in (b"--b\r\nnonsense", b"--b\r\n\r\nno name\r\n--b--\r\n", b""):
        assert (await device.request("POST", "/ui/new", broken, data=body)).status == 400

    streams = [await device.stream() for _ in range(5)]
    assert [each.status for each in streams] == [200] * 4 + [429]
    for stream in streams:
        stream.close()
    replies = await asyncio.gather(*(device.post("/vote") for _ in range(60)))
    assert 429 in {reply.status for reply in replies}
    assert (await Device(console, device.token).get("/")).status == 200


async def test_idle_connections_cannot_use_up_the_bridges_files(team, console, monkeypatch):
    monkeypatch.setattr("imbridge.console.listening._MOST_CONNECTIONS", 2)
    await team.start()
    links = []
    for answer in (b"HTTP", b"HTTP", b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", console.settings["port"])
        links.append((reader, writer))
        if answer:
            writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert await reader.read(4) == answer
    await team.clock.advance(125)
    for reader, writer in links:
        await reader.read()  # to its end
        writer.close()
    assert (await console.stranger.get("/")).status == 401
