"""The floor: one room and one Claude Code, with no storage, policy, sandbox or rendering."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE

import aiohttp

CLAUDE = (
    *("claude", "--print", "--verbose", "--input-format=stream-json"),
    *("--output-format=stream-json", "--permission-prompt-tool=stdio", "--permission-mode=manual"),
)


class Relay:
    def __init__(self, http: aiohttp.ClientSession, claude: asyncio.subprocess.Process) -> None:
        self._http = http
        self._claude = claude
        self._room = None

    async def carry_to_agent(self) -> None:
        self._tell(type="control_request", request_id="1", request={"subtype": "initialize"})
        poll = {"offset": 0, "timeout": 25, "allowed_updates": ["message", "callback_query"]}
        while True:
            for update in await self._call("getUpdates", **poll):
                poll["offset"] = update["update_id"] + 1
                match update:
                    case {"message": {"text": text, "chat": {"id": room}}}:
                        self._room = room
                        self._tell(type="user", message={"role": "user", "content": text})
                    case {"callback_query": {"data": request}}:
                        allowed = {"request_id": request, "response": {"behavior": "allow"}}
                        self._tell(
                            type="control_response", response={"subtype": "success", **allowed}
                        )

    async def carry_to_chat(self) -> None:
        async for line in self._claude.stdout:
            match json.loads(line):
                case {"type": "result", "result": answer}:
                    await self._call("sendMessage", chat_id=self._room, text=answer)
                case {"type": "control_request", "request_id": request, "request": {"input": call}}:
                    keys = {"inline_keyboard": [[{"text": "Approve", "callback_data": request}]]}
                    await self._call(
                        "sendMessage", chat_id=self._room, text=call["command"], reply_markup=keys
                    )

    def _tell(self, **record: object) -> None:
        self._claude.stdin.write(json.dumps(record).encode() + b"\n")

    async def _call(self, method: str, **fields: object) -> list[dict]:
        async with self._http.post(f"{sys.argv[1]}/{method}", json=fields) as response:
            return (await response.json())["result"]


async def main() -> None:
    claude = await asyncio.create_subprocess_exec(*CLAUDE, stdin=PIPE, stdout=PIPE, limit=2**24)
    async with aiohttp.ClientSession() as http:
        relay = Relay(http, claude)
        await asyncio.gather(relay.carry_to_agent(), relay.carry_to_chat())


asyncio.run(main())
