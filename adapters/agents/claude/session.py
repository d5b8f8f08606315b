"""A running Claude Code, from the check of its gate to its last turn."""

import uuid
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from pathlib import Path

from adapters.agents.checks import checked_turn
from adapters.agents.claude.channel import Channel, Json
from adapters.agents.claude.login import LoginKeeper
from adapters.agents.claude.permissions import HOOKS, Permissions, refusal
from adapters.agents.claude.rewind import Rewinder
from adapters.agents.claude.servers import ServerWatch
from adapters.agents.claude.settings import NAME
from adapters.agents.claude.turn import ClaudeTurn
from adapters.agents.failures import picture_taken_back
from adapters.agents.gate_client import gate_not_in_force
from adapters.agents.programs import require_version
from imbridge.ports.agent import Event, Finished, Notice, Prompt, SessionGone, Subagent
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

TESTED_VERSIONS = ("2.1.358", "2.1.358")
OLDEST_VERSION = "2.1.248"  # earlier ones ignore `client_composed`


class ClaudeSession:
    """A session with a running Claude Code."""

    def __init__(
        self,
        process: Process,
        permissions: Permissions,
        login: LoginKeeper | None,
        rewind_note: Path,
        *,
        has_servers: bool = False,
    ) -> None:
        self._login = login
        self._permissions = permissions
        self._turn: ClaudeTurn | None = None
        self._may_be_planning = False
        self._channel = Channel(process, self._receive, self._answer)
        self._rewinder = Rewinder(self._channel, rewind_note)
        self._servers = ServerWatch(self._channel) if has_servers else None
        self.version = ""

    @property
    def alive(self) -> bool:
        return not self._channel.ended

    async def open(self, subagents: Sequence[Subagent] = ()) -> None:
        """Register the hook, and refuse to go on unless both it and the ask rule are in force."""
        agents = {each.name: _definition(each) for each in subagents}
        greeting = await self._channel.request("initialize", hooks=HOOKS, agents=agents)
        self.version = greeting.get("claude_code_version", "")
        require_version(NAME, self.version, OLDEST_VERSION)
        if gap := _gap_in_gate(greeting, await self._channel.request("get_settings")):
            raise gate_not_in_force(NAME, gap)
        await self._rewinder.repeat()

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return checked_turn(NAME, self._events(prompt))

    async def _events(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        if self._channel.ended:
            raise self._channel.ended
        turn = self._turn = ClaudeTurn(self._permissions, compacting=prompt.mode == "compact")
        try:
            if self._login:
                await self._login.renew_if_due()
            await self._set_mode(prompt)
            for notice in await self._news_of_servers(turn):
                yield notice
            if turn.interrupted:
                turn.finish()
            else:
                self._send(turn, prompt)
            event: Event | Problem | None = None
            while not isinstance(event, Finished):
                event = await turn.events.get()
                if isinstance(event, Problem):
                    raise event
                if isinstance(event, Finished):
                    event = await self._without_picture(turn, event) if prompt.images else event
                    # By now a slow server has started, or failed to.
                    for notice in await self._news_of_servers(turn):
                        yield notice
                yield event
        finally:
            if not turn.over:
                self._abort()
                turn.over = True

    async def steer(self, prompt: Prompt) -> bool:
        turn = self._running
        if not turn or not turn.steerable or prompt.mode != "work":
            return False
        self._send(turn, prompt)
        return True

    async def interrupt(self) -> None:
        if turn := self._running:
            turn.interrupted = True
            self._abort()

    async def close(self) -> None:
        await self._channel.close()
        if self._login:
            await self._login.close()

    @property
    def _running(self) -> ClaudeTurn | None:
        return self._turn if self._turn and not self._turn.over else None

    async def _without_picture(self, turn: ClaudeTurn, finished: Finished) -> Finished:
        """Left in the history, a picture that the model refuses would fail every later turn."""
        failure = turn.failure
        at_once = failure and failure.refused_picture and not finished.usage.tokens
        if failure and at_once and await self._rewinder.take_back(turn.first_message):
            return replace(finished, problem=picture_taken_back(failure))
        return finished

    async def _news_of_servers(self, turn: ClaudeTurn) -> list[Notice]:
        return await self._servers.news() if self._servers and not turn.interrupted else []

    def _abort(self) -> None:
        self._channel.tell("interrupt", cancel_queued=True)
        self._channel.withdraw()

    async def _set_mode(self, prompt: Prompt) -> None:
        planning = prompt.mode == "plan"
        if planning or self._may_be_planning:
            self._may_be_planning = True
            mode = "plan" if planning else "default"
            await self._channel.request("set_permission_mode", mode=mode)
            self._may_be_planning = planning

    def _send(self, turn: ClaudeTurn, prompt: Prompt) -> None:
        self._rewinder.moving_on()
        message_id = str(uuid.uuid4())
        turn.expect(message_id)
        compacting = prompt.mode == "compact"
        self._channel.send(
            {
                "type": "user",
                "uuid": message_id,
                # Without this, `@path` sends a file to the model and `/command` runs one.
                "client_composed": not compacting,
                "message": {
                    "role": "user",
                    "content": "/compact" if compacting else _content(prompt),
                },
            }
        )

    def _receive(self, record: Json | Notice | Problem) -> None:
        if turn := self._running:
            if isinstance(record, dict):
                turn.take(record)
            else:
                turn.over = isinstance(record, Problem)
                turn.events.put_nowait(record)
            if turn.over:
                self._channel.withdraw()
        elif isinstance(record, dict) and "No conversation found" in str(record.get("errors")):
            raise SessionGone(phrase("Claude Code no longer has this session."))

    async def _answer(self, request: Json) -> Json:
        turn = self._running
        if not turn or turn.interrupted:
            return refusal(request)
        return await self._permissions.answer(request)


def _gap_in_gate(greeting: Json, settings: Json) -> str | None:
    """Names the setting or field that is not as the gate needs it."""
    effective = settings.get("effective", {})
    mode = greeting.get("current_permission_mode")
    checks = {
        f"errors = {settings.get('errors')}": not settings.get("errors"),
        "hooks_applied": greeting.get("hooks_applied"),
        "hook_on_failure_supported": greeting.get("hook_on_failure_supported"),
        f"permission_mode = {mode}": mode == "default",
        "permissions.ask": "*" in effective.get("permissions", {}).get("ask", ()),
        "disableAllHooks": effective.get("disableAllHooks"),
        "crossSessionInbound": effective.get("crossSessionInbound") == "refuse",
        # An organisation's managed hooks cannot be turned off, and this one can approve a call.
        "hooks.PermissionRequest": not effective.get("hooks", {}).get("PermissionRequest"),
    }
    return next((name for name, holds in checks.items() if not holds), None)


def _definition(subagent: Subagent) -> Json:
    limits = {"tools": subagent.tools} if subagent.tools else {}
    return {"description": subagent.description, "prompt": subagent.prompt, **limits}


def _content(prompt: Prompt) -> list[Json]:
    blocks: list[Json] = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64},
        }
        for image in prompt.images
    ]
    return [*blocks, {"type": "text", "text": prompt.text}] if prompt.text else blocks
