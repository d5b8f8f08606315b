"""One Codex thread: its turns as events, and its requests as calls and questions."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from adapters.agents.checks import checked, checked_turn
from adapters.agents.codex import pictures
from adapters.agents.codex.calls import USE_BASH, bash_script, command_call, patch_call
from adapters.agents.codex.mentions import without_skill_mentions
from adapters.agents.codex.rpc import Json, Rpc, RpcError
from adapters.agents.failures import Failure, model_failure, picture_taken_back
from adapters.agents.gate_client import GateClient, denial_note, skipped_gate
from adapters.agents.programs import tail
from imbridge.ports.agent import (
    Busy,
    CallEnded,
    Event,
    Finished,
    Launch,
    Notice,
    Planned,
    PlanStep,
    Prompt,
    Question,
    Resumable,
    Said,
    Usage,
)
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Process

_STEP_STATES: dict[str, Literal["active", "done"]] = {"inProgress": "active", "completed": "done"}
_CALLS = ("commandExecution", "fileChange", "dynamicToolCall")
# Any other item is the work of a tool that should be off, or that is new.
_HARMLESS = (
    *("userMessage", "agentMessage", "plan", "reasoning", "contextCompaction"),
    *("functionCallOutput", "sleep"),
)
# These are offered although every MCP server is off, and find nothing.
_MCP_LOOKUPS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")


@dataclass(slots=True)
class _Turn:
    """A turn of the bridge. With a plan to review, it spans several of Codex's."""

    # Codex's own `turn` object marks the end of one of its turns.
    news: asyncio.Queue[Event | Problem | Json] = field(default_factory=asyncio.Queue)
    running: str | None = None  # the id of Codex's turn
    begun: asyncio.Event = field(default_factory=asyncio.Event)  # unset until that id is known
    review: asyncio.Task[Prompt | None] | None = None
    messages: list[str] = field(default_factory=list)
    plan: str = ""
    tokens: int = 0
    interrupted: bool = False


