"""DingTalk's Stream socket, robot, card and media APIs, as far as they are publicly described."""

import asyncio
import contextlib
import html
import itertools
import json
import re
import secrets
import time
from collections import defaultdict, deque

from aiohttp import WSMsgType, web
from markdown_it import MarkdownIt

from tests.fakes.chat import FakeChat, Posted, Sent

MESSAGES = "/v1.0/im/bot/messages/get"
CLICKS = "/v1.0/card/instances/callback"
CORP = "dingcorp0001"
BOT = "$:LWCP_v1:$bot"
MSG_PARAM_BYTES = 15_000
WEBHOOK_BYTES = CARD_VALUE_BYTES = 20_000
UPLOAD_BYTES = 20 * 2**20
JITTER = 0.5  # seconds by which a request may arrive closer to another than it was sent

_DROP = web.RequestKey("drop", bool)
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
_PARSER.validateLink = lambda url: True


def read_markdown(markdown):
    """(text, links, whether it fetches an image). As on real clients, raw HTML is swallowed."""
    blocks, links, images = [], [], False
    for block in _PARSER.parse(markdown):
        if block.type in ("fence", "code_block"):
            blocks.append(re.sub(r"<[a-zA-Z/][^>]*>", "", block.content.removesuffix("\n")))
        elif block.type == "inline":
            blocks.append("".join(map(_shown, block.children)))
        for token in [block, *(block.children or ())]:
            links += [token.attrs[name] for name in ("href", "src") if name in token.attrs]
            if token.type.startswith("html"):
                found = re.findall(r"""(?:href|src)=["']?([^"'\s>]+)""", token.content)
                links += map(html.unescape, found)
                images |= "<img" in token.content
            images |= token.type == "image"
    return "\n\n".join(blocks), links, images


def _shown(token):
    if token.type == "hardbreak" or (token.type, token.content) == ("html_inline", "<br>"):
        return "\n"
    if token.type == "softbreak" or token.markup == "&nbsp;":
        return " "
    return "" if token.type == "html_inline" else token.content


class Answer(Exception):
    """Ends a request early with this JSON."""

    def __init__(self, status=200, **body):
        self.status, self.body = status, body


