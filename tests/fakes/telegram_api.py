"""The part of the Telegram stand-in that the bot calls: the Bot API, with its limits."""

import asyncio
import itertools
import json
import re
from contextlib import suppress

from aiohttp import web

from tests.fakes.chat import Posted
from tests.fakes.served import bad_gateway

TOKEN = "7000001:AAH-fake-telegram-token-for-tests_0123"
BOT = {"id": 7000001, "is_bot": True, "first_name": "Demo", "username": "demo_bot"}
NAMES = {"1001": "Sam", "1002": "Ada", "1003": "Bea", "1666": "Stranger"}
STYLES = {
    "bold",
    "italic",
    "strikethrough",
    "code",
    "pre",
    "text_link",
    "text_mention",
    "blockquote",
}
JSON_FIELDS = {
    "entities",
    "reply_markup",
    "reply_parameters",
    "link_preview_options",
    "allowed_updates",
    "reaction",
    "commands",
}
LINKABLE = re.compile(r"https?://[^/?#:]+\.[^/?#:]+(:\d{1,4})?([/?#]|$)")
# What Telegram finds in any text by itself.
DETECTED = re.compile(
    r"(?P<url>https?://[a-zA-Z0-9.-]+\.[a-zA-Z]{2,}[^\s<>\"]*|tg://\w\S*)"
    r"|(?P<mention>(?<!\w)@[a-zA-Z0-9_]{3,32}(?!\w))"
    r"|(?P<bot_command>(?<![\w/<>])/[a-zA-Z0-9_]{1,64}(?:@[a-zA-Z0-9_]{3,32})?(?![\w/<>]))"
)


