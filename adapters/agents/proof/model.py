"""A model on loopback that makes the tool call it is given, and otherwise says OK."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Any

from aiohttp import web

Json = dict[str, Any]

_LARGEST_REQUEST = 16 * 2**20
_NESTED_TOOL = re.compile(r"^### `(\w+)`", re.MULTILINE)  # in Codex's code mode


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call for the scripted model to make."""

    tool: str
    input: Json | str  # text is for a free-form tool


class Model:
    """The scripted model's HTTP server."""

    def __init__(self) -> None:
        self.url = ""
        self._next: tuple[str, Call] | None = None
        self.offered: dict[str, Json] = {}  # each tool's name, and the schema of its input
        self.heard: list[str] = []

    def prompt_for(self, call: Call) -> str:
        """Only a request with this gets the call, and none that the agent makes on the side."""
        self._next = (f"Go on with step {token_hex(4)}.", call)
        return self._next[0]

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        for path, events in _FORMATS.items():
            app.router.add_post(path, partial(self._answer, events))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield
        finally:
            await runner.cleanup()

    async def _answer(
        self, events: Callable[[Call | None], list[Json]], request: web.Request
    ) -> web.Response:
        self.heard.append(text := await request.text())
        body, call = json.loads(text), None
        # Codex also declares tools among the messages. A request for a title has none.
        if tools := dict(_tools([body, *body.get("input", ())])):
            self.offered |= tools
            if self._next and self._next[0] in text:
                call, self._next = self._next[1], None
        frames = (
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events(call)
        )
        return web.Response(text="".join(frames), content_type="text/event-stream")


def _tools(groups: list[Json]) -> Iterator[tuple[str, Json]]:
    for group in groups:
        for entry in group.get("tools") or group.get("functionDeclarations") or ():
            if "tools" in entry or "functionDeclarations" in entry:
                yield from _tools([entry])
                continue
            tool = entry.get("function", entry)
            schema = tool.get("input_schema") or tool.get("parametersJsonSchema")
            yield tool.get("name") or tool.get("type", "?"), schema or tool.get("parameters") or {}
            if tool.get("name") == "exec":
                yield from ((name, {}) for name in _NESTED_TOOL.findall(tool["description"]))


def _anthropic(call: Call | None) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "OK"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{token_hex(8)}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{token_hex(8)}", "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "model": "scripted", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(call: Call | None) -> list[Json]:
    text = {"type": "output_text", "text": "OK"}
    item: Json = {"type": "message", "role": "assistant", "content": [text]}
    if call:
        item = {"name": call.tool, "call_id": f"call_{token_hex(8)}"}
        if isinstance(call.input, str):
            item |= {"type": "custom_tool_call", "input": call.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.input)}
    response = {"id": f"resp_{token_hex(8)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _chat_completions(call: Call | None) -> list[Json]:
    delta: Json = {"content": "OK"}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.input)}
        head = {"index": 0, "id": f"call_{token_hex(8)}", "type": "function"}
        delta = {"tool_calls": [{**head, "function": function}]}
    choices = (
        {"index": 0, "delta": {"role": "assistant", **delta}},
        {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"},
    )
    return [{"id": "scripted", "model": "scripted", "choices": [choice]} for choice in choices]


def _gemini(call: Call | None) -> list[Json]:
    part = {"functionCall": {"name": call.tool, "args": call.input}} if call else {"text": "OK"}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


_FORMATS = {
    "/v1/messages": _anthropic,
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat_completions,
    "/v1beta/models/{model}:streamGenerateContent": _gemini,
}
