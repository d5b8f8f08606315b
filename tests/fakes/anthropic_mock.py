"""A stateless, scripted stand-in for the Anthropic Messages API.

The latest user prompt is the script. Directives run left to right; braces
inside an argument must balance.

    RUN{touch x}              call Bash with that command
    TOOL{Read {"file_path": "a"}}   call any tool with that JSON input
    PAR{RUN{a} RUN{b}}        several tool calls in one reply
    SAY{text}                 answer with text, streamed in small pieces
    CUT{text}                 say this, and end the reply at the output limit
    PLAN{text}                write that plan to the plan file, then call ExitPlanMode
    WAIT{2.5}                 pause for that many seconds before replying
    FAIL{429}                 answer with that HTTP error, retries included
    RECALL{}                  answer with the earlier prompts (checks resume)
    IMAGES{}                  answer "IMAGES <n>", n being the prompt's images

A tool call ends a reply, and the script goes on when its result arrives. A
script that ends with a tool call is answered "DONE <tool result>", and a prompt
with no directive "OK". Progress is the number of assistant messages after the
prompt, so one server can serve many conversations, subagents included.

Run ``python anthropic_mock.py --port 8080``, or ``async with serve() as url``, and
point ANTHROPIC_BASE_URL at it. Any API key is accepted.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from imbridge.testing.script import read_directives

Json = dict[str, Any]
Observer = Callable[[Json], None]
Refusal = Callable[[str, Json], tuple[int, str] | None]  # from a key and a body, an HTTP error

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20
CHUNK_CHARS = 8

_DIRECTIVES = "RUN|TOOL|PAR|PLAN|SAY|CUT|WAIT|FAIL|RECALL|IMAGES"
# Text that Claude Code adds to user messages; it is not part of the prompt.
_ADDED_BY_CLI = re.compile(
    r"<system-reminder>.*?</system-reminder>|\[Image: [^\]]*\]|\ATool loaded\.\s*\Z"
    r"|\AOutput token limit hit\..*",
    re.DOTALL,
)
_PLAN_FILE = re.compile(r"/[^\s\"\\]*/plans/[\w-]+\.md")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Reply:
    """One model response."""

    blocks: list[Json] = field(default_factory=list)
    delay: float = 0.0
    status: int = 200
    cut: bool = False

    @property
    def stop_reason(self) -> str:
        calls = any(block["type"] == "tool_use" for block in self.blocks)
        return "tool_use" if calls else "max_tokens" if self.cut else "end_turn"


def directives(script: str) -> Iterator[tuple[str, str]]:
    return read_directives(script, _DIRECTIVES)


def _blocks(content: str | list[Json], kind: str) -> list[Json]:
    if isinstance(content, str):
        content = [_text(content)]
    return [block for block in content if block.get("type") == kind]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _plain_texts(content: str | list[Json]) -> list[str]:
    texts = (_ADDED_BY_CLI.sub("", b["text"]).strip() for b in _blocks(content, "text"))
    return [text for text in texts if text]


def _tool_call(name: str, argument: str) -> Json:
    if name == "RUN":
        tool, arguments = "Bash", {"command": argument}
    elif name == "TOOL":
        tool, _, raw = argument.strip().partition(" ")
        arguments = json.loads(raw or "{}")
    else:
        raise ValueError(f"{name} is not a tool call")
    call_id = f"toolu_{uuid.uuid4().hex[:24]}"
    return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}


def _spelled_out(script: str, messages: list[Json]) -> Iterator[tuple[str, str]]:
    for name, argument in directives(script):
        if name != "PLAN":
            yield name, argument
            continue
        if not (files := _PLAN_FILE.findall(json.dumps(messages))):
            raise ValueError("PLAN needs plan mode, which names the plan file")
        yield "TOOL", f"Write {json.dumps({'file_path': files[-1], 'content': argument})}"
        yield "TOOL", "ExitPlanMode"


def next_reply(messages: list[Json]) -> Reply:
    """Work out the reply to a conversation from the conversation alone."""
    prompts = [
        (index, text)
        for index, message in enumerate(messages)
        if message["role"] == "user"
        for text in _plain_texts(message["content"])
    ]
    if not prompts:
        return Reply([_text("OK")])
    start, script = prompts[-1]

    replies = [Reply()]
    for name, argument in _spelled_out(script, messages):
        reply = replies[-1]
        if name == "SAY":
            reply.blocks.append(_text(argument))
        elif name == "CUT":
            reply.blocks.append(_text(argument))
            reply.cut = True
            replies.append(Reply())
        elif name == "RECALL":
            earlier = " | ".join(text for _, text in prompts[:-1])
            reply.blocks.append(_text(f"RECALL {earlier}"))
        elif name == "IMAGES":
            count = len(_blocks(messages[start]["content"], "image"))
            reply.blocks.append(_text(f"IMAGES {count}"))
        elif name == "WAIT":
            reply.delay += float(argument)
        elif name == "FAIL":
            reply.status = int(argument)
        else:
            calls = directives(argument) if name == "PAR" else [(name, argument)]
            reply.blocks.extend(_tool_call(*call) for call in calls)
            replies.append(Reply())

    later = messages[start + 1 :]
    step = sum(message["role"] == "assistant" for message in later)
    reply = replies[step] if step < len(replies) else Reply([_text("OK")])
    if not reply.blocks:
        answers = [message for message in later if message["role"] == "user"]
        results = _blocks(answers[-1]["content"], "tool_result") if answers else []
        output = "\n".join(t for r in results for t in _plain_texts(r.get("content", "")))
        reply.blocks.append(_text(f"DONE {output}" if results else "OK"))
    return reply


def _events(message: Json) -> Iterator[Json]:
    """Split a finished message into its server-sent events."""
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    opening = {**message, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            text, empty = block["text"], _text("")
            deltas = [
                {"type": "text_delta", "text": text[at : at + CHUNK_CHARS]}
                for at in range(0, len(text), CHUNK_CHARS)
            ]
        else:
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def _error(status: int, text: str) -> web.Response:
    error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": text}
    return web.json_response({"type": "error", "error": error}, status=status)


def make_app(on_request: Observer | None = None, refusal: Refusal | None = None) -> web.Application:
    """Build the app. ``on_request`` sees each Messages request body on arrival."""

    async def create_message(request: web.Request) -> web.StreamResponse:
        try:
            body = await request.json()
            if on_request:
                on_request(body)
            if refusal and (error := refusal(request.headers.get("X-Api-Key", ""), body)):
                return _error(*error)
            reply = next_reply(body["messages"])
        except (KeyError, ValueError) as mistake:
            return _error(400, f"bad request or script: {mistake}")
        await asyncio.sleep(reply.delay)
        if reply.status != 200:
            return _error(reply.status, f"scripted failure {reply.status}")
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model", "mock"),
            "content": reply.blocks,
            "stop_reason": reply.stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
        if not body.get("stream"):
            return web.json_response(message)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):  # an interrupted client hangs up
            await response.prepare(request)
            for event in _events(message):
                await response.write(
                    f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
                )
        return response

    async def count_tokens(_request: web.Request) -> web.Response:
        return web.json_response({"input_tokens": INPUT_TOKENS})

    app = web.Application(client_max_size=64 * 2**20)
    app.router.add_post("/v1/messages", create_message)
    app.router.add_post("/v1/messages/count_tokens", count_tokens)
    return app


@asynccontextmanager
async def serve(
    port: int = 0, on_request: Observer | None = None, refusal: Refusal | None = None
) -> AsyncIterator[str]:
    """Serve on loopback (a free port by default) and yield the base URL."""
    runner = web.AppRunner(make_app(on_request, refusal), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Scripted Anthropic Messages mock")
    parser.add_argument("--port", type=int, default=8080)
    web.run_app(make_app(), host="127.0.0.1", port=parser.parse_args().port, access_log=None)
