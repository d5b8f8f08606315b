"""Run the worker on one clip. It parses a sender's bytes, so it gets a sandbox if there is one."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from imbridge.config.voice import VoiceSettings
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.process import Command
from imbridge.runner.process import ProcessTree
from imbridge.runner.sandbox.probe import ISOLATION, working_bubblewrap
from imbridge.runner.scripts import PYTHON, script

log = logging.getLogger(__name__)

_WORKER = str(Path(__file__).with_name("worker.py").resolve())
_SYSTEM = ("/usr", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/sys/devices/system/cpu")
_START_SECONDS = 120
_SLOWEST = 4  # times the longest clip's length


class NoSpeech(Problem):
    """The model works, and heard no words."""


async def transcribe(audio: bytes, model: Path, settings: VoiceSettings) -> str:
    """Raises `Problem` rather than return no words."""
    worker = await _start(model, settings)
    seconds = _START_SECONDS + _SLOWEST * settings.longest_seconds
    try:
        async with asyncio.timeout(seconds):
            with suppress(ConnectionError):  # it has died, which its status tells
                worker.stdin.write(audio)
                await worker.stdin.drain()
                worker.stdin.close()
            output = await worker.stdout.read()
            status = await worker.wait()
    except TimeoutError:
        raise Problem(phrase("It took longer than {seconds} s.", seconds=f"{seconds:g}")) from None
    finally:
        await worker.stop()
    if status:
        log.error("Transcribing ended with status %s: %s", status, worker.stderr_tail)
        raise Problem(phrase("Something went wrong in the bridge. Its log says what."))
    result = json.loads(output)
    if "fault" in result:
        raise Problem(_reason(result, settings))
    if not result["text"]:
        raise NoSpeech(phrase("I heard no speech in it."))
    return str(result["text"])


def _reason(result: dict[str, str], settings: VoiceSettings) -> Phrase:
    match result["fault"]:
        case "too long":
            longest = f"{settings.longest_seconds:g}"
            return phrase("It is longer than the limit of {seconds} s.", seconds=longest)
        case "damaged":
            return phrase("It is damaged, or its format is not supported.")
    return phrase("The speech model cannot be used: {error}", error=result["detail"][:300])


async def _start(model: Path, settings: VoiceSettings) -> ProcessTree:
    packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    env = {"PYTHONPATH": os.pathsep.join(packages), "HF_HUB_OFFLINE": "1"}
    arguments = (str(model), settings.language, str(settings.longest_seconds))
    command = Command((PYTHON, "-S", "-P", _WORKER, *arguments), env, Path("/"))
    if bwrap := await asyncio.to_thread(working_bubblewrap):
        options = await asyncio.to_thread(list, _sandbox_options(model, packages))
        return await ProcessTree.start_bubblewrap([bwrap], options, command, _nothing)
    supervised = script("reaper", str(os.getpid()), *command.argv)
    return await ProcessTree.start(replace(command, argv=supervised), _nothing)


def _sandbox_options(model: Path, packages: list[str]) -> Iterator[str]:
    """No network, and of the disk only Python, its packages and the model, to read."""
    yield from (*ISOLATION, "--unshare-net", "--new-session")
    python = (os.path.realpath(sys.base_prefix), PYTHON)
    for path in (*_SYSTEM, *python, *packages, _WORKER):
        yield from ("--ro-bind-try", path, path)
    for file in model.iterdir():  # one by one, since Hugging Face's cache holds links
        if file.is_file():
            yield from ("--ro-bind", str(file.resolve()), str(file))


async def _nothing(pid: int) -> None:
    """The worker leaves nothing to release."""
