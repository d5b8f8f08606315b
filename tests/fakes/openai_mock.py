"""A stateless, scripted model server for testing real coding-agent CLIs.

It speaks OpenAI Responses, OpenAI Chat Completions and Gemini generateContent.
The latest user prompt is the script; directives run left to right:

    RUN{touch x}          call the agent's shell tool
    WRITE{path text}      call the agent's file-writing tool
    CALL{name arguments}  call any tool (``namespace.name`` is allowed); arguments
                          are a JSON object, or raw text for a free-form tool.
                          ``$SESSION`` is the last Codex shell session id seen.
    PAR{directives}       make all of these calls in one reply
    FAIL{status}          answer with this HTTP error
    SLEEP{seconds}        wait before the next reply
    SAY{text}             answer with this text
    TELL{text}            say this in the same reply as the next call
    CUT{text}             answer with this text, which ends at the output limit

Each request gets one directive's calls. After the last one the answer is the SAY text,
or else ``DONE <last tool result>``. A prompt without directives gets ``OK``.
Braces inside a directive must balance. Progress is the number of tool results
that follow the prompt, so one server can serve any number of conversations.
"""

from __future__ import annotations

import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

Json = dict[str, Any]

DIRECTIVE = re.compile(r"\b(RUN|WRITE|CALL|PAR|FAIL|SLEEP|SAY|TELL|CUT)\{")
SHELL_TOOLS = ("exec_command", "shell_command", "run_shell_command", "bash")
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
# Agents add user-role messages of their own; these do not count as prompts.
INJECTED = re.compile(r"\s*<[a-z][\w-]*[ >].*</[\w-]+>\s*", re.DOTALL)


@dataclass
class Conversation:
    """The part of a request that decides the reply, whatever the wire format."""

    prompt: str = ""
    results: list[str] = field(default_factory=list)
    tools: dict[str, Json] = field(default_factory=dict)  # name -> parameter schema
    told: str = ""  # what the reply says before its calls
    cut: bool = False  # the reply ends at the output limit

    def add_user_text(self, text: str) -> None:
        if text.startswith("Output token limit hit."):  # the agent asks for the rest
            self.results.append(text)
        elif text.strip() and (DIRECTIVE.search(text) or not INJECTED.fullmatch(text)):
            self.prompt, self.results = text, []


@dataclass
class ToolCall:
    name: str
    arguments: Json | str  # a string is the input of a free-form tool
    id: str = field(default_factory=lambda: new_id("call"))


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("text"))
    return content or ""


def pieces(text: str) -> list[str]:
    """Split text into words so that clients see several deltas."""
    return re.findall(r"\S+\s*|\s+", text)


def directives(prompt: str) -> Iterator[tuple[str, str]]:
    position = 0
    while match := DIRECTIVE.search(prompt, position):
        depth, position = 1, match.end()
        while depth and position < len(prompt):
            depth += {"{": 1, "}": -1}.get(prompt[position], 0)
            position += 1
        if depth == 0:
            yield match[1], prompt[match.end() : position - 1]


def shell_call(command: str, tools: dict[str, Json]) -> ToolCall:
    name = next((name for name in SHELL_TOOLS if name in tools), None)
    if name is None and "exec" in tools:  # Codex code mode: tools are called from JavaScript
        return ToolCall("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")
    if name is None:
        raise web.HTTPBadRequest(text="The agent offered no shell tool.")
    arguments: Json = {"cmd" if name == "exec_command" else "command": command}
    fillers = {"description": "scripted command", "is_background": False}
    required = tools[name].get("required", [])
    arguments.update({key: value for key, value in fillers.items() if key in required})
    return ToolCall(name, arguments)


def write_call(body: str, tools: dict[str, Json]) -> ToolCall:
    path, _, text = body.partition(" ")
    if "write_file" in tools:
        return ToolCall("write_file", {"file_path": path, "content": text})
    if "write" in tools:
        return ToolCall("write", {"filePath": path, "content": text})
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
    if "apply_patch" in tools:
        return ToolCall("apply_patch", patch)
    return shell_call(f"apply_patch <<'PATCH'\n{patch}\nPATCH", tools)


