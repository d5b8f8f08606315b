"""The Slack adapter against `emulate`, a stand-in that others wrote, with the manifest's scopes.

It has no Socket Mode, clicks, status or streams, so those run only against our own.
"""

import asyncio
import json
import socket
import time
from contextlib import AsyncExitStack

import aiohttp
import pytest

from adapters.chats.slack import plugin, socket_mode
from approvals_cards import Button, Card
from imbridge.ports.chat import Attachment, File, MessageRef, Place, Refused
from imbridge.text.markdown import parse
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN, MANIFEST
from tests.tools import TOOLS, missing

SAMS_TOKEN = "xoxp-sam"
SEED = {
    "strict_scopes": True,
    "users": [{"name": "sam", "real_name": "Sam"}, {"name": "imbridge"}],
    "channels": [{"name": "team"}],
    "tokens": [
        {"token": SAMS_TOKEN, "user": "sam"},
        {
            "token": BOT_TOKEN,
            "user": "imbridge",
            "type": "bot",
            "scopes": MANIFEST["oauth_config"]["scopes"]["bot"],
        },
    ],
}
SERVE = """
import { createEmulator } from "emulate";
await createEmulator(JSON.parse(process.argv[1]));
console.log("ready");
process.stdin.on("end", () => process.exit()).resume();
"""


class Sam:
    """A person in the channel."""

    def __init__(self, session):
        self._session = session

    async def __call__(self, method, **fields):
        async with self._session.post(f"/api/{method}", json=fields) as response:
            answer = await response.json()
        assert answer["ok"], answer
        return answer

    async def asks(self, text):
        channels = (await self("conversations.list"))["channels"]
        room = next(channel["id"] for channel in channels if channel["name"] == "team")
        ts = (await self("chat.postMessage", channel=room, text=text))["ts"]
        return MessageRef(Place(room, ts), ts)

    async def reads(self, place):
        if not place.thread:
            return (await self("conversations.history", channel=place.room))["messages"]
        return (await self("conversations.replies", channel=place.room, ts=place.thread))[
            "messages"
        ]


@pytest.fixture
async def url(tmp_path):
    folder = TOOLS / "emulate"
    if not (folder / ".done").exists():
        missing("emulate is not installed: install micromamba, then run `make test`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = {"service": "slack", "port": port, "baseUrl": url, "seed": {"slack": SEED}}
    server = await asyncio.create_subprocess_exec(
        *(folder / "node/bin/node", "--input-type=module", "-e", SERVE, json.dumps(options)),
        cwd=folder,
        env={"HOME": str(tmp_path)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        assert await server.stdout.readline() == b"ready\n"
        yield url
    finally:
        await server.communicate(b"")


@pytest.fixture
async def sam(url):
    headers = {"Authorization": f"Bearer {SAMS_TOKEN}"}
    async with aiohttp.ClientSession(url, headers=headers) as session:
        yield Sam(session)


@pytest.fixture
async def chat(url, monkeypatch):
    async def no_socket(api):
        return ""

    monkeypatch.setattr(socket_mode, "new_address", no_socket)
    async with AsyncExitStack() as stack:
        chat = plugin.create(plugin.settings(api_url=url, bot_token=BOT_TOKEN, app_token=APP_TOKEN))
        stack.push_async_callback(chat.close)
        assert await chat.open() == "@imbridge"
        yield chat


async def test_a_whole_conversation(chat, sam):
    question = await sam.asks("Why is the cart empty?")
    place = question.place
    await chat.mark_seen(question)
    card = Card("May I?", "rm old.csv", buttons=(Button("Approve", "token", "approve"),))
    posted = await chat.post(place, chat.render(card)[0], key="card")
    assert (await sam.reads(place))[1]["blocks"][1]["elements"][0]["value"] == "token"
    await chat.revise(posted, chat.render(Card("May I?", status="Approved."))[0])
    await chat.post(place, chat.render(parse("It is **fixed**, <!channel>."))[0], key="answer")
    await chat.upload(place, File("cart.png", b"\x89PNG\r\n\x1a\n..."), key="file")

    root, closed, answer, upload = await sam.reads(place)
    assert [reaction["name"] for reaction in root["reactions"]] == ["eyes"]
    assert "Approved." in closed["text"]
    assert "actions" not in [block["type"] for block in closed["blocks"]]
    assert answer["text"] == "It is fixed, &lt;!channel&gt;."
    [file] = upload["files"]
    assert file["mimetype"] == "image/png"
    attachment = Attachment(file["name"], file["url_private_download"], file["mimetype"])
    assert await chat.download(attachment, 100) == b"\x89PNG\r\n\x1a\n..."
    first, *others = await chat.history(place, 10, None)
    assert (first.text, first.from_bridge) == ("Why is the cart empty?", False)
    assert [quote.from_bridge for quote in others] == [True] * 3

    with pytest.raises(Refused, match="message_not_found"):
        await chat.revise(MessageRef(place, "1.000001"), chat.render(card)[0])


async def test_a_post_is_found_by_its_key_in_a_thread_and_in_a_direct_message(chat, sam):
    direct = await chat.direct_place((await sam("auth.test"))["user_id"])
    for place in ((await sam.asks("Hello")).place, direct):
        since = time.time()
        posted = await chat.post(place, chat.render(parse("Hello, Sam"))[0], key="first")
        assert (await sam.reads(place))[-1]["text"] == "Hello, Sam"
        assert await chat.find_post(place, key="first", since=since) == posted
        assert await chat.find_post(place, key="second", since=since) is None
