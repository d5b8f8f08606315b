"""The owner's real screen. Whoever calls this has a card for it."""

import asyncio
import json
import os
import signal
import sys
from base64 import b64decode
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from imbridge.common.codes import unique_id
from imbridge.config.model import Project
from imbridge.ports.chat import File
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.screen import ScreenPreview, ScreenStep
from imbridge.runner.process import start_process
from imbridge.runner.screen import commands, needs
from imbridge.runner.screen.link import result_of

_SECONDS = 60
_PASSED_ON = ("DISPLAY", "XAUTHORITY", "HOME", "PYTHONPATH")
_CHANGED = phrase("The screen has changed since its last picture, so nothing was done. Look again.")


class RealScreen:
    """An input's card marks the last picture that was approved, and so reveals nothing new."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._seen: dict[str, Any] = {}
        self._picture_id = ""

    async def preview(self, step: ScreenStep) -> ScreenPreview:
        self._require(step)
        shown = commands.written(step)
        if step.verb == "look":
            return ScreenPreview(shown, takes_input=self._project.approvals_on_another_device)
        seen, picture_id = self._seen, self._picture_id
        if not seen:
            raise Problem(phrase("Look at the real screen first, so that a card can show where."))
        if step.verb in ("type", "key"):
            if not seen["focus"]:
                raise Problem(phrase("No window has the keyboard. Click in one, and look again."))
            shown += f"\nwindow {json.dumps(seen['focus']['title'], ensure_ascii=False)}"
        elif step.x >= seen["size"][0] or step.y >= seen["size"][1]:
            width, height = seen["size"]
            raise Problem(
                phrase("The picture is {width} by {height} pixels.", width=width, height=height)
            )
        marked = b64decode(await _order("mark", seen=seen, step=asdict(step)))
        return ScreenPreview(shown, File("marked.png", marked), picture_id, takes_input=True)

    async def use(self, step: ScreenStep, picture_id: str) -> File | None:
        programs = self._require(step)
        if step.verb == "look":
            self._seen, self._picture_id = await _order("look", programs=programs), unique_id()
            return File("real-screen.png", b64decode(self._seen["picture"]))
        if picture_id != self._picture_id or not await _order(
            "perform", programs=programs, seen=self._seen, step=asdict(step)
        ):
            raise Problem(_CHANGED)
        return None

    def _require(self, step: ScreenStep) -> dict[str, str]:
        """Returns the programs for input, if it is allowed."""
        project = self._project
        if not project.real_screen:
            raise Problem(phrase("The real screen is off. The owner can set `real_screen = true`."))
        if reason := needs.why_no_real_screen():
            raise Problem(reason)
        needs.require_extra()
        if project.approvals_on_another_device:
            return needs.require(*needs.FOR_INPUT)
        if step.verb != "look":
            raise Problem(
                phrase(
                    "Input on the real screen could press Approve. It is refused unless the owner "
                    "sets `approvals_on_another_device = true`."
                )
            )
        return {}


async def _order(name: str, **arguments: object) -> Any:
    """In a process of its own, since a call to an X server can block for good."""
    process = await start_process(
        asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "imbridge.runner.screen.helper.real"),
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            cwd="/",
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
    )
    try:
        async with asyncio.timeout(_SECONDS):
            reply, _ = await process.communicate(json.dumps([name, arguments]).encode())
        return result_of(json.loads(reply))
    except (TimeoutError, ValueError):
        raise Problem(phrase("The real screen did not answer.")) from None
    finally:
        # No key may be pressed once cards can open again.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