class FakeDingTalk(FakeChat):
    name = "dingtalk"
    room = "cidShop0001=="
    other_room = "cidOps00002=="
    sender = "staff1"
    approver = "staff2"
    second_approver = "staff3"
    stranger = "staff9"
    client_id = "dingfakeclient01"
    client_secret = "fake-dingtalk-client-secret-0123456789"

    def __init__(self):
        super().__init__()
        self.rate_limits = True
        self.redeliver_seconds = 60  # for what was not acknowledged; also on each new connection
        self.token_seconds = 7200
        self.webhook_seconds = 5400
        self.permissions = {"qyapi_robot_sendmsg", "Card.Instance.Write"}
        self.file_types = None  # the extensions that may be uploaded; None: all
        self.answers_pings = True
        self.tls = None  # an SSL context, to be set before entering
        self.tokens, self.webhooks = set(), {}  # clear them to make them expire early
        self.issued = []  # every token, ticket and webhook session
        self.calls = []  # paths
        self.acks = {}  # frame id -> data
        self.unacknowledged = {}  # frame id -> (frame, when it was last sent)
        self.cards = {}  # outTrackId -> (Posted, template id, variables)
        self._ids = itertools.count(1)
        self._tickets, self._media, self._files, self._quotable = {}, {}, {}, {}
        self._sockets = []  # (socket, transport, topics)
        self._faults = deque()
        self._recent = defaultdict(deque)
        self._latest = None

    async def __aenter__(self):
        app = web.Application(middlewares=[self._answering], client_max_size=2 * UPLOAD_BYTES)
        app.add_routes(
            [
                web.post("/v1.0/oauth2/accessToken", self._access_token),
                web.post("/v1.0/oauth2/{corp}/token", self._organization_token),
                web.post("/v1.0/gateway/connections/open", self._open),
                web.get("/connect", self._connect),
                web.post("/robot/sendBySession", self._webhook),
                web.post("/v1.0/robot/groupMessages/send", self._robot_send),
                web.post("/v1.0/robot/oToMessages/batchSend", self._robot_send),
                web.post("/v1.0/card/instances/createAndDeliver", self._create_card),
                web.put("/v1.0/card/instances", self._update_card),
                web.post("/v1.0/robot/emotion/reply", self._react),
                web.post("/v1.0/robot/messageFiles/download", self._locate_file),
                web.get("/files/{code}", self._serve_file),
                web.post("/media/upload", self._upload),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self._runner.addresses[0][1]}"
        self._redelivery = asyncio.create_task(self._redeliver_overdue())
        return self

    async def __aexit__(self, *error):
        self._redelivery.cancel()
        await asyncio.wait([self._redelivery])
        await self.cut()
        await self._runner.cleanup()

    def settings(self):
        return {
            "api_url": self.url,
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

    # What people do

    def user(self, number):
        return f"staff{1000 + number}"

    async def mention(self, user, text, *, room=None, follows=None, file=None, age=0):
        room = room or (follows.room if follows else self.room)
        content = self._content(user, f" {text}", follows, file, in_group=True)
        return await self.say(user, room, content, age=age)

    async def direct(self, user, text, *, file=None):
        return await self.say(user, user, self._content(user, text, None, file, in_group=False))

    async def say(self, user, room, fields, *, age=0):
        """Deliver a message with these fields over the usual ones. None removes a field."""
        now, session = time.time(), self._secret("session")
        self.webhooks[session] = (room, now + self.webhook_seconds)
        message = {
            "msgId": f"msg{next(self._ids)}{secrets.token_hex(4)}==",
            "conversationId": room if self._is_group(room) else f"cidDirect{room}",
            "conversationType": "2" if self._is_group(room) else "1",
            "createAt": int((now - age) * 1000),
            "robotCode": self.client_id,
            "chatbotCorpId": CORP,
            "chatbotUserId": BOT,
            "senderId": f"$:LWCP_v1:${user}",
            "senderStaffId": user,
            "senderCorpId": CORP,
            "senderNick": f"Name of {user}",
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": int((now + self.webhook_seconds) * 1000),
        }
        if self._is_group(room):
            message |= {"isInAtList": True, "atUsers": [{"dingtalkId": BOT}]}
        message = {name: value for name, value in (message | fields).items() if value is not None}
        words = message.get("text", {}).get("content", "").strip()
        self._keep_for_quoting(message["msgId"], message["senderId"], "text", {"text": words})
        await self.push(MESSAGES, message)
        return Sent(message["msgId"], room)

    async def click(self, user, card, label, *, corp=CORP):
        pressed = {"cardPrivateData": {"actionIds": [card.first_buttons[label]], "params": {}}}
        click = {"outTrackId": card.id, "userId": user, "corpId": corp, "userIdType": 1}
        await self.push(CLICKS, click | {"type": "actionCallback", "content": json.dumps(pressed)})

    def downloadable(self, content):
        code = f"code{next(self._ids)}"
        self._files[code] = content
        return code

    def _content(self, user, text, follows, file, in_group):
        """A file has no caption and reaches a bot in no group, so people quote it."""
        fields = {"msgtype": "text", "text": {"content": text}}
        quoted = follows.id if follows else None
        if file:
            name, code = file[0], self.downloadable(file[1])
            if name.endswith((".png", ".jpg")):
                if not text:
                    return {"msgtype": "picture", "content": {"downloadCode": code}}
                pieces = [{"text": "@imbridge"}] * in_group
                pieces += [{"text": text}, {"type": "picture", "downloadCode": code}]
                return {"msgtype": "richText", "content": {"richText": pieces}}
            content = {"fileName": name, "downloadCode": code}
            if not text:
                return {"msgtype": "file", "content": content}
            self._keep_for_quoting(quoted := code, f"$:LWCP_v1:${user}", "file", content)
        if quoted:
            replied, key = self._quotable[quoted]
            fields["text"] |= {"isReplyMsg": True, "repliedMsg": replied}
            fields |= {"originalMsgId": replied["msgId"], "originalProcessQueryKey": key}
        return fields

    def _keep_for_quoting(self, id, sender, kind, content, key=None):
        replied = {"msgId": f"msg{key}" if key else id, "senderId": sender, "msgType": kind}
        self._quotable[id] = (replied | {"createdAt": time.time() * 1000, "content": content}, key)

    # What goes wrong

    async def redeliver(self):
        await self._deliver(self._latest)

    def fail(self, fault, times=1):
        self._faults.extend([fault] * times)

    async def cut(self):
        for _, transport, _ in self._sockets:
            transport.abort()
        self._sockets.clear()

    # The Stream socket

    async def push(self, topic, data, kind="CALLBACK"):
        """Send a frame, and return its id."""
        id = f"frame-{secrets.token_hex(8)}"
        headers = {"topic": topic, "messageId": id, "time": str(int(time.time() * 1000))}
        frame = {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
        if kind == "CALLBACK":
            self._latest = frame
        await self._deliver(frame)
        return id

    async def _deliver(self, frame):
        is_system = frame["type"] == "SYSTEM"
        if not is_system:
            self.unacknowledged[frame["headers"]["messageId"]] = (frame, time.monotonic())
        for socket, _, topics in reversed(self._sockets):
            if is_system or frame["headers"]["topic"] in topics:
                with contextlib.suppress(ConnectionError):
                    await socket.send_json(frame)
                return

    async def _redeliver_overdue(self):
        while True:
            await asyncio.sleep(0.1)
            for frame, sent_at in list(self.unacknowledged.values()):
                if time.monotonic() - sent_at > self.redeliver_seconds:
                    await self._deliver(frame)

    async def _open(self, request):
        body = await request.json()
        if (body["clientId"], body["clientSecret"]) != (self.client_id, self.client_secret):
            raise Answer(401, code="authFailed", message="鉴权失败")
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
            for frame, _ in list(self.unacknowledged.values()):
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

    # The HTTP APIs

    @web.middleware
    async def _answering(self, request, handler):
        self.calls.append(request.path)
        try:
            answer = await handler(request)
        except Answer as early:
            return web.json_response(early.body, status=early.status)
        finally:
            self.changed()
        if request.get(_DROP):
            request.transport.abort()
        return web.json_response(answer) if isinstance(answer, dict) else answer

    def _secret(self, kind):
        self.issued.append(f"{kind}-{secrets.token_hex(12)}")
        return self.issued[-1]

    def _is_group(self, room):
        return room.startswith("cid")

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

    async def _authorized(self, request, permission=None):
        if request.headers.get("x-acs-dingtalk-access-token") not in self.tokens:
            raise Answer(400, code="InvalidAuthentication", message="不合法的access_token")
        if permission and permission not in self.permissions:
            code = "Forbidden.AccessDenied.AccessTokenPermissionDenied"
            raise Answer(403, code=code, message=f"应用尚未开通所需的权限：[{permission}]")
        return await request.json()

    def _violation(self, what, status=400, **body):
        self.violations.append(what)
        raise Answer(status, **(body or {"code": "invalidParameter", "message": what}))

    def _admit(self, request, room, refusal):
        """Apply the next fault and the rates. The older host reports errors inside HTTP 200."""
        throttled = Answer(403, code="Forbidden.AccessDenied.QpsLimitForAppkeyAndApi")
        if not request.path.startswith("/v1.0"):
            throttled = Answer(errcode=90018, errmsg="当前所有钉钉应用调用该接口次数过多")
        fault = self._faults.popleft() if self._faults else None
        if fault == "refuse" and "session" in request.query:
            self._faults.appendleft(fault)  # a bot that is not in the room has no other way in
        if answer := {"throttle": throttled, "error": Answer(502), "refuse": refusal}.get(fault):
            raise answer
        request[_DROP] = fault == "drop"
        for scope, seconds in (("all", 1), (room, 60)) if self.rate_limits else ():
            recent, now = self._recent[scope], time.monotonic()
            while recent and recent[0] < now - seconds + JITTER:
                recent.popleft()
            if len(recent) >= 20:
                self.violations.append(f"more than 20 requests in {seconds} s to {scope}")
                raise throttled
            recent.append(now)

    def _post(self, room, kind, text="", id=None, **fields):
        key = f"key{next(self._ids)}{secrets.token_hex(4)}"
        posted = Posted(id or key, room, text, at=time.monotonic(), **fields)
        self.posted.append(posted)
        self._keep_for_quoting(posted.id, BOT, kind, {"text": text} if text else {}, key)
        return posted, key

    def _post_markdown(self, room, fields):
        if not fields.get("title") or not fields.get("text"):
            self._violation("a markdown message needs a title and a text")
        text, links, images = read_markdown(fields["text"])
        return self._post(room, "markdown", text, links=links, unfurls=images)

    async def _webhook(self, request):
        room, expiry = self.webhooks.get(request.query.get("session"), (None, 0))
        gone = Answer(errcode=300001, errmsg=f"session {request.query.get('session')} 不存在")
        if time.time() > expiry:
            raise gone
        if len(await request.read()) > WEBHOOK_BYTES:
            self._violation("webhook body too long", 200, errcode=460101, errmsg="too long")
        self._admit(request, room, gone)
        body = await request.json()
        posted, _ = self._post_markdown(room, body["markdown"])
        at = body.get("at", {})
        posted.pings = at.get("atUserIds", []) + ["all"] * bool(at.get("isAtAll"))
        return {"errcode": 0, "errmsg": "ok"}

    async def _robot_send(self, request):
        body = await self._authorized(request, "qyapi_robot_sendmsg")
        if body["robotCode"] != self.client_id or len(body["msgParam"].encode()) > MSG_PARAM_BYTES:
            self._violation("wrong robotCode, or msgParam too long")
        if "batchSend" in request.path:
            (room,) = body["userIds"]
            refusal = Answer(processQueryKey="none", invalidStaffIdList=[room])
            known = room.startswith("staff")
        else:
            room = body["openConversationId"]
            refusal = Answer(400, code="resource.not.found", message="机器人不在群中")
            known = self._is_group(room)
        if not known:
            raise refusal
        self._admit(request, room, refusal)
        fields = json.loads(body["msgParam"])
        if body["msgKey"] == "sampleFile":
            file = self._media[fields["mediaId"]]
            return {"processQueryKey": self._post(room, "file", fields["fileName"], file=file)[1]}
        return {"processQueryKey": self._post_markdown(room, fields)[1]}

    def _card_variables(self, body):
        variables = body["cardData"]["cardParamMap"]
        for name, value in variables.items():
            if not isinstance(value, str) or len(value.encode()) > CARD_VALUE_BYTES:
                self._violation(f"card variable {name} is not a string, or is too long")
        return variables

    def _draw(self, posted, variables):
        text, posted.links, posted.unfurls = read_markdown(variables["markdown"])
        posted.text = "\n".join(filter(None, [variables["title"], text, variables["tips"]]))
        buttons = json.loads(variables["sys_full_json_obj"])["msgButtons"]
        posted.buttons = {b["text"]: b["id"] for b in buttons if b.get("request")}

    async def _create_card(self, request):
        body = await self._authorized(request, "Card.Instance.Write")
        variables, id = self._card_variables(body), body["outTrackId"]
        space, room = body["openSpaceId"].removeprefix("dtv1.card//").split(".", 1)
        model = {"IM_GROUP": "imGroup", "IM_ROBOT": "imRobot"}[space]
        delivery = body.get(f"{model}OpenDeliverModel")
        if not delivery or f"{model}OpenSpaceModel" not in body or body["callbackType"] != "STREAM":
            self._violation("the card lacks its space, its delivery or its callback type")

        def answer(**result):
            results = [{"spaceType": space, "spaceId": room, **result}]
            return Answer(success=True, result={"outTrackId": id, "deliverResults": results})

        refusal = answer(success=False, errorMsg="spaceId is illegal")
        if self._is_group(room) != (space == "IM_GROUP"):
            raise refusal
        self._admit(request, room, refusal)
        if id not in self.cards:
            posted, _ = self._post(room, "interactiveCard", id=id)
            self._draw(posted, variables)
            posted.first_buttons = dict(posted.buttons)
            posted.pings = list(delivery.get("atUserIds", ()))
            self.cards[id] = (posted, body["cardTemplateId"], variables)
        return answer(success=True, carrierId=self._quotable[id][1]).body

    async def _update_card(self, request):
        body = await self._authorized(request, "Card.Instance.Write")
        gone = Answer(400, code="param.cardNotExist", message="card not exist")
        if body["outTrackId"] not in self.cards:
            raise gone
        posted, _, variables = self.cards[body["outTrackId"]]
        changes = self._card_variables(body)
        self._admit(request, posted.room, gone)
        variables.update(changes)
        self._draw(posted, variables)
        posted.edits += 1
        return {"success": True, "result": True}

    async def _react(self, request):
        body = await self._authorized(request, "qyapi_robot_sendmsg")
        if not self._is_group(body["openConversationId"]):
            self._violation("a reaction needs the conversation's id")
        self.seen.append(body["openMsgId"])
        return {"success": True}

    async def _locate_file(self, request):
        code = (await self._authorized(request))["downloadCode"]
        if code not in self._files:
            raise Answer(400, code="invalidParameter.robotCode.downloadCode", message="已过期")
        return {"downloadUrl": f"{self.url}/files/{code}?Signature={self._secret('signature')}"}

    async def _serve_file(self, request):
        return web.Response(body=self._files[request.match_info["code"]])

    async def _upload(self, request):
        media = (await request.post())["media"]
        with media.file:
            content = media.file.read()
        if request.query.get("access_token") not in self.tokens:
            raise Answer(errcode=40014, errmsg="不合法的access_token")
        if len(content) > UPLOAD_BYTES:
            self._violation("file too large", 200, errcode=40006, errmsg="不合法的文件大小")
        if self.file_types and media.filename.rpartition(".")[2] not in self.file_types:
            raise Answer(errcode=40005, errmsg="不合法的文件类型")
        self._media[media_id := f"@media{next(self._ids)}"] = content
        return {"errcode": 0, "errmsg": "ok", "media_id": media_id, "type": "file"}
