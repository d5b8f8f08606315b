"""DingTalk as far as it is publicly described, and what people do there."""

import json
import secrets
import time

from tests.fakes.chat import Sent
from tests.fakes.dingtalk_api import BOT, RobotApi
from tests.fakes.dingtalk_gateway import CLICKS, CORP, MESSAGES


class FakeDingTalk(RobotApi):
    name = "dingtalk"
    room = "cidShop0001=="
    other_room = "cidOps00002=="
    sender = "staff1"
    approver = "staff2"
    second_approver = "staff3"
    stranger = "staff9"
    webhook_seconds = 5400

    def __init__(self):
        super().__init__()
        self._frames = {}  # by the id of the message in each

    def settings(self):
        return {
            "api_url": self.url,
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "senders": [self.sender],
            "approvers": [self.approver, self.second_approver],
        }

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
        self._frames[message["msgId"]] = await self.push(MESSAGES, message)
        return Sent(message["msgId"], room)

    def was_acknowledged(self, sent):
        return self._frames[sent.id] in self.acks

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
