"""One task's screen commands. Each goes through the gate before the helper is told of it."""

import asyncio
import itertools
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from yarl import URL

from imbridge.common.codes import unique_id
from imbridge.config.model import Project
from imbridge.ports.calls import Fetch, ToolCall, UseScreen
from imbridge.ports.chat import File
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import TurnHost
from imbridge.ports.screen import ScreenStep
from imbridge.ports.teammate import PostPicture, UseRealScreen
from imbridge.runner.agent_tools import screen_usage
from imbridge.runner.agent_tools.commands import BadRequest
from imbridge.runner.agent_tools.server import Caller
from imbridge.runner.launcher import sandbox_problem
from imbridge.runner.sandbox.hosts import is_loopback
from imbridge.runner.screen import commands, needs
from imbridge.runner.screen.link import HelperLink, install_helper
from imbridge.runner.screen.real import RealScreen
from imbridge.util.background import in_thread

_KEPT_PICTURES = 20
_BUSY_SECONDS = 30
_NO_DISPLAY = phrase('This project has no display. The owner can set `screen = "private"`.')


class Screens:
    """`toolbox` and `pictures` are the task's alone, and read-only in the sandbox."""

    def __init__(
        self,
        project: Project,
        toolbox: Path,
        pictures: Path,
        own_listeners: Callable[[], Awaitable[set[str]]],
    ) -> None:
        self.real = RealScreen(project)
        self._project = project
        self._toolbox = toolbox
        self._pictures = pictures
        self._own_listeners = own_listeners
        self._is_installed = False
        self._display: HelperLink | None = None
        self._one_install, self._one_start = asyncio.Lock(), asyncio.Lock()
        self._one_browser = asyncio.Lock()

    async def run(self, words: Sequence[str], caller: Caller, host: TurnHost) -> str:
        """Returns what to tell the agent."""
        if words[0] == "real-screen":
            return await host.act(_for_real_screen(words[1:]))
        if reason := sandbox_problem(self._project):
            raise Problem(
                phrase("A browser or a display runs only in a sandbox. {reason}", reason=reason)
            )
        if words[0] == "screenshot":
            return await self._screenshot(commands.screenshot(words[1:]), caller, host)
        if self._project.screen != "private":
            raise Problem(_NO_DISPLAY)
        if not self._running:
            _display_programs()  # nobody is asked about what cannot work
        return await self._use_display(words[1:], caller, host)

    async def display_picture(self) -> File:
        if self._project.screen != "private":
            raise Problem(_NO_DISPLAY)
        if not (display := self._running):
            raise Problem(phrase("This task's display is not running. It ends with its agent."))
        try:
            async with asyncio.timeout(_BUSY_SECONDS):
                _, picture = await display.order_picture("look")
                return File("screen.png", picture)
        except TimeoutError:
            raise Problem(phrase("The display is busy. Try again in a moment.")) from None

    async def close(self) -> None:
        display, self._display = self._display, None
        if display:
            await display.close()

    async def _screenshot(self, wish: commands.Screenshot, caller: Caller, host: TurnHost) -> str:
        browser = needs.require(needs.BROWSER)[needs.BROWSER]
        helper = await self._start_helper(caller)
        try:
            own = ToolCall(unique_id(), "Screenshot", UseScreen("page"), caller.cwd, str(wish.url))
            await self._permit_page(helper, host, wish.url, own)
            async with self._one_browser:
                report, taken = await helper.order_picture(
                    "photograph",
                    browser=browser,
                    url=str(wish.url),
                    desktop=wish.desktop,
                    full=wish.full,
                )
        finally:
            await helper.close()
        picture = File("page.png", taken)
        if wish.post:
            await host.act(PostPicture(picture))
        return f"{'Posted. ' * wish.post}{report}\n{await self._keep(picture)}"

    async def _permit_page(
        self, helper: HelperLink, host: TurnHost, url: URL, if_own: ToolCall
    ) -> None:
        name = url.raw_host or ""
        if is_loopback(name):
            if not (listeners := await helper.order("await_port", port=url.port)):
                raise Problem(
                    phrase("Nothing listens on port {port} in this sandbox.", port=url.port)
                )
            # Another's server can have the same number at another address, or in another network.
            if (await self._own_listeners()).issuperset(listeners):
                return await host.permit(if_own)
        await host.permit(replace(if_own, action=Fetch(str(url)), input=""))
        if self._project.listed_hosts is not None and not is_loopback(name):
            await helper.order("await_admission", seconds=None, host=name, port=url.port)
        return None

    async def _use_display(self, words: Sequence[str], caller: Caller, host: TurnHost) -> str:
        def call(use: Literal["look", "input"], shown: str, command: str = "") -> ToolCall:
            return ToolCall(unique_id(), "Screen", UseScreen(use, command), caller.cwd, shown)

        match words:
            case ["look" | "post" as verb]:
                await host.permit(call("look", verb))
                await self._started(caller)
                if verb == "post":
                    await host.act(PostPicture(await self.display_picture()))
                    return "Posted."
                return await self._keep(await self.display_picture())
            case ["find", *rest]:
                name = commands.name(rest)
                await host.permit(call("look", f"find {name}".strip()))
                return str(await (await self._started(caller)).order("find", name=name))
            case ["start", *rest]:
                command = commands.command(rest)
                await host.permit(call("input", f"start {command}", command))
                display = await self._started(caller)
                done = await display.order("start", command=command, cwd=caller.cwd)
            case ["open", address]:
                url = commands.url(address)
                browser = needs.require(needs.BROWSER)[needs.BROWSER]
                async with self._any_helper(caller) as helper:
                    await self._permit_page(helper, host, url, call("input", f"open {url}"))
                display = await self._started(caller)
                done = await display.order("open", browser=browser, url=str(url))
            case _:
                step, name = commands.step(words, screen_usage.DISPLAY)
                if name:  # a search that fails tells the agent what the display shows
                    await host.permit(call("look", f"find {name}"))
                if name or self._running:
                    display = await self._started(caller)
                    step, done = await _aimed(display, step, name)
                    await host.permit(call("input", done))
                else:  # a new display has no window to name
                    await host.permit(call("input", commands.written(step)))
                    display = await self._started(caller)
                    step, done = await _aimed(display, step, name)
                await display.order("perform", step=asdict(step))
                done = f"Done: {', '.join(done.splitlines())}"
        return f"{done}\n{await self._keep(await self.display_picture())}"

    @property
    def _running(self) -> HelperLink | None:
        return self._display if self._display and self._display.alive else None

    @asynccontextmanager
    async def _any_helper(self, caller: Caller) -> AsyncIterator[HelperLink]:
        """The display's, or else one that starts none."""
        if display := self._running:
            yield display
        else:
            helper = await self._start_helper(caller)
            try:
                yield helper
            finally:
                await helper.close()

    async def _started(self, caller: Caller) -> HelperLink:
        async with self._one_start:
            if display := self._running:
                return display
            await self.close()
            programs = _display_programs()
            helper = await self._start_helper(caller)
            try:
                await helper.order("start_display", programs=programs)
            except BaseException:
                await helper.close()
                raise
            self._display = helper
            return helper

    async def _start_helper(self, caller: Caller) -> HelperLink:
        async with self._one_install:
            if not self._is_installed:
                await in_thread(install_helper, self._toolbox)
                self._is_installed = True
        return await HelperLink.start(self._toolbox, caller)

    async def _keep(self, picture: File) -> str:
        return f"Open this picture to see it: {await in_thread(_save, self._pictures, picture)}"


