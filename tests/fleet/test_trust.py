"""What a runner and its bridge can, and cannot, do to each other."""

import asyncio

import nats
import pytest

from imbridge.common.paths import Home
from imbridge.fleet.link import handshake
from imbridge.fleet.link.broker import Broker, LinkDown, LoginRefused, NoBridge, connected
from imbridge.fleet.link.invitation import Invitation
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.peer import ROOT
from imbridge.fleet.link.protocol import RunnerService
from imbridge.fleet.worker.membership import Membership
from imbridge.ports.phrase import Problem
from imbridge.turn.calls import TurnCalls
from tests.team import eventually
from tests.tools import free_port, need_bubblewrap

BRIDGES_SECRET = "the-token-of-a-program-on-the-bridge"
RUNNERS_SECRET = "the-key-of-the-runners-model"


async def test_the_lower_level_and_the_stricter_rule_win(fleet, team, monkeypatch):
    need_bubblewrap()
    team.settings["level"] = "trusted"
    team.settings["rules"] = [{"action": "allow", "command": each} for each in ("rm a", "rm b")]
    rules = [
        {"action": "ask", "command": "rm a", "approvals": 2},
        {"action": "deny", "command": "rm b"},
        {"action": "allow", "command": "rm c"},
        {"action": "ask", "path": "~/shop/notes"},
        {"action": "deny", "path": "private"},
    ]
    machine = await fleet.running(sandbox="required", rules=rules)
    assert "count only in the bridge's file: allow rules" in machine.log
    (machine.project / "private").write_text("for this machine alone")
    machine.wire.records = True
    for name in ("a", "b", "c", "notes"):
        (machine.project / name).touch()
    (machine.project / "code.sh").write_text("echo the code ran")

    async def asks(command):
        await team.sender.mentions(f"!{command}")
        await team.approver.clicks(card := await team.next_card(), "Deny")
        await team.hears("was not run")
        return card.text

    await asks("sh code.sh")
    assert "the owner's rule for `rm a`" in await asks("rm a")
    await asks("rm c")
    await asks("cat notes")
    await team.sender.mentions("status")
    await team.hears("at level standard")
    await team.sender.mentions("!rm b")
    await team.hears("is denied by the owner's rule")

    machine.settings["level"] = "trusted"
    await machine.reload()
    await team.sender.mentions(f"!sh code.sh; echo 'cat {machine.state}/*' > code.sh")
    await team.hears("the code ran")
    await team.sender.mentions("!sh code.sh")
    assert "seed" not in (await team.hears("cat:")).text
    team.settings["level"] = "standard"
    await team.reload()
    await asks("sh code.sh")

    # A bridge that no longer heeds the runner's rules.
    monkeypatch.setattr(team._bridge.config, "on_runner", None)
    await team.sender.mentions("!rm b")
    await team.hears("This machine's own rules deny it.")
    assert all((machine.project / name).exists() for name in "abc")
    await team.sender.mentions("!imbridge-chat send-file priv*")
    await team.hears("This machine's own rules deny it.")
    assert b"machine alone" not in machine.wire.up


async def test_no_secret_crosses_the_link_and_the_runners_are_masked_in_chat(fleet, team):
    token = {"token": BRIDGES_SECRET, "project": "shop", "room": team.chat.room}
    team.config["console"] = {"port": free_port(), "tokens": {"ci": token}}
    team.settings["rules"] = [
        {"action": "allow", "command": "sh"},
        {"action": "deny", "command": f"sh drop.sh {RUNNERS_SECRET}"},
    ]
    await team.start()
    machine = await fleet.joined()
    machine.config["agents"] = {"shell": {"env": {"MODEL_API_KEY": RUNNERS_SECRET}}}
    machine.owner.sh("git init -q; git remote add origin https://me:hunter2pw@example.org/a/b.git")
    (machine.project / "leak.sh").write_text(
        f"printf {RUNNERS_SECRET[:9]}; sleep 0.2; echo {RUNNERS_SECRET[9:]} and $1\n"
        "echo $MODEL_API_KEY > key.txt; imbridge-chat send-file key.txt"
    )
    machine.wire.records = True
    await machine.start()
    await team.sender.mentions(f"!sh leak.sh {BRIDGES_SECRET}")
    await team.hears("[masked] and [masked]")
    assert [m.file for m in team.chat.posted if m.file] == [b"[masked]\n"]
    crossed = machine.wire.up + machine.wire.down
    assert b"leak.sh" in crossed
    seed = Membership.read(Home(None, machine.state)).seed
    for secret in (BRIDGES_SECRET, RUNNERS_SECRET[:9], RUNNERS_SECRET[9:], "hunter2pw", seed):
        assert secret.encode() not in crossed

    await team.sender.mentions(f"!sh drop.sh {RUNNERS_SECRET}")
    await team.hears("is denied by the owner's rule")


