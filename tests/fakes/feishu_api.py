"""The part of the Feishu stand-in that the bot calls: the HTTP API, with its limits."""

import json
import re

from aiohttp import web

from tests.fakes.chat import Posted
from tests.fakes.feishu_cards import BadCard, read_card
from tests.fakes.served import bad_gateway

APP_ID, APP_SECRET = "cli_fake", "fake-feishu-app-secret-for-tests"
BOT, TENANT = "ou_bot", "our-company"
NAMES = {"ou_sam": "Sam", "ou_ada": "Ada", "ou_bea": "Bea", "ou_stranger": "Stranger"}
MESSAGES, ONE = "/im/v1/messages", "/im/v1/messages/{message}"
SCOPES = {
    f"POST {MESSAGES}": "im:message:send_as_bot",
    f"POST {ONE}/reply": "im:message:send_as_bot",
    f"PATCH {ONE}": "im:message:send_as_bot",
    f"GET {MESSAGES}": "im:message.group_msg",
    f"GET {ONE}": "im:message:readonly",
    f"GET {ONE}/resources/{{key}}": "im:message:readonly",
    f"POST {ONE}/reactions": "im:message.reactions:write_only",
    "POST /im/v1/files": "im:resource",
    "POST /im/v1/images": "im:resource",
    "GET /contact/v3/users/{user}": "contact:contact.base:readonly",
}
FILES = ("file", "image")
WRITES = [name for name, scope in SCOPES.items() if scope == "im:message:send_as_bot"]
UPGRADE_NOTICE = {"elements": [[{"tag": "text", "text": "请升级至最新版本客户端，以查看内容"}]]}


class ApiError(Exception):
    def __init__(self, code, message, status=400, headers=None):
        body = {"code": code, "msg": message}
        self.response = web.json_response(body, status=status, headers=headers)


