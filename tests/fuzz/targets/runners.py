"""A runner's messages, one JSON list a line: each is served or refused, or ends the session."""

import asyncio
import json
import logging
from contextlib import suppress
from unittest import mock

import msgpack

from imbridge.config.model import NO_FOLDER, Project
from imbridge.fleet.hub.machine import Listeners, Machine
from imbridge.fleet.link import failures
from imbridge.fleet.link.channel import Channel
from imbridge.fleet.link.codec import Malformed, encode
from imbridge.fleet.link.failures import Failure
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.link.messages import Kind, Messages
from imbridge.fleet.link.peer import ROOT, Peer
from imbridge.fleet.link.protocol import (
    BRIDGE_METHODS,
    CODEC,
    Happened,
    Offer,
    OfferedForge,
    OfferedProject,
    OfferedRule,
    SpareTask,
    TaskService,
)
from imbridge.gate.verdict import judge
from imbridge.i18n import as_spans
from imbridge.ports.agent import Finished, Prompt, Traits, Usage
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.forge import ForgeError
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.risk import Assessment, Effect, Risk
from imbridge.ports.work import LeftRunning
from imbridge.store.runners import StoredRunner
from imbridge.text.masking import OwnSecrets
from tests.fuzz.inputs import json_lines, mutate_json_lines, mutate_text

_KEYS = Keys(bytes(32))
_WHY = phrase("`{a}` and {b}", a="x", b=phrase("Done."))
_RULE = OfferedRule("ask", ("rm",), "*.md", None, "*.org", ("slack:U1",), 1, False)
_FORGE = OfferedForge("gitea", "https://git.example.org", False, 1, 30)
_AGENTS = (("claude", Traits(gated=True)),)
_PROJECT = OfferedProject("shop", "/shop", "trusted", (_RULE,), _AGENTS, "", "", _FORGE, (), "/h")
_EFFECT = Effect(Risk.RISKY, _WHY, ("rm", "a.md"), "a.md", "a.org", deletes=True)
_ASSESSMENT = Assessment("Bash", (_EFFECT,), "rm a.md", "bash", "1", "/shop")


def _line(kind, number, value):
    return [kind, number, False, msgpack.unpackb(encode(value))]


_OFFER = _line(Kind.CALL, 0, (ROOT, "BridgeService.offer", [Offer(4, (_PROJECT,))]))
SEEDS = [
    json_lines(_OFFER, _line(Kind.RESULT, 0, _ASSESSMENT), _line(Kind.CANCEL, 0, None)),
    json_lines(
        _line(Kind.NOTIFY, 1, (ROOT, "BridgeService.report", [[SpareTask("2bbbb", "a", "b")], []])),
        _line(Kind.NOTIFY, 2, (ROOT, "BridgeService.ended", ["2bbbb", [LeftRunning("a")], _WHY])),
        _line(Kind.ITEM, 1, Happened(Finished("Done.", Usage(1, 0.5), problem=_WHY), _WHY)),
        _line(Kind.FAILURE, 1, Failure("RateLimited", _WHY, 5)),
    ),
]


def mutate(data, rng):
    return (mutate_text if rng.random() < 0.1 else mutate_json_lines)(data, rng)


def check(data):
    logging.disable()
    try:
        with mock.patch.object(failures, "log") as log:
            asyncio.run(_session(data))
    finally:
        logging.disable(logging.NOTSET)
    if log.error.called:
        raise log.error.call_args.kwargs["exc_info"]


async def _session(data):
    listeners = Listeners(lambda _: None, print, lambda *said: _show(said[-1]), asyncio.sleep)
    machine = Machine(StoredRunner("build", "", (), "", ""), listeners)
    peer = Peer(Messages(Channel("s", _KEYS, _KEYS.public), OwnSecrets(())), CODEC, "bridge")
    peer.export(ROOT, machine, (each for each in BRIDGE_METHODS if each.__name__ != "drain"))
    calls = asyncio.gather(_judge(peer, machine), _follow(peer))
    with suppress(Malformed):
        for line in data.split(b"\n"):
            for _ in range(3):
                await asyncio.sleep(0)
            peer.receive(_packed(line))
    await asyncio.sleep(0)
    peer.end(_WHY)
    await calls
    await peer.wait_ended()


def _packed(line):
    """What is no such list goes as it is."""
    try:
        *head, value = json.loads(line)
        return encode([*head, encode(value)])
    except (ValueError, TypeError, OverflowError, RecursionError):
        return line


async def _judge(peer, machine):
    with suppress(Problem, ForgeError):
        assessment = await peer.call("t", TaskService.assess, ToolCall("1", "Bash", Run("ls"), "/"))
        for terms in (machine.projects or {}).values():
            project = terms.applied_to(Project(path=NO_FOLDER))
            _show(*judge(assessment, project.level, project.rules).reasons)


async def _follow(peer):
    with suppress(Problem, ForgeError):
        async for happened in peer.stream("t", TaskService.turn, "claude", Prompt("")):
            _show(*filter(None, [happened.explanation]))


def _show(*phrases):
    for each in phrases:
        assert isinstance(str(each), str)
        list(as_spans(each, "zh"))