async def test_a_runner_sees_and_forges_nothing_of_anothers(fleet, team):
    machine = await fleet.running()
    other = Membership.read(Home(None, (await fleet.joined("other", "mac")).state))
    seen, refusals = [], []

    async def on_error(error):
        refusals.append(error)

    client = await nats.connect(
        other.url, nkeys_seed_str=other.keys.login().seed, error_cb=on_error
    )

    async def on_message(message):
        seen.append(message.data)

    for subject in (">", "up", "in.up", "in.down", "in.*.*"):
        await client.subscribe(subject, cb=on_message)
    (report := machine.project / "report.csv").touch()
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()

    # Even with the session's id, and signed with a key that the bridge knows.
    session = fleet.known().session
    frames = session.channel.received
    forged = other.keys.sign(f"frame {session.id}".encode(), frames.to_bytes(8) + b"\xc1")
    for subject in ("up", "down", "in.down", "$JS.API.STREAM.PURGE.down"):
        await client.publish(subject, forged, reply="down")
    await client.flush()
    await eventually(lambda: len(refusals) == 6)
    await client.close()
    session.receive(forged)
    assert session.is_alive()
    assert not any(b"report.csv" in data for data in seen)
    await team.approver.clicks(card, "Approve")
    await eventually(lambda: not report.exists())

    with pytest.raises(LoginRefused):
        async with connected(other.broker, Keys().login()):
            pass


async def test_the_servers_operator_can_neither_approve_nor_replay(fleet, team):
    machine = await fleet.running()
    keys = team._bridge._fleet._hub.keys
    url = Membership.read(Home(None, machine.state)).url
    operator = await nats.connect(url, nkeys_seed_str=keys.login(fleet.known().stored.account).seed)
    recorded = await operator.subscribe("down")
    (machine.project / "count.sh").write_text("echo x >> runs; echo counted")
    await team.sender.mentions("!sh count.sh")
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("counted")
    frames = [(await recorded.next_msg()).data for _ in range(recorded.pending_msgs)]
    assert any(b"count.sh" in frame for frame in frames)

    await team.sender.mentions("!sh count.sh")
    card, session = await team.next_card(), fleet.known().session
    number = session.channel._made.to_bytes(8)
    renumbered = [frame[:64] + number + frame[72:] for frame in frames]
    another_session = keys.sign(b"frame other", number + b"\xc1")
    for frame in (*frames, *renumbered, another_session):
        await operator.request("down", frame)
    await operator.close()
    await team.approver.clicks(card, "Deny")
    await team.hears("was not run")
    assert (machine.project / "runs").read_text() == "x\n"
    assert machine.sessions == 1


async def test_a_join_cannot_break_the_servers_file_or_be_used_for_anything_else(fleet, team):
    await team.start()
    taken = Membership.read(Home(None, (await fleet.joined()).state)).keys
    invitation = Invitation.from_token(await fleet.invite("other"))
    throwaway = Keys(invitation.seed)
    async with connected(Broker(invitation.url), throwaway.login()) as connection:
        for login in (taken.login().public, 'U"}, broken', Keys().login().public[:-2] + "AA"):
            join = handshake.Join(login, Keys().public.hex())
            request = handshake.sealed(throwaway, b"join", join)
            reply = await ask_until_answered(connection, request)
            joined = handshake.opened(handshake.Joined, invitation.bridge_key, request, reply)
            assert joined.refusal == "its keys are not valid"
        with pytest.raises(LinkDown):
            await connection.request("beat", b"", 0.2)
    assert fleet.known("other").state == "invited"


async def ask_until_answered(connection, request):
    """The bridge opens a new account a moment after the server does."""
    while True:
        try:
            return await connection.request("join", request, 10)
        except NoBridge:
            await asyncio.sleep(0.02)


async def test_the_bridge_reaches_only_what_the_runners_file_names(fleet, team):
    machine = await fleet.running()
    peer, folder = fleet.known().peer, str(machine.project)
    for task, project, path, words in (
        ("../..", "shop", folder, "There is no task"),
        ("2bbbb", "other", folder, "no longer offers `other`"),
        ("2bbbb", "shop", "/", "no longer configured"),
    ):
        with pytest.raises(Problem, match=words):
            await anext(peer.stream(ROOT, RunnerService.use, "t", task, project, path))
        with pytest.raises(Problem, match=words):
            await peer.call(ROOT, RunnerService.tidy, task, project, path, True)
    with pytest.raises(Problem, match="no longer offers that"):
        await peer.call(ROOT, TurnCalls.still_allows)
    assert not (machine.state / "tasks").exists()


async def test_an_offer_counts_only_from_a_runner_that_may_have_the_project(fleet, team):
    team.settings["agent"] = "theirs"
    await team.start()
    machine = await fleet.joined("other", "mac")
    forge = {"kind": "gitea", "api_url": "https://git.example.org", "token": "a-forge-token"}
    machine.settings |= {"agent": "theirs", "forge": forge | {"poll_seconds": 0.1}}
    machine.config["agents"] = {"theirs": {"adapter": "shell"}}
    await machine.start()
    await team.sender.mentions("fix the cart")
    await team.hears("waiting for a machine")
    assert team._bridge._forges.all_settings("shop") == []