class CodexSession:
    """A session with a running Codex."""

    def __init__(self, process: Process, launch: Launch) -> None:
        self.version = ""
        self._host = launch.host
        self._workspace = str(launch.folders.workspace)
        self._only_bash = launch.contained
        self._pictures = launch.pictures if launch.launcher.sandboxed else ""
        self._gate = GateClient(launch.host)
        self._thread = ""
        self._model: Json = {}
        self._planning = False
        self._total_tokens = 0
        self._turn = _Turn()
        self._turn.begun.set()
        self._patches: dict[str, list[Json]] = {}  # a request names its patch but does not hold it
        self.rpc = Rpc(process, self)

    def opened(self, version: str, thread: Json) -> None:
        self.version = version
        self._thread = thread["thread"]["id"]
        self._model = {"model": thread["model"], "reasoning_effort": thread.get("reasoningEffort")}

    @property
    def alive(self) -> bool:
        return self.rpc.alive

    def turn(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return checked_turn("Codex", self._events(prompt))

    async def _events(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        turn = self._turn = _Turn()
        upcoming: Prompt | None = prompt
        failure = None
        while upcoming and not turn.interrupted:
            await self._begin(upcoming)
            yield Resumable(self._thread)
            while not isinstance(news := await turn.news.get(), dict):
                if isinstance(news, Problem):
                    raise news
                yield news
            turn.interrupted |= news["status"] == "interrupted"
            failure = _failure(news.get("error"))
            if failure and failure.refused_picture and upcoming.images and not turn.tokens:
                failure = await self._take_back(news, failure)
            upcoming = await self._after_plan(turn)
        if turn.interrupted:
            # Codex leaves the commands of an interrupted turn running.
            await self.rpc.request("thread/backgroundTerminals/clean", threadId=self._thread)
        *earlier, answer = turn.messages or [""]
        yield Finished(
            answer,
            Usage(turn.tokens),
            turn.interrupted,
            failure.reason if failure else None,
            earlier=tuple(earlier),
            login_refused=bool(failure and failure.of_login),
        )

    async def steer(self, prompt: Prompt) -> bool:
        if (running := self._turn.running) is None:
            return False
        try:
            await self.rpc.request(
                "turn/steer",
                threadId=self._thread,
                expectedTurnId=running,
                input=await self._input(prompt),
            )
        except Problem:
            return False
        return True

    async def interrupt(self) -> None:
        turn = self._turn
        turn.interrupted = True
        self.rpc.withdraw_all()
        if turn.review:
            turn.review.cancel()
        await turn.begun.wait()
        if turn.running:
            with suppress(Problem):  # it has just ended
                await self.rpc.request("turn/interrupt", threadId=self._thread, turnId=turn.running)

    async def close(self) -> None:
        if self._turn.review:
            self._turn.review.cancel()
        await self.rpc.close()

    async def _begin(self, prompt: Prompt) -> None:
        self._turn.begun.clear()
        options: Json = {}
        if self._planning or prompt.mode == "plan":
            self._planning = prompt.mode != "work"
            mode = "plan" if self._planning else "default"
            options["collaborationMode"] = {"mode": mode, "settings": self._model}
        try:
            if prompt.mode == "compact":
                await self.rpc.request("thread/compact/start", threadId=self._thread)
            else:
                await self.rpc.request(
                    "turn/start", threadId=self._thread, input=await self._input(prompt), **options
                )
        except RpcError as refusal:
            self._ended({"status": "failed", "error": {"message": refusal.message}})

    async def _take_back(self, codex_turn: Json, failure: Failure) -> Failure:
        """Left in the history, a picture that the model refuses would fail every later turn."""
        try:
            await self.rpc.request(
                "thread/revert", threadId=self._thread, beforeTurnId=codex_turn.get("id")
            )
        except RpcError:
            return failure
        return Failure(picture_taken_back(failure))

    async def _input(self, prompt: Prompt) -> list[Json]:
        text = await without_skill_mentions(prompt.text, self.rpc, self._workspace)
        images = (f"data:{image.media_type};base64,{image.base64}" for image in prompt.images)
        return [{"type": "text", "text": text}, *({"type": "image", "url": u} for u in images)]

    async def _after_plan(self, turn: _Turn) -> Prompt | None:
        plan, turn.plan = turn.plan, ""
        if not plan or turn.interrupted:
            return None
        turn.review = asyncio.create_task(self._review(plan))
        try:
            await asyncio.wait([turn.review])
        finally:
            turn.review.cancel()
        upcoming = None if turn.review.cancelled() else turn.review.result()
        if upcoming is None:
            turn.messages.append(plan)
        return upcoming

    async def _review(self, plan: str) -> Prompt | None:
        accepted = (await self._host.review_plan(plan)).allowed
        return Prompt("The plan is accepted. Carry it out.") if accepted else None

    def report(self, news: Notice | Problem) -> None:
        self._turn.news.put_nowait(news)
        if isinstance(news, Problem):
            self._turn.begun.set()

    def notified(self, method: str, params: Json) -> None:
        turn = self._turn
        match method:
            case "turn/started":
                turn.running = params["turn"]["id"]
                turn.begun.set()
            case "turn/completed":
                self._ended(params["turn"])
            case "item/agentMessage/delta":
                turn.news.put_nowait(Said(params["delta"]))
            case "turn/plan/updated":
                turn.news.put_nowait(Planned(tuple(map(_step, params["plan"]))))
            case "thread/tokenUsage/updated":
                self._count(params["tokenUsage"])
            case "item/started":
                self._item_started(params["item"])
            case "item/completed":
                self._item_completed(params["item"])
            case _ if method.startswith("item/") and turn.running:
                turn.news.put_nowait(Busy())

    def _ended(self, codex_turn: Json) -> None:
        self._turn.running = None
        self._turn.begun.set()
        self._turn.news.put_nowait(codex_turn)

    def _count(self, usage: Json) -> None:
        """The same figures are sent again now and then, such as on resuming."""
        if self._turn.running and usage["total"]["totalTokens"] != self._total_tokens:
            self._turn.tokens += usage["last"]["totalTokens"]
        self._total_tokens = usage["total"]["totalTokens"]

    def _item_started(self, item: Json) -> None:
        if item["type"] not in (*_CALLS, *_HARMLESS) and item.get("tool") not in _MCP_LOOKUPS:
            raise skipped_gate("Codex", item["type"])
        if item["type"] == "fileChange":
            self._patches[item["id"]] = item["changes"]
        elif item["type"] == "agentMessage" and self._turn.messages:
            self._turn.news.put_nowait(Said("\n\n"))
        elif item["type"] != "userMessage":
            self._turn.news.put_nowait(Busy())

    def _item_completed(self, item: Json) -> None:
        if item["type"] == "agentMessage" and item.get("delivery") == "async":
            # From a tool that tells or asks without waiting. It cannot wait for the answer.
            self.report(Notice(phrase("{agent} says: {text}", agent="Codex", text=item["text"])))
        elif item["type"] == "agentMessage" and item["text"].strip():
            self._turn.messages.append(item["text"])
        elif item["type"] == "plan":
            self._turn.plan = item["text"].strip()
        elif item["type"] in _CALLS:
            self._patches.pop(item["id"], None)
            ok = item["status"] == "completed" and item.get("success") is not False
            if call := self._gate.ended(item["id"]):
                output = tail(item.get("aggregatedOutput") or "")
                self._turn.news.put_nowait(CallEnded(call, ok, output))
            elif ok or item.get("exitCode") is not None:
                raise skipped_gate("Codex", item["type"])

    async def asked(self, method: str, params: Json) -> Json | None:
        if self._turn.interrupted:
            return None
        match method:
            case "item/commandExecution/requestApproval":
                call = command_call(params, self._workspace)
                if self._only_bash and bash_script(params.get("command") or "") is None:
                    return await self._reply(call, Decision(False, USE_BASH))
                return await self._decide(call)
            case "item/fileChange/requestApproval":
                changes = self._patches.get(params["itemId"], [])
                return await self._decide(patch_call(params, changes, self._workspace))
            case "item/tool/call":
                return await self._show_picture(params)
            case "item/tool/requestUserInput":
                return {"answers": {q["id"]: await self._answer(q) for q in params["questions"]}}
        return None

    async def _show_picture(self, request: Json) -> Json:
        if not (path := pictures.picture_path(request, self._pictures)):
            return pictures.refusal(pictures.NOT_ONE)
        decision = await self._gate.decide(pictures.picture_call(request, path, self._workspace))
        if not decision.allowed:
            return pictures.refusal(decision.reason)
        return await asyncio.to_thread(pictures.picture_reply, path)

    async def _decide(self, call: ToolCall) -> Json:
        return await self._reply(call, await self._gate.decide(call))

    async def _reply(self, call: ToolCall, decision: Decision) -> Json:
        if not decision.allowed and decision.reason:
            await self.steer(Prompt(denial_note(call, decision.reason)))
        return {"decision": "accept" if decision.allowed else "decline"}

    async def _answer(self, question: Json) -> Json:
        if question.get("isSecret"):  # a chat is no place to type one
            return {"answers": []}
        options = tuple(option["label"] for option in question.get("options") or ())
        answer = await self._host.ask(checked(Question(question["question"], options)))
        return {"answers": [answer] if answer else []}


def _step(step: Json) -> PlanStep:
    return PlanStep(step["step"], _STEP_STATES.get(step["status"], "pending"))


def _failure(error: Json | None) -> Failure | None:
    return model_failure("Codex", error["message"]) if error else None
