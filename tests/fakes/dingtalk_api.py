"""DingTalk's robot, card and media APIs, with their limits."""

import itertools
import json
import secrets
import time

from aiohttp import web

from tests.fakes.chat import Posted
from tests.fakes.dingtalk_gateway import DROP, Answer, Gateway
from tests.fakes.dingtalk_markdown import read_markdown

BOT = "$:LWCP_v1:$bot"
MSG_PARAM_BYTES = 15_000
WEBHOOK_BYTES = 20_000
A2UI_BYTES = 256 * 2**10
UPLOAD_BYTES = 20 * 2**20


class RobotApi(Gateway):
    def __init__(self):
        super().__init__()
        self.permissions = {"qyapi_robot_sendmsg", "Card.Instance.Write"}
        self.card_value_bytes = 1024  # as documented; clients show no more of a value
        self.refuses_cards = None  # an `Answer` to every new card
        self.throttled = Answer(403, code="Forbidden.AccessDenied.QpsLimitForAppkeyAndApi")
        self.file_types = None  # the extensions that may be uploaded; None: all
        self.webhooks = {}  # session -> (room, expiry); clear it to make them expire early
        self.cards = {}  # outTrackId -> (Posted, template id, variables)
        self._ids = itertools.count(1)
        self._media, self._files, self._quotable = {}, {}, {}

    def endpoints(self):
        return [
            *super().endpoints(),
            ("POST", "/robot/sendBySession", self._webhook),
            ("POST", "/v1.0/robot/groupMessages/send", self._robot_send),
            ("POST", "/v1.0/robot/oToMessages/batchSend", self._robot_send),
            ("POST", "/v1.0/card/instances/createAndDeliver", self._create_card),
            ("PUT", "/v1.0/card/instances", self._update_card),
            ("POST", "/v1.0/card/ai/instances/createAndDeliver", self._create_card),
            ("PUT", "/v1.0/card/ai/instances/update", self._update_card),
            ("POST", "/v1.0/robot/emotion/reply", self._react),
            ("POST", "/v1.0/robot/messageFiles/download", self._locate_file),
            ("GET", "/files/{code}", self._serve_file),
            ("POST", "/media/upload", self._upload),
        ]

    def _is_group(self, room):
        return room.startswith("cid")

    def _keep_for_quoting(self, id, sender, kind, content, key=None):
        replied = {"msgId": f"msg{key}" if key else id, "senderId": sender, "msgType": kind}
        self._quotable[id] = (replied | {"createdAt": time.time() * 1000, "content": content}, key)

    async def _authorized(self, request, permission=None):
        if request.headers.get("x-acs-dingtalk-access-token") not in self.tokens:
            raise Answer(400, code="InvalidAuthentication", message="不合法的access_token")
        if permission and permission not in self.permissions:
            code = "Forbidden.AccessDenied.AccessTokenPermissionDenied"
            raise Answer(403, code=code, message=f"应用尚未开通所需的权限：[{permission}]")
        return await request.json()

    def _violation(self, what, status=400, **body):
        self.violate(what)
        raise Answer(status, **(body or {"code": "invalidParameter", "message": what}))

    def _admit(self, request, room, refusal):
        """Apply the next fault and the rates. The older host reports errors inside HTTP 200."""
        throttled = self.throttled
        if not request.path.startswith("/v1.0"):
            throttled = Answer(errcode=90018, errmsg="当前所有钉钉应用调用该接口次数过多")
        fault = self.next_fault(room)
        if fault == "refuse" and "session" in request.query and room not in self.removed_from:
            self._faults.appendleft(fault)  # a bot that is not in the room has no other way in
        if answer := {"throttle": throttled, "error": Answer(502), "refuse": refusal}.get(fault):
            raise answer
        request[DROP] = fault == "drop"
        if self.wait_needed(("all rooms", 20, 1), (room, 20, 60)):
            raise throttled

    def _post(self, room, kind, text="", id=None, **fields):
        key = f"key{next(self._ids)}{secrets.token_hex(4)}"
        posted = Posted(id or key, room, text, **fields)
        self.keep(posted)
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
        if body["msgKey"] == "sampleImageMsg":
            file = self._media[fields["photoURL"]]
            if not fields["photoURL"].startswith("@image"):
                self._violation("a picture must be uploaded as an image")
            return {"processQueryKey": self._post(room, "picture", file=file, is_picture=True)[1]}
        if body["msgKey"] == "sampleFile":
            file = self._media[fields["mediaId"]]
            return {"processQueryKey": self._post(room, "file", fields["fileName"], file=file)[1]}
        return {"processQueryKey": self._post_markdown(room, fields)[1]}

    async def _card_request(self, request):
        """Its body, and the template's variables or the A2UI components that it sets, by name."""
        if "/ai/" in request.path:
            body = await self._authorized(request, "AICard.Instance.Write")
            return body, self._components(body, is_new=request.method == "POST")
        body = await self._authorized(request, "Card.Instance.Write")
        variables = body["cardData"]["cardParamMap"]
        if not all(isinstance(value, str) for value in variables.values()):
            self._violation("a card variable is not a string")
        return body, {
            name: value.encode()[: self.card_value_bytes].decode(errors="ignore")
            for name, value in variables.items()
        }

    def _components(self, body, is_new):
        texts = body["a2uiMessages"]
        if not 0 < len(texts) <= 100 or len("".join(texts).encode()) > A2UI_BYTES:
            self._violation("no A2UI messages, or too many")
        messages = [json.loads(text) for text in texts]
        if is_new != ("createSurface" in messages[0]) or {m["version"] for m in messages} != {
            "v1.0"
        }:
            self._violation("a surface is created first, and once")
        if body["flowStatus"] not in ("PROCESSING", "CONFIRMING", "FINISH"):
            self._violation("an unknown flowStatus")
        updates = [m["updateComponents"] for m in messages if "updateComponents" in m]
        components = {each["id"]: each for update in updates for each in update["components"]}
        if is_new and body["a2uiAnnotations"][0]["componentId"] not in components:
            self._violation("a finished card would show a placeholder")
        if not is_new and not 0 < len(body["outUpdateId"]) <= 64:
            self._violation("a bad outUpdateId")
        return components

    def _draw_components(self, posted, components, name="root"):
        match components[name]:
            case {"component": "Column" | "Row", "children": children}:
                for child in children:
                    self._draw_components(posted, components, child)
            case {"component": "Markdown", "content": content}:
                posted.text, posted.links, posted.unfurls = read_markdown(content)
            case {"component": "Button", "child": child, "action": {"event": event}}:
                posted.buttons[components[child]["text"]] = event["context"]["token"]
            case other:
                self._violation(f"this stand-in does not know {other}")

    def _draw(self, posted, variables):
        if "root" in variables:
            posted.buttons = {}
            self._draw_components(posted, variables)
            return
        text, posted.links, posted.unfurls = read_markdown(variables["markdown"])
        posted.text = "\n".join(filter(None, [variables["title"], text, variables["tips"]]))
        buttons = json.loads(variables["sys_full_json_obj"])["msgButtons"]
        posted.buttons = {b["text"]: b["id"] for b in buttons if b.get("request")}

    async def _create_card(self, request):
        body, variables = await self._card_request(request)
        if self.refuses_cards:
            raise self.refuses_cards
        space, room = body["openSpaceId"].removeprefix("dtv1.card//").split(".", 1)
        space, id = space.upper(), body["outTrackId"]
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
        if id in self.cards:
            raise Answer(400, code="param.cardAlreadyExist", message="card already exist")
        posted, _ = self._post(room, "interactiveCard", id=id)
        self._draw(posted, variables)
        posted.first_buttons = dict(posted.buttons)
        posted.pings = list(delivery.get("atUserIds", ()))
        self.cards[id] = (posted, body.get("cardTemplateId"), variables)
        return answer(success=True, carrierId=self._quotable[id][1]).body

    async def _update_card(self, request):
        body, changes = await self._card_request(request)
        gone = Answer(400, code="param.cardNotExist", message="card not exist")
        posted, _, variables = self.cards.get(body["outTrackId"], (None, None, None))
        if not posted or not self.find(posted.room, posted.id):
            raise gone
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
        form = await request.post()
        media = form["media"]
        with media.file:
            content = media.file.read()
        if request.query.get("access_token") not in self.tokens:
            raise Answer(errcode=40014, errmsg="不合法的access_token")
        if len(content) > UPLOAD_BYTES:
            self._violation("file too large", 200, errcode=40006, errmsg="不合法的文件大小")
        if self.file_types and media.filename.rpartition(".")[2] not in self.file_types:
            raise Answer(errcode=40005, errmsg="不合法的文件类型")
        self._media[media_id := f"@{form['type']}{next(self._ids)}"] = content
        return {"errcode": 0, "errmsg": "ok", "media_id": media_id, "type": "file"}
