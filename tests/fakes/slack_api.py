"""The part of the Slack stand-in that the bot calls: the Web API, with its limits."""

import json
import mimetypes
import re

from aiohttp import web

from tests.fakes.chat import Posted
from tests.fakes.served import bad_gateway
from tests.fakes.slack_blocks import Invalid, read_message
from tests.fakes.slack_features import FEATURES
from tests.tools import ROOT

BOT_TOKEN = "xoxb-fake-slack-bot-token-for-tests"
APP_TOKEN = "xapp-fake-slack-app-token-for-tests"
BOT, TEAM = "U0BOT", "T0TEAM"
NAMES = {"U0SAM": "Sam", "U0ADA": "Ada", "U0BEA": "Bea", "U0STRANGER": "Stranger"}
MANIFEST = json.loads((ROOT / "deploy/slack-manifest.json").read_text())
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.postEphemeral": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "users.info": "users:read",
    **dict.fromkeys(FEATURES, "chat:write"),
}
WRITES = ("chat.postMessage", "chat.update", "files.completeUploadExternal")
PAGE = 15  # messages of a thread


class ApiError(Exception):
    def __init__(self, code, status=200, headers=None, **details):
        body = {"ok": False, "error": code, **details}
        self.response = web.json_response(body, status=status, headers=headers)