class ApiError(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def units(text):
    return len(text.encode("utf-16-le")) // 2


def detect(text):
    return [
        {"type": m.lastgroup, "offset": units(text[: m.start()]), "length": units(m[0])}
        for m in DETECTED.finditer(text)
    ]


def covered(text, entity):
    start, end = entity["offset"], entity["offset"] + entity["length"]
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


def overlap(a, b):
    return a["offset"] < b["offset"] + b["length"] and b["offset"] < a["offset"] + a["length"]


class TelegramApi:
    """It works on the state of `FakeTelegram`."""

    async def _call(self, request):
        method = request.match_info["method"]
        await self.called(method)
        if request.content_type == "application/json":
            fields = await request.json()
        else:
            form = {**request.query, **await request.post()}
            fields = {k: json.loads(v) if k in JSON_FIELDS else v for k, v in form.items()}
        try:
            if request.match_info["token"] != self.token:
                raise ApiError(401, "Unauthorized")
            if method in self.unknown_methods:
                raise ApiError(404, "Not Found")
            if new_room := self.upgraded.get(str(fields.get("chat_id"))):
                upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
                raise ApiError(400, upgraded, migrate_to_chat_id=int(new_room))
            if method in ("sendMessage", "editMessageText", "sendDocument", "sendPhoto"):
                return self._write(request, method, fields)
            if method == "getUpdates":
                result = await self._get_updates(request, fields)
            else:
                result = self._other(method, fields)
        except ApiError as error:
            return web.json_response(error.body, status=error.status)
        return web.json_response({"ok": True, "result": result})

    def _other(self, method, fields):
        match method:
            case "getMe":
                reads = not self.privacy_mode
                return {**BOT, "can_join_groups": True, "can_read_all_group_messages": reads}
            case "getWebhookInfo":
                pending = {"pending_update_count": len(self.unconfirmed)}
                return {"url": self.webhook, "has_custom_certificate": False, **pending}
            case "getFile":
                return self._get_file(fields["file_id"])
            case "setMyCommands":
                self._set_menu(fields["commands"])
            case "sendMessageDraft" if self.has_drafts:
                self._show_draft(fields)
            case "setMessageReaction":
                self.seen.append(str(fields["message_id"]))
            case "answerCallbackQuery":
                self._answer(fields["callback_query_id"], fields.get("text", ""))
            case _:
                raise ApiError(404, "Not Found")
        self.changed()
        return True

    async def _get_updates(self, request, fields):
        if self._cut_next_poll:
            self._cut_next_poll = False
            request.transport.abort()
            return []
        if self.webhook:
            raise ApiError(409, "Conflict: can't use getUpdates method while webhook is active")
        seconds = float(fields.get("timeout", 0))
        self.connections += not (self._polling and seconds)
        self._polling, self._poll = True, request
        self.allowed_updates = fields.get("allowed_updates", self.allowed_updates)
        self.unconfirmed = [
            update
            for update in self.unconfirmed
            if update["update_id"] >= int(fields.get("offset", 0))
            and update.keys() & {*self.allowed_updates}
        ]
        self.changed()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while self._poll is request and not (self.unconfirmed or self._repeats):
                        await self._change.wait()
            if self._poll is not request:
                raise ApiError(409, "Conflict: terminated by other getUpdates request")
        finally:
            if self._poll is request:
                self._poll = None
        repeats, self._repeats = self._repeats, []
        updates = sorted([*repeats, *self.unconfirmed], key=lambda update: update["update_id"])
        del updates[int(fields.get("limit", 100)) :]
        self.fetched += len(updates)
        self.changed()
        return updates

    def _write(self, request, method, fields):
        room = str(fields["chat_id"])
        fault = self.next_fault(room)
        if fault == "error":
            return bad_gateway(request)
        if fault == "refuse":
            raise ApiError(403, "Forbidden: bot was kicked from the supergroup chat")
        windows = (room, 20, 60 if room.startswith("-") else 20), ("all chats", 30, 1)
        if wait := 1 if fault == "throttle" else self.wait_needed(*windows):
            raise ApiError(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        result = (self._edit if method == "editMessageText" else self._send)(room, fields)
        if fault == "drop":
            request.transport.abort()
        return web.json_response({"ok": True, "result": result})

    def _send(self, room, fields):
        reply = fields.get("reply_parameters", {})
        reply_to = str(reply["message_id"]) if reply else None
        if reply and (room, reply_to) not in self._wire:
            if not reply.get("allow_sending_without_reply"):
                raise ApiError(400, "Bad Request: message to be replied not found")
            reply_to = None
        topic = fields.get("message_thread_id")
        wire = self._envelope(room, BOT, topic)
        message = Posted(str(wire["message_id"]), room, "", topic and str(topic), reply_to)
        if upload := fields.get("document") or fields.get("photo"):
            message.text, message.file = upload.filename, upload.file.read()
            message.is_picture = "photo" in fields
            if message.is_picture and self.rejects_photos:
                raise ApiError(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
            self._require(0 < len(message.file) <= 50 * 2**20, "file must be non-empty, and small")
            wire.update(self._attach(message.text, message.file))
        else:
            self._show(message, fields)
            wire["text"] = message.text
        self._wire[room, message.id] = wire
        self.keep(message)
        return wire

    def _set_menu(self, commands):
        self.menu = {each["command"]: each["description"] for each in commands}
        for name, description in self.menu.items():
            valid = re.fullmatch("[a-z0-9_]{1,32}", name) and 0 < len(description) <= 256
            self._require(valid, "BOT_COMMAND_INVALID")

    def _show_draft(self, fields):
        room, draft_id = str(fields["chat_id"]), str(fields["draft_id"])
        self._require(int(room) > 0 and int(draft_id), "a draft needs a private chat and an id")
        draft = Posted(draft_id, room, "")
        self._show(draft, fields)
        draft.buttons = {"Stop": draft_id} if fields.get("can_stop") == "true" else {}
        self.drafts.append(draft)

    def _edit(self, room, fields):
        message = self.find(room, str(fields["message_id"]))
        if not message:
            raise ApiError(400, "Bad Request: message to edit not found")
        before = message.text, message.buttons, self.entities[message.id]
        self._show(message, fields)
        if before == (message.text, message.buttons, self.entities[message.id]):
            raise ApiError(400, "Bad Request: message is not modified")
        message.edits += 1
        message.first_buttons = message.first_buttons or dict(message.buttons)
        self._wire[room, message.id]["text"] = message.text
        self.changed()
        return self._wire[room, message.id]

    def _show(self, message, fields):
        text, entities = fields.get("text", ""), fields.get("entities", [])
        if entities and self.rejects_markup:
            raise ApiError(400, "Bad Request: can't parse entities")
        rows = fields.get("reply_markup", {}).get("inline_keyboard", [])
        buttons = {key["text"]: key["callback_data"] for row in rows for key in row}
        self._require("parse_mode" not in fields, "this stand-in reads entities, not a parse_mode")
        self._require(text.strip(), "message text is empty")
        self._require(units(text) <= 4096, "message is too long")
        self._require(
            all(0 < len(data.encode()) <= 64 for data in buttons.values()), "BUTTON_DATA_INVALID"
        )
        self._check_entities(text, entities)
        inert = [e for e in entities if e["type"] in ("code", "pre", "text_link")]
        live = [found for found in detect(text) if not any(overlap(found, e) for e in inert)]
        message.text, message.buttons = text.strip(), buttons
        message.pings = [covered(text, found) for found in live if found["type"] != "url"]
        message.pings += [str(e["user"]["id"]) for e in entities if e["type"] == "text_mention"]
        message.links = [entity["url"] for entity in entities if "url" in entity]
        message.links += [covered(text, found) for found in live if found["type"] == "url"]
        previews = not fields.get("link_preview_options", {}).get("is_disabled")
        message.unfurls = previews and bool(message.links)
        self.entities[message.id] = [(e["type"], covered(text, e)) for e in entities]

    def _check_entities(self, text, entities):
        self._require(len(entities) <= 100, "entities past the hundredth are ignored")
        self._require(sum(len(e.get("url", "")) for e in entities) < 9000, "ENTITIES_TOO_LONG")
        for entity in entities:
            inside = 0 <= entity["offset"] < entity["offset"] + entity["length"] <= units(text)
            if (url := entity.get("url")) and not LINKABLE.match(url):
                raise ApiError(400, f"Bad Request: entity URL '{url}' is invalid: Wrong HTTP URL")
            self._require(inside and entity["type"] in STYLES, f"can't parse entity {entity}")
        inert = [e for e in entities if e["type"] in ("code", "pre", "text_link")]
        nested = any(overlap(a, b) for a, b in itertools.combinations(inert, 2))
        self._require(not nested, "code and link entities cannot hold each other")

    def _answer(self, query_id, text):
        self._require(units(text) <= 200, "MESSAGE_TOO_LONG")
        if query_id in self.answered:
            raise ApiError(400, "Bad Request: query is too old")
        self.answered.append(query_id)
        if text:
            self.notices.append((self._clickers[query_id], text))

    def _get_file(self, file_id):
        if file_id not in self._files:
            raise ApiError(400, "Bad Request: invalid file_id")
        if len(self._files[file_id]) > 20 * 2**20:
            raise ApiError(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    async def _serve_file(self, request):
        if request.match_info["token"] != self.token:
            raise web.HTTPNotFound
        return web.Response(body=self._files[request.match_info["id"]])

    def _require(self, condition, description):
        if not condition:
            self.violate(description)
            raise ApiError(400, f"Bad Request: {description}")