class FeishuApi:
    """It works on the state of `FakeFeishu`."""

    def api_routes(self):
        table = {
            "GET /bot/v3/info": self._bot,
            "GET /application/v6/scopes": self._scopes,
            "GET /contact/v3/users/{user}": self._user,
            f"POST {MESSAGES}": self._send,
            f"POST {ONE}/reply": self._send,
            f"PATCH {ONE}": self._patch,
            f"GET {MESSAGES}": self._history,
            f"GET {ONE}": self._get,
            f"GET {ONE}/resources/{{key}}": self._resource,
            f"POST {ONE}/reactions": self._react,
            "POST /im/v1/files": self._take_file,
            "POST /im/v1/images": self._take_picture,
        }
        return [
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._issue_token),
            *(
                web.route(name.split()[0], f"/open-apis{name.split()[1]}", self._handler(name, act))
                for name, act in table.items()
            ),
        ]

    async def _issue_token(self, request):
        await self.called("token")
        if await request.json() != {"app_id": APP_ID, "app_secret": self.secret}:
            return ApiError(10014, "app secret invalid", 200).response
        self.issued.append(f"t-fake-tenant-token-{len(self.issued)}")
        self.valid_tokens.add(self.issued[-1])
        token = {"tenant_access_token": self.issued[-1], "expire": self.token_seconds}
        return web.json_response({"code": 0, "msg": "ok", **token})

    def _handler(self, name, act):
        async def handle(request):
            fields = {**request.query, **request.match_info}
            if request.content_type == "multipart/form-data":
                async for part in await request.multipart():  # the SDK gives a file no name
                    content = bytes(await part.read())
                    fields[part.name] = content if part.name in FILES else content.decode()
            elif request.method != "GET":
                fields |= await request.json()
            await self.called(name)
            try:
                self._admit(request, name)
                fault = self._admit_write(request, name, fields) if name in WRITES else None
                if fault == "error":
                    return bad_gateway(request)
                result = act(fields)
            except ApiError as error:
                return error.response
            except BadCard as cause:
                self.violate(f"{name}: {cause}")
                return ApiError(230099, "Failed to create card content").response
            if fault == "drop":
                request.transport.abort()
            if isinstance(result, web.Response):
                return result
            return web.json_response({"code": 0, "msg": "success", "data": result})

        return handle

    def _admit(self, request, name):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.valid_tokens:
            raise ApiError(99991663, f"Invalid access token for authorization: {token}")
        if self.month_is_spent:
            raise ApiError(99991403, "This month's API call quota has been exceeded", 429)
        if name in SCOPES and SCOPES[name] not in self.scopes:
            raise ApiError(99991672, f"Access denied. This scope is required: {SCOPES[name]}")
        if wait := self.wait_needed((name, 50, 1), (f"{name} a minute", 1000, 60)):
            raise ApiError(99991400, "frequency limit", 429, {"x-ogw-ratelimit-reset": str(wait)})

    def _admit_write(self, request, name, fields):
        room = self._room_for(fields)
        fault = self.next_fault(room)
        if fault == "refuse":
            raise ApiError(230002, "The bot can not be outside the group")
        quota = fields["message"] if name.startswith("PATCH") else room
        if fault == "throttle" or self.wait_needed((quota, 5, 1)):
            raise ApiError(230020, "This operation triggers the frequency limit")
        if request.content_length > 30_000 or len(fields.get("uuid", "")) > 50:
            self.violate("a card's request holds 30 KB, and a uuid 50 characters")
            raise ApiError(230025, "The length of the message content reaches its limit")
        return fault

    def _room_for(self, fields):
        """A direct conversation goes by its person's id."""
        if "message" in fields:
            return self._stored(fields)["chat_id"].removeprefix("oc_with_")
        if (
            fields["receive_id"][:3]
            != {"open_id": "ou_", "chat_id": "oc_"}[fields["receive_id_type"]]
        ):
            raise ApiError(230001, "invalid receive_id")
        return fields["receive_id"].removeprefix("oc_with_")

    def _stored(self, fields):
        if fields["message"] not in self.messages:
            raise ApiError(230110, "Action unavailable as the message has been deleted")
        return self.messages[fields["message"]]

    def _bot(self, fields):
        bot = {"open_id": BOT, "app_name": "imbridge", "activate_status": self.activate_status}
        return web.json_response({"code": 0, "msg": "ok", "bot": bot})

    def _scopes(self, fields):
        grant = {"grant_status": 1, "scope_type": "tenant"}
        return {"scopes": [{"scope_name": name, **grant} for name in self.scopes]}

    def _user(self, fields):
        return {"user": {"open_id": fields["user"], "name": NAMES.get(fields["user"], "Someone")}}

    def _send(self, fields):
        if earlier := self._uuids.get(fields.get("uuid")):
            return earlier
        room, parent = self._room_for(fields), self.messages.get(fields.get("message"))
        in_thread = bool(parent and (fields.get("reply_in_thread") or parent.get("thread_id")))
        if in_thread and not self.has_threads:
            raise ApiError(230071, "The group does not support reply in thread")
        seen = self._read(fields["msg_type"], fields["content"])
        message = self.store(APP_ID, room, fields["msg_type"], fields["content"], parent, in_thread)
        posted = Posted(message["message_id"], room, **seen)
        posted.thread = message["root_id"] if in_thread else None
        posted.reply_to = parent["message_id"] if parent and not in_thread else None
        self.keep(posted)
        if "uuid" in fields:
            self._uuids[fields["uuid"]] = message
        return message

    def _read(self, kind, content):
        if kind == "interactive":
            return read_card(content)
        body = json.loads(content)
        if kind == "text":
            return {"text": body["text"], "pings": re.findall('<at user_id="(.*?)"', body["text"])}
        key = body[f"{kind}_key"]
        if not key.startswith({"image": "img_", "file": "file_"}[kind]):
            raise ApiError(230055, "The type of file upload does not match the type of message")
        name, file = self.files[key]
        return {"text": name, "file": file, "is_picture": kind == "image"}

    def _patch(self, fields):
        message = self._stored(fields)
        posted = self.find(self._room_for(fields), fields["message"])
        if not posted or message["msg_type"] != "interactive":
            raise ApiError(230001, "This message is not a card")
        self.show(posted, fields["content"])
        posted.edits += 1
        return {}

    def show(self, posted, content):
        vars(posted).update(read_card(content))
        self.messages[posted.id]["body"] = {"content": content}
        self.changed()

    def _listed(self, message, fields):
        if message["msg_type"] != "interactive" or "card_msg_content_type" in fields:
            return message
        return message | {"body": {"content": json.dumps(UPGRADE_NOTICE)}}

    def _get(self, fields):
        inner = [
            m for m in self.messages.values() if m.get("upper_message_id") == fields["message"]
        ]
        return {"items": [self._listed(each, fields) for each in (self._stored(fields), *inner)]}

    def _history(self, fields):
        size, start = int(fields.get("page_size", 20)), int(fields.get("page_token", 0))
        if size > 50 or fields["container_id_type"] != "thread":
            raise ApiError(230001, "invalid parameter")
        found = [m for m in self.messages.values() if m.get("thread_id") == fields["container_id"]]
        found = found[::-1] if fields.get("sort_type") == "ByCreateTimeDesc" else found
        page = [self._listed(each, fields) for each in found[start : start + size]]
        more = len(found) > start + size
        return {"items": page, "has_more": more, "page_token": str(start + size) if more else ""}

    def _resource(self, fields):
        message, key = self._stored(fields), fields["key"]
        if key not in message["body"]["content"] or key.startswith("img_") != (
            fields["type"] == "image"
        ):
            raise ApiError(234003, "File not in msg")
        if message.get("upper_message_id"):
            raise ApiError(234043, "Unsupported message type")
        return web.Response(body=self.files[key][1], headers={"Content-Disposition": "attachment"})

    def _react(self, fields):
        self.seen.append(self._stored(fields)["message_id"])
        self.changed()
        return {"reaction_id": "1", "reaction_type": fields["reaction_type"]}

    def _take_file(self, fields):
        content = fields["file"]
        if not 0 < len(content) <= 30 * 2**20:
            raise ApiError(234006 if content else 234010, "The file size is not allowed")
        return {"file_key": self.add_file("file", fields["file_name"], content)}

    def _take_picture(self, fields):
        content = fields["image"]
        if self.rejects_photos or len(content) > 10 * 2**20:
            raise ApiError(234039, "Image resolution exceeds limit")
        return {"image_key": self.add_file("img", "", content)}