def named_call(body: str, results: list[str]) -> ToolCall:
    name, _, raw = body.partition(" ")
    if sessions := re.findall(r"session ID (\d+)", "\n".join(results)):
        raw = raw.replace("$SESSION", sessions[-1])
    return ToolCall(name, json.loads(raw) if raw.startswith("{") else raw)


def tool_call(verb: str, body: str, chat: Conversation) -> ToolCall:
    if verb == "RUN":
        return shell_call(body, chat.tools)
    if verb == "WRITE":
        return write_call(body, chat.tools)
    return named_call(body, chat.results)


def failure(status: int) -> web.HTTPException:
    error = {"error": {"code": status, "message": f"scripted failure {status}"}}
    kinds = {400: web.HTTPBadRequest, 401: web.HTTPUnauthorized, 500: web.HTTPInternalServerError}
    return kinds[status](text=json.dumps(error), content_type="application/json")


async def next_reply(chat: Conversation) -> list[ToolCall] | str:
    """Skip the calls that already have a result and play the next directive."""
    answered = len(chat.results)
    for verb, body in directives(chat.prompt):
        calls = list(directives(body)) if verb == "PAR" else [(verb, body)]
        if answered > 0:
            answered -= 0 if verb in ("SAY", "SLEEP", "FAIL", "TELL") else len(calls)
        elif verb in ("SAY", "CUT"):
            chat.cut = verb == "CUT"
            return body
        elif verb == "TELL":
            chat.told = body
        elif verb == "SLEEP":
            await asyncio.sleep(float(body))
        elif verb == "FAIL":
            raise failure(int(body))
        elif chat.tools:
            return [tool_call(*call, chat) for call in calls]
        else:  # a side request, such as for a title
            break
    return f"DONE {chat.results[-1]}" if chat.results else "OK"


