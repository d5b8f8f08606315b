"""One ACP session: its opening, and its turns as events."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from acp import PROTOCOL_VERSION, RequestError, schema
from pydantic import ValidationError

from adapters.agents.acp.messages import Messages
from adapters.agents.acp.options import SessionOptions
from adapters.agents.acp.permissions import CANCELLED, Calls
from adapters.agents.acp.preset import Json, Preset
from adapters.agents.acp.wire import Wire
from adapters.agents.checks import checked_turn
from adapters.agents.failures import Failure, model_failure, output_limit
from adapters.agents.gate_client import GateClient, gate_not_in_force
from adapters.agents.programs import require_version
from imbridge.ports.agent import (
    Busy,
    Event,
    Finished,
    Image,
    Launch,
    Notice,
    Planned,
    PlanStep,
    Prompt,
    Resumable,
    Said,
    SessionGone,
    Usage,
)
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

_AUTH_REQUIRED = -32000
_FAILURE = "_imbridge/failure"  # from the plugin in OpenCode
_MOST_FOLLOW_UPS = 2
_STEP_STATES: dict[str, Literal["active", "done"]] = {"in_progress": "active", "completed": "done"}


@dataclass(slots=True)
class _Turn:
    calls: Calls
    messages: Messages = field(default_factory=Messages)
    tokens: int = 0  # as reported along the way, which is more exact than at the end
    cost: float | None = None
    failure: Failure | None = None

    def emit(self, news: Event | Problem | None) -> None:
        """None marks the reply to a prompt."""
        self.calls.news.put_nowait(news)


class AcpSession:
    """A session with a running ACP agent."""

    def __init__(self, preset: Preset, process: Process, launch: Launch) -> None:
        self.version = ""
        self._preset = preset
        self._launch = launch
        self._gate = GateClient(launch.host)
        self._id = ""
        self._abilities = schema.AgentCapabilities()
        self._brief = "" if preset.takes_brief else launch.brief
        self._has_history = False
        self._gate_announced = False
        self._untold: list[Notice] = []  # from the opening, for the first turn
        self._turn: _Turn | None = None
        self._wire = Wire(preset.name, process, self._handle, self._report)

    @property
    def alive(self) -> bool:
        return self._wire.alive

    async def open(self) -> None:
        preset = self._preset
        try:
            await self._greet()
            opened = await (self._load(self._launch.resume) if self._launch.resume else self._new())
            await self._choose(
                SessionOptions(preset.name, self._wire, self._id, opened.config_options)
            )
        except RequestError as error:
            raise Problem(self._explain(error).reason) from error
        mode = opened.modes.current_mode_id if opened.modes else None
        if preset.required_mode and mode != preset.required_mode:
            raise gate_not_in_force(preset.name, f"mode = {mode}")
        if preset.required_notification and not self._gate_announced:
            raise Problem(
                phrase(
                    "{agent} was not started, because it did not load imbridge's plugin.",
                    agent=preset.name,
                )
            )

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return checked_turn(self._preset.name, self._events(prompt))

    async def _events(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        calls = Calls(self._preset, self._launch, self._gate, asyncio.Queue())
        turn = self._turn = _Turn(calls)
        prompting = asyncio.create_task(self._converse(turn, prompt))
        prompting.add_done_callback(lambda _: turn.emit(None))
        try:
            yield Resumable(self._id)
            while self._untold:
                yield self._untold.pop(0)
            while (news := await calls.news.get()) is not None:
                if isinstance(news, Problem):
                    await self.close()
                    raise news
                yield news
            prompting.result()
            interrupted = calls.withdrawn
        finally:
            self._turn = None
            calls.withdraw()
            prompting.cancel()
            await asyncio.gather(prompting, return_exceptions=True)
        if interrupted and calls.left_running:
            await self.close()
        failure = None if interrupted else turn.failure
        *earlier, answer = turn.messages.texts() or [""]
        yield Finished(
            answer,
            Usage(turn.tokens, turn.cost),
            interrupted,
            failure.reason if failure else None,
            earlier=tuple(earlier),
            login_refused=bool(failure and failure.of_login),
        )

    async def steer(self, prompt: Prompt) -> bool:
        return False  # in ACP a second prompt replaces the first

    async def interrupt(self) -> None:
        if turn := self._turn:
            await self._wire.cancel(self._id)
            turn.calls.withdraw()

    async def close(self) -> None:
        await self._wire.close()

    async def _greet(self) -> None:
        # With no client abilities, the agent reads, writes and runs inside its own sandbox.
        hello = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(),
            client_info=schema.Implementation(name="imbridge", version="1"),
        )
        agent = await self._wire.request("initialize", hello, schema.InitializeResponse)
        self.version = agent.agent_info.version if agent.agent_info else ""
        self._abilities = agent.agent_capabilities or self._abilities
        if oldest := self._preset.oldest_version:
            require_version(self._preset.name, self.version, oldest)

    async def _new(self) -> schema.NewSessionResponse:
        request = schema.NewSessionRequest(cwd=str(self._launch.folders.workspace), mcp_servers=[])
        opened = await self._wire.request("session/new", request, schema.NewSessionResponse)
        self._id = opened.session_id
        return opened

    async def _load(self, session_id: str) -> schema.LoadSessionResponse:
        gone = SessionGone(phrase("{agent} no longer has that session.", agent=self._preset.name))
        if not self._abilities.load_session:
            raise gone
        self._id = session_id
        request = schema.LoadSessionRequest(
            cwd=str(self._launch.folders.workspace), session_id=session_id, mcp_servers=[]
        )
        try:
            opened = await self._wire.request("session/load", request, schema.LoadSessionResponse)
        except RequestError as error:
            if error.code == _AUTH_REQUIRED:
                raise
            raise gone from error
        if not self._has_history:  # Qwen Code quietly begins an empty session under the old id
            raise gone
        return opened

    async def _choose(self, options: SessionOptions) -> None:
        preset, launch = self._preset, self._launch
        if not preset.takes_model and (model := preset.model(launch)):
            await options.choose_model(model)
        if preset.takes_effort:
            return
        if launch.effort:
            self._untold += filter(None, [await options.choose_effort(launch.effort)])
        elif launch.resume:
            await options.forget_effort()

    async def _converse(self, turn: _Turn, prompt: Prompt) -> None:
        if prompt.mode == "compact":
            await self._prompt(turn, self._preset.compact_command)
            turn.messages = Messages()
            return
        text = prompt.text
        if self._brief:
            text, self._brief = f"<instructions>\n{self._brief}\n</instructions>\n\n{text}", ""
        elif text.lstrip().startswith(("/", "$")):  # which would run one of the agent's commands
            text = f"Message: {text}"
        await self._prompt(turn, text, self._accepted(prompt.images))
        # The model has heard that its call was denied, but the protocol had no room to say why.
        for _ in range(_MOST_FOLLOW_UPS):
            notes, turn.calls.denials = turn.calls.denials, []
            if notes and not turn.failure:
                advice = "Those are the reasons. Carry on accordingly, without repeating yourself."
                await self._prompt(turn, "\n".join(("<denials>", *notes, advice, "</denials>")))

    def _accepted(self, images: Sequence[Image]) -> Sequence[Image]:
        prompts = self._abilities.prompt_capabilities
        if images and not (prompts and prompts.image):
            self._report(Notice(phrase("{agent} cannot see images.", agent=self._preset.name)))
            return ()
        return images

    async def _prompt(self, turn: _Turn, text: str, images: Sequence[Image] = ()) -> None:
        if turn.calls.withdrawn:
            return
        pictures = (
            schema.ImageContentBlock(type="image", data=image.base64, mime_type=image.media_type)
            for image in images
        )
        request = schema.PromptRequest(
            session_id=self._id, prompt=[schema.TextContentBlock(type="text", text=text), *pictures]
        )
        turn.messages.end()
        counted = turn.tokens
        try:
            reply = await self._wire.request("session/prompt", request, schema.PromptResponse)
        except RequestError as error:
            turn.failure = turn.failure or self._explain(error)
            return
        if reply.usage and turn.tokens == counted:
            turn.tokens += reply.usage.total_tokens
        reason = "max_tokens" if turn.messages.cut_off else reply.stop_reason
        turn.failure = turn.failure or _early_end(self._preset.name, reason)

    def _explain(self, error: RequestError) -> Failure:
        preset = self._preset
        if error.code == _AUTH_REQUIRED:
            reason = phrase(
                "{agent} is not logged in. Run `{command}` on the bridge's machine.",
                agent=preset.name,
                command=preset.login_command or preset.name,
            )
            return Failure(reason, of_login=True)
        details = error.data.get("details", "") if isinstance(error.data, dict) else error.data
        if details and not isinstance(details, str):
            details = json.dumps(details, ensure_ascii=False)
        text = f"{error}: {details}" if details else str(error)
        # Gemini CLI gives the model's HTTP status as the code. The protocol's own are negative.
        return model_failure(preset.name, text, error.code if error.code > 0 else None)

    def _report(self, notice: Notice) -> None:
        if self._turn:
            self._turn.emit(notice)

    async def _handle(self, method: str, params: Json | None, notification: bool) -> Json | None:
        if method == "session/request_permission":
            asked = schema.RequestPermissionRequest.model_validate(params)
            return await self._turn.calls.answer(asked) if self._turn else CANCELLED
        if not notification:
            raise RequestError.method_not_found(method)
        if method == self._preset.required_notification:
            self._gate_announced = True
        elif method == _FAILURE and self._turn and params:
            self._turn.failure = model_failure(self._preset.name, str(params.get("message")))
        elif method == "session/update":
            try:
                update = schema.SessionNotification.model_validate(params).update
            except ValidationError:
                return None  # of a kind that is newer than the protocol package
            self._updated(update)
        return None

    def _updated(self, update: object) -> None:
        turn = self._turn
        if turn is None:  # `session/load` replays the history, which the chat has seen
            self._has_history |= isinstance(update, schema.ContentChunk)
            return
        match update:
            case schema.AgentMessageChunk():
                _written(turn, update)
            case schema.ToolCall() | schema.ToolCallUpdate():
                turn.messages.end()
                turn.emit(Busy())
                turn.calls.updated(update)
            case schema.AgentPlanUpdate(entries=entries):
                turn.messages.end()
                steps = (
                    PlanStep(e.content, _STEP_STATES.get(e.status, "pending")) for e in entries
                )
                turn.emit(Planned(tuple(steps)))
            case schema.AgentThoughtChunk():
                turn.emit(Busy())


def _written(turn: _Turn, chunk: schema.AgentMessageChunk) -> None:
    match chunk.field_meta:
        case {"usage": {"totalTokens": int(tokens)} as usage}:
            turn.tokens += tokens
            if cost := usage.get("costUsd"):
                turn.cost = (turn.cost or 0) + cost
    turn.emit(Said(text) if (text := turn.messages.add(chunk)) else Busy())


def _early_end(agent: str, reason: str) -> Failure | None:
    if reason == "end_turn":
        return None
    if reason == "max_tokens":
        return output_limit()
    return Failure(
        phrase(
            "{agent} ended its turn early: `{reason}`. Say `go on`, or ask in another way.",
            agent=agent,
            reason=reason,
        )
    )
