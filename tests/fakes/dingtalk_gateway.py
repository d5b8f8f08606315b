"""DingTalk's credentials and Stream socket."""

import contextlib
import json
import secrets
import time

from aiohttp import WSMsgType, web

from tests.fakes.served import ServedChat

MESSAGES = "/v1.0/im/bot/messages/get"
CLICKS = "/v1.0/card/instances/callback"
CORP = "dingcorp0001"
DROP = web.RequestKey("drop", bool)


class Answer(Exception):
    """Ends a request early with this JSON."""

    def __init__(self, status=200, **body):
        self.status, self.body = status, body


class Gateway(ServedChat):
    client_id = "dingfakeclient01"
    client_secret = "fake-dingtalk-client-secret-0123456789"

    def __init__(self):
        super().__init__()
        # People report that unacknowledged events come again. DingTalk says that they do not.
        self.repeats_events = True
        self.answers_pings = True
        self.system_errors = 0  # how many of the next tries to connect meet one
        self.token_seconds = 7200
        self.tokens = set()  # clear it to make them expire early
        self.issued = []  # every token, ticket, signature and webhook session
        self.acks = {}  # frame id -> data
        self.unacknowledged = {}  # frame id -> frame
        self.outage = None  # a function that makes the response to every request
        self._tickets = {}
        self._sockets = []  # (socket, transport, topics)
        self._latest = None

    def endpoints(self):
        return [
            ("POST", "/v1.0/oauth2/accessToken", self._access_token),
            ("POST", "/v1.0/oauth2/{corp}/token", self._organization_token),
            ("POST", "/v1.0/gateway/connections/open", self._open),
            ("GET", "/connect", self._connect),
        ]

    def routes(self):
        return [web.route(verb, path, self._served(go)) for verb, path, go in self.endpoints()]

    def _served(self, handler):
        async def serve(request):
            await self.called(request.path)
            try:
                answer = self.outage() if self.outage else await handler(request)
            except Answer as early:
                return web.json_response(early.body, status=early.status)
            finally:
                self.changed()
            if request.get(DROP):
                request.transport.abort()
            return web.json_response(answer) if isinstance(answer, dict) else answer

        return serve

    async def __aexit__(self, *error):
        await self.cut()
        await super().__aexit__(*error)

    def _secret(self, kind):
        self.issued.append(f"{kind}-{secrets.token_hex(12)}")
        return self.issued[-1]

    async def _access_token(self, request):
        body = await request.json()
        if (body["appKey"], body["appSecret"]) != (self.client_id, self.client_secret):
            message = "无效的clientId或者clientSecret"
            raise Answer(400, code="invalidClientIdOrSecret", message=message)
        self.tokens.add(token := self._secret("token"))
        return {"accessToken": token, "expireIn": self.token_seconds}

    async def _organization_token(self, request):
        body = await request.json()
        if (request.match_info["corp"], body["client_secret"]) != (CORP, self.client_secret):
            raise Answer(400, code="unauthorized.client", message="应用未被授权")
        return {"access_token": self._secret("token"), "expires_in": self.token_seconds}

    async def redeliver(self):
        await self._deliver(self._latest)

    async def cut(self):
        for _, transport, _ in self._sockets:
            transport.abort()
        self._sockets.clear()

    async def push(self, topic, data, kind="CALLBACK"):
        """Send a frame, and return its id."""
        id = f"frame-{secrets.token_hex(8)}"
        headers = {"topic": topic, "messageId": id, "time": str(int(time.time() * 1000))}
        frame = {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
        if kind == "CALLBACK":
            self._latest = frame
        await self._deliver(frame)
        return id

    async def send_text(self, text):
        await self._sockets[-1][0].send_str(text)

    async def _deliver(self, frame):
        is_system = frame["type"] == "SYSTEM"
        if self.repeats_events and not is_system:
            self.unacknowledged[frame["headers"]["messageId"]] = frame
        for socket, _, topics in reversed(self._sockets):
            if is_system or frame["headers"]["topic"] in topics:
                with contextlib.suppress(ConnectionError):
                    await socket.send_json(frame)
                return

    async def _open(self, request):
        body = await request.json()
        if (body["clientId"], body["clientSecret"]) != (self.client_id, self.client_secret):
            raise Answer(401, code="authFailed", message="鉴权失败")
        if self.system_errors:
            self.system_errors -= 1
            raise Answer(400, code="systemError", message="系统错误")
        ticket = self._secret("ticket")
        self._tickets[ticket] = {entry["topic"] for entry in body["subscriptions"]}
        return {"endpoint": f"{self.url.replace('http', 'ws')}/connect", "ticket": ticket}

    async def _connect(self, request):
        topics = self._tickets.pop(request.query.get("ticket"), None)
        if topics is None:
            raise Answer(401, code="invalidTicket")
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        self._sockets.append(entry := (socket, request.transport, topics))
        if MESSAGES in topics:
            self.connections += 1
            self.changed()
            for frame in list(self.unacknowledged.values()):
                await self._deliver(frame)
        try:
            async for message in socket:
                if message.type is WSMsgType.PING and self.answers_pings:
                    await socket.pong(message.data)
                elif message.type is WSMsgType.TEXT and (ack := message.json())["code"] == 200:
                    self.acks[ack["headers"]["messageId"]] = json.loads(ack["data"])
                    self.unacknowledged.pop(ack["headers"]["messageId"], None)
                    self.changed()
        finally:
            if entry in self._sockets:
                self._sockets.remove(entry)
        return socket
