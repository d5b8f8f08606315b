"""Frames, messages, calls and the lease, with no server."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import make_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbridge.fleet.hub.runtime import RemoteRuntime
from imbridge.fleet.link import messages, protocol, session
from imbridge.fleet.link.broker import LinkDown
from imbridge.fleet.link.channel import FRAME_BYTES, Channel
from imbridge.fleet.link.codec import Codec, Malformed, encode
from imbridge.fleet.link.failures import Failure
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.peer import ROOT, Disconnected
from imbridge.fleet.link.protocol import CODEC, Happened
from imbridge.fleet.worker.host import RemoteHost
from imbridge.ports import forge
from imbridge.ports.agent import Busy, Finished, Notice, Said, SessionGone, Usage
from imbridge.ports.calls import Change, Think, ToolCall, Write
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.runner import Workplace
from imbridge.text.masking import OwnSecrets
from imbridge.util.background import Background
from tests.team import eventually


@pytest.mark.parametrize("seed", range(5))
async def test_bytes_arrive_once_and_in_order_whatever_the_server_does(seed, monkeypatch):
    monkeypatch.setattr("imbridge.fleet.link.channel._RETRY_SECONDS", 0)
    chance, ours, theirs = random.Random(seed), Keys(), Keys()
    sender, receiver = Channel("s", ours, theirs.public), Channel("s", theirs, ours.public)
    held, written, read = [], bytearray(), bytearray()

    async def publish(frame):
        held.extend([frame] * chance.choice([0, 1, 1, 1, 2]))
        if chance.random() < 0.2:
            raise LinkDown

    sending = asyncio.create_task(sender.send(publish))
    for step in range(5000):
        if step < 200:
            written += (data := chance.randbytes(chance.choice([1, 50, 50, 2 * FRAME_BYTES])))
            sender.write(data)
        await asyncio.sleep(0)
        while held and chance.random() < 0.8:
            read += receiver.read(held.pop(chance.randrange(len(held))))
        if step % 20 == 0:
            sender.acknowledge(receiver.received)
    sending.cancel()
    assert read == written
    assert not sender._kept


class Files:
    """Stands for a task's runtime."""

    def __init__(self):
        self.error = None
        self.began, self.cancelled = asyncio.Event(), asyncio.Event()

    async def keep_attachment(self, file):
        return f"{file.name} {len(file.content)}"

    async def read_file(self, path, limit):
        if self.error:
            raise self.error
        return File(path, b"x" * limit)

    async def end_sessions(self):
        self.began.set()
        try:
            await asyncio.Future()
        finally:
            self.cancelled.set()


@asynccontextmanager
async def linked():
    """A bridge's session, a runner's, and what that one exports."""
    keys, running, files = (Keys(), Keys()), Background(), Files()
    until, secrets = session.boot_time() + 60, OwnSecrets(["hunter2"])
    ends = [session.End("box", a, b.public, secrets) for a, b in (keys, keys[::-1])]
    bridge, runner = (session.Session("s", end, "box", until, lambda _: None) for end in ends)
    for one, other in ((bridge, runner), (runner, bridge)):

        async def publish(frame, other=other):
            other.receive(frame)

        running.start(one.run(publish))
    methods = (Workplace.keep_attachment, Workplace.read_file, Workplace.end_sessions)
    runner.peer.export(ROOT, files, methods)
    yield bridge, runner, files
    await running.close()


async def test_a_small_call_passes_a_large_file_and_one_past_the_limit_is_refused(monkeypatch):
    async with linked() as (bridge, _, _):
        call = bridge.peer.call
        large = File("large", bytes(100 * FRAME_BYTES))
        upload = asyncio.create_task(call(ROOT, Workplace.keep_attachment, large))
        await eventually(lambda: bridge.channel._made or upload.done())
        assert await call(ROOT, Workplace.read_file, "a\udcff", 1) == File("a\udcff", b"x")
        assert await upload == f"large {100 * FRAME_BYTES}"
        assert (
            await call(ROOT, Workplace.keep_attachment, File("hunter2", b"hunter2")) == "[masked] 8"
        )

        monkeypatch.setattr(messages, "_LARGEST", FRAME_BYTES)
        with pytest.raises(Problem, match="more than the 100 MB"):
            await call(ROOT, Workplace.keep_attachment, large)
        with pytest.raises(Problem, match="more than the 100 MB"):
            await call(ROOT, Workplace.read_file, "large", 2 * FRAME_BYTES)


