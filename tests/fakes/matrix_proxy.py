"""Stands between the bot and Synapse: spoils requests on demand, and shows what Synapse took."""

import asyncio
import html
import json
import re
from contextlib import suppress

import aiohttp
from aiohttp import web
from yarl import URL

from tests.fakes.chat import Posted
from tests.fakes.matrix_server import synapse
from tests.fakes.served import ServedChat, bad_gateway

_IN_ROOM = re.compile(r"/_matrix/client/v3/rooms/([^/]+)/(send|redact|receipt)/([^/]+)/(.+)")
_THROTTLED = {"errcode": "M_LIMIT_EXCEEDED", "error": "Too Many Requests", "retry_after_ms": 1000}
_FORBIDDEN = {"errcode": "M_FORBIDDEN", "error": "User not in room"}


class SynapseProxy(ServedChat):
    """With `rate_limits`, the bot has Synapse's default: ten events, then one in five seconds."""

    bot: str

    def __init__(self):
        super().__init__()
        self.contents = {}  # of the bot's messages by id, as last edited
        self.reactions = {}  # the bot's, by their own id: (the message's id, the key)
        self.most_reactions = float("inf")  # further ones are answered with 429
        self.direct_rooms = {}  # by person
        self.joined = set()  # the rooms whose invitations the bot has taken
        self.throttled = 0  # how often Synapse itself answered 429
        self.polling = {}  # each open poll's connection, and the task that answers it
        self._limited = True
        self._taken = set()
        self._files = {}
        self._repeats = []
        self._was_cut = False

    def routes(self):
        return [
            web.get("/_matrix/client/v3/sync", self._sync),
            web.route("*", "/{_:.*}", self._act),
        ]

    async def __aenter__(self):
        self.server = await asyncio.to_thread(synapse)
        # A kept connection would be dead after a restart.
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        return await super().__aenter__()

    async def __aexit__(self, *error):
        await super().__aexit__(*error)
        await self.http.close()

    async def restart_server(self):
        """End Synapse as a crash would, and start it on the same data. Meanwhile all is 502."""

        def restart():
            self.server.stop()
            self.server.start()

        await asyncio.to_thread(restart)

    async def cut(self):
        await self.until(lambda: self.polling)
        self._was_cut = True
        for transport in list(self.polling):
            transport.abort()

    def repeat(self, room, event):
        self._repeats.append({room: {"timeline": {"events": [event]}}})
        for answer in self.polling.values():
            answer.cancel()

    async def _sync(self, request):
        since = request.query.get("since")
        if since and (request.query["timeout"] == "0" or self._was_cut):
            self.connections += 1
            self._was_cut = False
        if not (since and self._repeats):
            transport = request.transport
            answer = self.polling[transport] = asyncio.create_task(self._forward(request))
            self.changed()
            try:
                await asyncio.wait([answer])
            finally:
                answer.cancel()
                del self.polling[transport]
            if not answer.cancelled():
                return answer.result()
        rooms = self._repeats.pop(0) if self._repeats else {}
        return web.json_response({"next_batch": since, "rooms": {"join": rooms}})

    async def _act(self, request):
        sending = re.search("/rooms/([^/]+)/send/m.room.message/", request.path)
        fault = sending and self.next_fault(sending[1])
        if "/send/m.reaction/" in request.path and len(self.reactions) >= self.most_reactions:
            fault = "throttle"
        match fault:
            case "throttle":
                return web.json_response(_THROTTLED, status=429)
            case "error":
                return bad_gateway(request)
            case "refuse":
                return web.json_response(_FORBIDDEN, status=403)
        await request.read()
        # Synapse finishes a request even if the bot has died, so people would see its effect.
        response = await asyncio.shield(self._forward_and_watch(request))
        if fault == "drop":
            request.transport.abort()
        return response

    async def _forward_and_watch(self, request):
        with suppress(aiohttp.ClientError):
            await self._apply_rate_limits()
        response = await self._forward(request)
        if "access_token" in request.query:
            self.violate("a token in the address")
        if response.status == 429:
            self.throttled += 1
        elif response.status in (400, 413) and request.method != "GET":
            self.violate(f"{request.path}: {response.text}")
        elif response.status == 200 and request.method != "GET":
            self._watch(request.path, await request.read(), json.loads(response.body))
        self.changed()
        return response

    async def _apply_rate_limits(self):
        if (wanted := self.rate_limits) != self._limited:
            await self.http.request(
                "DELETE" if wanted else "POST",
                f"{self.server.url}/_synapse/admin/v1/users/{self.bot}/override_ratelimit",
                json={},
                headers={"Authorization": f"Bearer {self.server.admin_token}"},
                raise_for_status=True,
            )
            self._limited = wanted

    async def _forward(self, request):
        def passed(headers):
            names = ("Authorization", "Content-Type", "Retry-After")
            return {name: headers[name] for name in names if name in headers}

        try:
            async with self.http.request(
                request.method,
                URL(self.server.url + request.raw_path, encoded=True),
                data=await request.read(),
                headers=passed(request.headers),
            ) as answer:
                body = await answer.read()
        except aiohttp.ClientError:
            return bad_gateway(request)
        return web.Response(status=answer.status, body=body, headers=passed(answer.headers))

    def _watch(self, path, body, answer):
        if path.endswith("/media/v3/upload"):
            self._files[answer["content_uri"]] = body
        elif "/v3/join/" in path:
            self.joined.add(answer["room_id"])
        elif path.endswith("/createRoom"):
            self.direct_rooms[json.loads(body)["invite"][0]] = answer["room_id"]
        elif found := _IN_ROOM.fullmatch(path):
            room, action, subject, last = found.groups()
            if action == "receipt":
                self.seen.append(last)
            elif action == "redact":
                self._show_buttons(room, self.reactions.pop(subject, [None])[0])
            elif answer["event_id"] not in self._taken:  # else a repeated transaction
                self._taken.add(answer["event_id"])
                self._show(room, answer["event_id"], json.loads(body))

    def _show(self, room, event_id, content):
        relation = content.get("m.relates_to", {})
        kind, target = relation.get("rel_type"), relation.get("event_id")
        if kind == "m.annotation":
            self.reactions[event_id] = target, relation["key"]
            self._show_buttons(room, target)
        elif kind == "m.replace":
            if message := self.find(room, target):
                self._fill(message, content["m.new_content"])
                message.pings += _pings(content)
                message.edits += 1
                self._show_buttons(room, target)
        else:
            message = Posted(event_id, room, "", target, file=self._files.get(content.get("url")))
            message.is_picture = content.get("msgtype") == "m.image"
            if not relation.get("is_falling_back"):
                message.reply_to = relation.get("m.in_reply_to", {}).get("event_id")
            self._fill(message, content)
            self.keep(message)
            message.first_buttons = _legend(self.contents[event_id])

    def _fill(self, message, content):
        self.contents[message.id] = content
        markup = content.get("formatted_body", "")
        lines = re.sub(r"<br>|</(p|pre|h\d)>", "\n", markup)
        message.text = html.unescape(re.sub("<[^>]*>", "", lines)).strip("\n") or content["body"]
        addresses = re.findall(r'<[^>]* (?:href|src)="([^"]*)"', markup)
        message.links = [html.unescape(address) for address in addresses]
        pills = (link.partition("matrix.to/#/")[2] for link in message.links)
        named = [pill for pill in pills if pill and "?via=" not in pill]  # the others name events
        message.pings = list(dict.fromkeys(_pings(content) + named))
        message.unfurls = "<img" in markup

    def _show_buttons(self, room, event_id):
        """A card has its buttons from when all are placed until the last is taken away."""
        if card := self.find(room, event_id):
            placed = {key for target, key in self.reactions.values() if target == event_id}
            legend = _legend(self.contents[event_id])
            if placed == set(legend.values()):
                card.buttons = legend


def _legend(content):
    """Label -> reaction, as the card explains them."""
    labels = dict(line.partition(" ")[::2] for line in content["body"].split("\n"))
    return {labels[key]: key for key in content.get("imbridge.buttons", ())}


def _pings(content):
    listed = content.get("m.mentions", {"any name in the body": True})
    return [*listed.get("user_ids", listed), *re.findall(r"(?i)@room\b", content["body"])]