class SlackApi:
    """It works on the state of `FakeSlack`."""

    look_up_quota = (100, 60)  # requests in seconds

    async def _call(self, request):
        method = request.match_info["method"]
        if request.content_type == "application/json":
            fields = await request.json() if method in FEATURES or "chat." in method else {}
        else:
            fields = {**request.query, **await request.post()}
        self.requests.append((method, fields))
        await self.called(method)
        fault = self.next_fault(fields.get("channel")) if method in WRITES else None
        if fault == "error":
            return bad_gateway(request)
        try:
            self._admit(request, method, fields, fault)
            result = getattr(
                self, "_" + re.sub(r"\.|(?<=[a-z])(?=[A-Z])|(?<=URL)", "_", method).lower()
            )(fields)
        except ApiError as error:
            return error.response
        except Invalid as invalid:
            self.violate(f"{method}: {invalid}")
            return ApiError(invalid.code).response
        if fault == "drop":
            request.transport.abort()
        scopes = {"x-oauth-scopes": ",".join(self.scopes)}
        return web.json_response({"ok": True, **result}, headers=scopes)

    def _admit(self, request, method, fields, fault):
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        known = {*SCOPES, "auth.test", "apps.connections.open"} - self.unknown_methods
        if method not in known:
            raise ApiError("unknown_method", 404)
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise ApiError("invalid_auth")
        if method in SCOPES and SCOPES[method] not in self.scopes:
            raise ApiError("missing_scope", needed=SCOPES[method])
        if fault == "refuse":
            raise ApiError("not_in_channel")
        if method in FEATURES and FEATURES[method] not in self.features:
            raise ApiError("feature_disabled")
        if method == "chat.update" and fields["ts"] in self.streaming:
            raise ApiError("streaming_state_conflict")
        if (
            method in ("chat.appendStream", "chat.stopStream")
            and fields["ts"] not in self.streaming
        ):
            raise ApiError("message_not_in_streaming_state")
        if method in WRITES:
            room = fields.get("channel") or fields["channel_id"]
            quota = ("the workspace", 50, 60) if method == "chat.update" else (room, 20, 20)
            if wait := 1 if fault == "throttle" else self.wait_needed(quota):
                raise ApiError("ratelimited", 429, {"Retry-After": str(wait)})
        if method == "users.info" and (wait := self.wait_needed((method, *self.look_up_quota))):
            raise ApiError("ratelimited", 429, {"Retry-After": str(wait)})
        if fields.get("blocks") and self.rejects_markup:
            raise ApiError("invalid_blocks")

    def _auth_test(self, fields):
        identity = {"user_id": BOT, "user": "imbridge", "bot_id": "B0BOT", "team_id": TEAM}
        return {**identity, "enterprise_id": self.enterprise}

    def _apps_connections_open(self, fields):
        ticket = f"secret-ticket-{next(self._ids)}"
        self._tickets.add(ticket)
        return {"url": f"{self.url.replace('http', 'ws', 1)}/link?ticket={ticket}"}

    def _chat_post_message(self, fields):
        if len(fields.get("text", "")) > 4000:
            raise Invalid("msg_too_long", "Slack would split this text")
        seen = read_message(fields)
        message = Posted(self._stamp(), fields["channel"], thread=fields.get("thread_ts"), **seen)
        previews = (
            fields.get("unfurl_links") is not False or fields.get("unfurl_media") is not False
        )
        message.unfurls = previews and bool(message.links)
        self._metadata[message.id] = fields.get("metadata")
        self._publish(message, text=fields.get("text", ""))
        return {"channel": message.room, "ts": message.id}

    def _chat_update(self, fields):
        message = self.find(fields["channel"], fields["ts"])
        if not message:
            raise ApiError("message_not_found")
        if len(fields.get("text", "").encode()) > 4000:
            raise Invalid("msg_too_long", "an edit's text holds 4,000 bytes")
        if "blocks" in fields or not message.buttons:  # otherwise the old blocks stay
            vars(message).update(read_message({"parse": "client", **fields}))
        message.edits += 1
        message.first_buttons = message.first_buttons or dict(message.buttons)
        next(m for m in reversed(self._messages) if m["ts"] == message.id)["text"] = fields["text"]
        self.changed()
        return {"channel": message.room, "ts": message.id}

    def _chat_post_ephemeral(self, fields):
        seen = read_message(fields)
        if seen["pings"] or "channel" not in fields:
            raise Invalid("invalid_arguments", "a notice needs a channel, and pings nobody")
        self.notices.append((fields["user"], seen["text"]))
        self.changed()
        return {"message_ts": self._stamp()}

    def _reactions_add(self, fields):
        if fields["timestamp"] in self.seen:
            raise ApiError("already_reacted")
        self.seen.append(fields["timestamp"])
        self.changed()
        return {}

    def _users_info(self, fields):
        name = NAMES.get(fields["user"], f"User {fields['user']}")
        return {"user": {"id": fields["user"], "profile": {"display_name": "", "real_name": name}}}

    def _conversations_open(self, fields):
        return {"channel": {"id": f"D{fields['users']}"}}

    def _conversations_replies(self, fields):
        thread = [m for m in self._messages if fields["ts"] in (m["ts"], m.get("thread_ts"))]
        if not thread:
            raise ApiError("thread_not_found")
        oldest, latest = fields.get("oldest", "0"), fields.get("latest", "9")
        replies = [m for m in thread[1:] if oldest < m["ts"] < latest]
        start = int(fields.get("cursor", 0))
        cursor = str(start + PAGE) if len(replies) > start + PAGE else ""
        page = [thread[0], *replies[start : start + PAGE]]
        return {
            "messages": self._listed(page, fields),
            "response_metadata": {"next_cursor": cursor},
        }

    def _conversations_history(self, fields):
        here = (m for m in self._messages if m["channel"] == fields["channel"])
        page = [m for m in here if not m.get("thread_ts") and m["ts"] > fields.get("oldest", "0")]
        return {"messages": self._listed(page[::-1], fields)}

    def _listed(self, messages, fields):
        if fields.get("include_all_metadata") != "true":
            return messages
        return [{**m, "metadata": self._metadata.get(m["ts"])} for m in messages]

    def _files_info(self, fields):
        if fields["file"] not in self._files:
            raise ApiError("file_not_found")
        return {"file": self._attach(*self._files[fields["file"]])}

    def _files_get_upload_url_external(self, fields):
        if not int(fields["length"]):
            raise Invalid("invalid_arguments", "a file must not be empty")
        file_id = self._attach(fields["filename"], b"")["id"]
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _files_complete_upload_external(self, fields):
        [file] = json.loads(fields["files"])
        name, content = self._files[file["id"]]
        message = Posted(self._stamp(), fields["channel_id"], name, fields.get("thread_ts"))
        message.file = content
        message.is_picture = (mimetypes.guess_type(name)[0] or "").startswith("image/")
        self._publish(message, subtype="file_share", text="", files=[{**file, "name": name}])
        return {"files": [file]}

    def _publish(self, message, **fields):
        """The bot gets its own messages as events too."""
        event = {"type": "message", "channel": message.room, "ts": message.id, **fields}
        event.update(user=BOT, bot_id="B0BOT", thread_ts=message.thread)
        self._messages.append(event)
        self.enqueue("events_api", {"type": "event_callback", "team_id": TEAM, "event": event})
        self.keep(message)

    async def _take_file(self, request):
        file_id = request.match_info["id"]
        self._files[file_id] = self._files[file_id][0], await request.read()
        return web.Response(text="OK")

    async def _serve_file(self, request):
        signed_in = request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}"
        if not (signed_in and "files:read" in self.scopes):
            raise web.HTTPFound("/sign-in")
        return web.Response(body=self._files[request.match_info["id"]][1])

    async def _serve_sign_in(self, request):
        return web.Response(text="<html>Sign in</html>", content_type="text/html")