async def test_failures_keep_the_class_that_callers_tell_apart_and_a_cancel_crosses():
    async with linked() as (bridge, _, files):
        for error in (SessionGone(phrase("Done.")), forge.BadToken("no"), forge.RateLimited(7)):
            files.error = error
            with pytest.raises(type(error)) as raised:
                await bridge.peer.call(ROOT, Workplace.read_file, "a", 1)
            assert str(raised.value) == str(error)
        files.error = OSError(28, "No space left on device")
        with pytest.raises(Problem, match="`box` failed: No space left on device"):
            await bridge.peer.call(ROOT, Workplace.read_file, "a", 1)
        with pytest.raises(Problem, match="cannot be read"):
            await bridge.peer.call(ROOT, Workplace.read_file, "a", "no number")
        waiting = asyncio.create_task(bridge.peer.call(ROOT, Workplace.end_sessions))
        await files.began.wait()
        waiting.cancel()
        await files.cancelled.wait()


async def test_a_machine_that_wakes_after_its_lease_takes_nothing_and_ends_its_work(monkeypatch):
    async with linked() as (bridge, runner, files):
        waiting = asyncio.create_task(bridge.peer.call(ROOT, Workplace.end_sessions))
        await files.began.wait()
        frames, later = runner.channel.received, session.boot_time() + 61
        frame = bridge.channel._keys.sign(b"frame s", frames.to_bytes(8))
        monkeypatch.setattr(session, "boot_time", lambda: later)  # no timer has fired
        runner.receive(frame)
        runner.renew(later + 60, 0)
        assert (runner.channel.received, runner.is_alive()) == (frames, False)
        await files.cancelled.wait()
        with pytest.raises(Disconnected, match="`box` was lost"):
            await waiting


@pytest.mark.parametrize(
    "value",
    [
        *map(Happened, (Busy(), Said(""), Notice(phrase("{a}", a=phrase("{b}", b="{c.d}"))))),
        Happened(Finished("ok", Usage(3, 0.5), earlier=("a",)), phrase("Done.")),
        ToolCall("1", "Edit", Write((Change("\udce9.txt", based_on="old"),)), "/"),
        ToolCall("1", "Todo", Think(), "/"),
    ],
)
def test_a_value_comes_back_as_it_was(value):
    assert encode(decoded := CODEC.decode(encode(value))) == encode(value)
    assert decoded == value


def repeated(depth):
    return Phrase("{a}" * 100, (("a", repeated(depth - 1) if depth else ""),))


@pytest.mark.parametrize(
    "value",
    [
        Phrase("{a.__init__.__globals__}", (("a", Phrase("")),)),
        Phrase("{a[0]}", (("a", "x"),)),
        Phrase("{a:>999999999}", (("a", "x"),)),
        Phrase("{a!r}", (("a", "x"),)),
        *map(Phrase, ("{}", "{0}", "{missing}", "{")),
        repeated(5),
        {"": "Notice", "text": {"template": "{a.b}"}},
        {"": "Launch"},
        {"": "Said", "text": 1},
        *(Usage(1, float("nan")), Usage(-1), Usage(2**63)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_could_harm_the_bridge_is_not_built(value):
    with pytest.raises(Malformed):
        CODEC.decode(encode(value))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_message_is_a_value_or_malformed(position, damage):
    whole = encode(Happened(Finished("ok", Usage(3, 0.5), problem=phrase("{a}", a="b"))))
    try:
        value = CODEC.decode(whole[:position] + damage + whole[position + len(damage) :])
    except Malformed:
        return
    assert CODEC.decode(encode(value)) == value


def test_the_protocols_name_changes_with_any_field():
    def digest(kind):
        def events(self) -> AsyncGenerator[kind, None]: ...

        return Codec([events], Failure).digest()

    assert digest(Said) == digest(make_dataclass("Said", [("text", str)]))
    for fields in ([("text", bytes)], [("text", str), ("more", int)]):
        assert digest(Said) != digest(make_dataclass("Said", fields))


def test_every_member_of_the_port_can_cross():
    for port, remote in ((Workplace, RemoteRuntime), (protocol.TurnHost, RemoteHost)):
        methods = {name for name, each in vars(port).items() if callable(each) and name[0] != "_"}
        assert methods <= vars(remote).keys()