def event_stream(events: Iterable[Json], *, named: bool = False, end: str = "") -> web.Response:
    frames = [
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return web.Response(text="".join(frames) + end, content_type="text/event-stream")


def message_item(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"id": new_id("item"), "type": "message", "role": "assistant", "content": content}


def call_item(call: ToolCall) -> Json:
    namespace, _, name = call.name.rpartition(".")
    item: Json = {"id": new_id("item"), "status": "completed", "name": name, "call_id": call.id}
    if namespace:
        item["namespace"] = namespace
    if isinstance(call.arguments, str):
        return {**item, "type": "custom_tool_call", "input": call.arguments}
    return {**item, "type": "function_call", "arguments": json.dumps(call.arguments)}


def item_events(index: int, item: Json) -> Iterator[Json]:
    is_message = item["type"] == "message"
    opening = {**item, "content": []} if is_message else item
    yield {"type": "response.output_item.added", "output_index": index, "item": opening}
    where = {"item_id": item["id"], "output_index": index, "content_index": 0}
    for piece in pieces(item["content"][0]["text"]) if is_message else ():
        yield {"type": "response.output_text.delta", "delta": piece, **where}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


async def responses(request: web.Request) -> web.Response:
    body = await request.json()
    chat = Conversation()
    tools = list(body.get("tools") or [])
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        tools += item.get("tools") or []  # tools may also be declared in the input
        if item.get("role") == "user":
            chat.add_user_text(text_of(item["content"]))
        elif item.get("type", "").endswith("call_output"):
            chat.results.append(text_of(item["output"]))
    for group in tools:
        for tool in group.get("tools", [group]):
            chat.tools[tool.get("name", tool["type"])] = tool.get("parameters") or {}

    reply = await next_reply(chat)
    outputs = [message_item(reply)] if isinstance(reply, str) else list(map(call_item, reply))
    outputs = [message_item(chat.told), *outputs] if chat.told else outputs

    head = {"id": new_id("resp"), "object": "response", "created_at": 0, "model": body["model"]}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    final = {**head, "status": "completed", "output": outputs, "usage": usage}
    if chat.cut:
        final |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not body.get("stream"):
        return web.json_response(final)
    events = [
        {"type": "response.created", "response": head},
        *(event for index, item in enumerate(outputs) for event in item_events(index, item)),
        {"type": f"response.{final['status']}", "response": final},
    ]
    return event_stream(events, named=True)


async def chat_completions(request: web.Request) -> web.Response:
    body = await request.json()
    chat = Conversation()
    for tool in body.get("tools") or []:
        chat.tools[tool["function"]["name"]] = tool["function"].get("parameters") or {}
    for message in body["messages"]:
        if message["role"] == "user":
            chat.add_user_text(text_of(message["content"]))
        elif message["role"] == "tool":
            chat.results.append(text_of(message["content"]))

    reply = await next_reply(chat)
    if isinstance(reply, list):
        calls = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(reply)
        ]
        answer: Json = {"role": "assistant", "content": chat.told or None, "tool_calls": calls}
        deltas, finish = [answer], "tool_calls"
    else:
        answer = {"role": "assistant", "content": reply}
        deltas = [{**answer, "content": piece} for piece in pieces(reply)]
        finish = "length" if chat.cut else "stop"

    head = {"id": new_id("chatcmpl"), "created": 0, "model": body["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    if not body.get("stream"):
        choices = [{"index": 0, "message": answer, "finish_reason": finish}]
        return web.json_response(
            {**head, "object": "chat.completion", "choices": choices, "usage": usage}
        )
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas
    ]
    chunks.append(
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
    )
    return event_stream(chunks, end="data: [DONE]\n\n")


async def gemini(request: web.Request) -> web.Response:
    action = request.match_info["action"]
    if action == "countTokens":
        return web.json_response({"totalTokens": INPUT_TOKENS})
    body = await request.json()
    chat = Conversation()
    for group in body.get("tools") or []:
        for tool in group.get("functionDeclarations", []):
            chat.tools[tool["name"]] = tool.get("parametersJsonSchema") or {}
    for message in body["contents"]:
        for part in message["parts"] if message.get("role") == "user" else []:
            if "functionResponse" in part:
                result = part["functionResponse"]["response"]
                chat.results.append(str(result.get("output", result.get("error", result))))
            else:
                chat.add_user_text(part.get("text", ""))

    reply = await next_reply(chat)
    if isinstance(reply, list):
        parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply]
    else:
        parts = [{"text": reply}]
    parts = [{"text": chat.told}, *parts] if chat.told else parts
    finish = "MAX_TOKENS" if chat.cut else "STOP"
    result = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    return (
        event_stream([result]) if action == "streamGenerateContent" else web.json_response(result)
    )


@asynccontextmanager
async def serve(
    on_request: Callable[[Json], None] = lambda _: None,
    refusal: Callable[[str, Json], tuple[int, str] | None] = lambda key, body: None,
) -> AsyncIterator[str]:
    """Serve on a free loopback port, and yield the base URL without `/v1`.

    `refusal` sees each request's key and body, and may give an HTTP error to answer with.
    """

    @web.middleware
    async def record(request: web.Request, handler: Any) -> web.StreamResponse:
        body = await request.json() if request.can_read_body else None
        key = request.headers.get("Authorization") or request.headers.get("X-Goog-Api-Key", "")
        on_request({"path": request.path, "key": key.removeprefix("Bearer "), "body": body})
        if error := refusal(key.removeprefix("Bearer "), body):
            status, message = error
            return web.json_response({"error": {"code": status, "message": message}}, status=status)
        return await handler(request)

    app = web.Application(middlewares=[record], client_max_size=64 * 2**20)
    app.router.add_post("/v1/responses", responses)
    app.router.add_post("/v1/chat/completions", chat_completions)
    app.router.add_post("/v1beta/models/{model}:{action}", gemini)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