def _display_programs() -> dict[str, str]:
    needs.require_extra()
    bus = needs.find(needs.BUS) or f"/usr/bin/{needs.BUS}"
    return {**needs.require(*needs.FOR_DISPLAY), needs.BUS: bus}


async def _aimed(display: HelperLink, step: ScreenStep, name: str) -> tuple[ScreenStep, str]:
    """With its place, and in words for its card: a pixel alone tells an approver nothing."""
    found = await display.order("describe", step=asdict(step), name=name)
    step = replace(step, x=int(found.get("x", 0)), y=int(found.get("y", 0)))
    window = found["window"] and f"window {json.dumps(found['window'], ensure_ascii=False)}"
    return step, "\n".join(filter(None, (commands.written(step), found.get("element"), window)))


def _for_real_screen(words: Sequence[str]) -> UseRealScreen:
    if list(words) in (["look"], ["post"]):
        return UseRealScreen(ScreenStep("look"), post=words[0] == "post")
    step, name = commands.step(words, f"{screen_usage.REAL_SCREEN}\n{screen_usage.REAL_INPUTS}")
    if name:
        raise BadRequest("On the real screen, give the place as X Y.")
    return UseRealScreen(step)


def _save(folder: Path, picture: File) -> Path:
    """Outside the workspace, so that no commit takes it. Agents skip a path that they have read."""
    folder.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
    for old in itertools.islice(newest_first, _KEPT_PICTURES - 1, None):
        old.unlink(missing_ok=True)
    path = folder / picture.name.replace(".png", f"-{secrets.token_hex(3)}.png")
    path.write_bytes(picture.content)
    return path
