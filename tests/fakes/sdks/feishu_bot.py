"""A small bot on lark-oapi, for the fake to serve. Its arguments are the address and the login."""

import io
import json
import sys

import lark_oapi as lark
from lark_oapi.api.im import v1 as im
from lark_oapi.event.callback.model.p2_card_action_trigger import P2CardActionTriggerResponse

root, app_id, secret = sys.argv[1:]
api = lark.Client.builder().app_id(app_id).app_secret(secret).domain(root).build().im.v1
cards = []


def built(kind, **fields):
    builder = getattr(im, kind).builder()
    for name, value in fields.items():
        builder = getattr(builder, name)(value)
    return builder.build()


def request(kind, body=None, **fields):
    bodies = {"request_body": built(f"{kind}RequestBody", **body)} if body else {}
    return built(f"{kind}Request", **fields, **bodies)


def card(text, *buttons):
    elements = [{"tag": "markdown", "content": text}, *buttons]
    return json.dumps({"schema": "2.0", "body": {"elements": elements}})


def reply(message, kind, content, **more):
    body = {"msg_type": kind, "content": content, "reply_in_thread": True, **more}
    return api.message.reply(request("ReplyMessage", body, message_id=message.message_id))


def on_message(event):
    message, sender = event.event.message, event.event.sender.sender_id.open_id
    content = json.loads(message.content)
    if message.chat_type == "p2p":
        api.message.patch(request("PatchMessage", {"content": card("Done")}, message_id=cards[0]))
        text = json.dumps({"text": f"Heard {len(content['text'])} characters."})
        body = {"receive_id": sender, "msg_type": "text", "content": text}
        api.message.create(request("CreateMessage", body, receive_id_type="open_id"))
        return
    where = {"message_id": message.message_id}
    emoji = {"reaction_type": built("Emoji", emoji_type="OnIt")}
    api.message_reaction.create(request("CreateMessageReaction", emoji, **where))
    key = content["content"][1][0]["image_key"]
    file = api.message_resource.get(
        request("GetMessageResource", file_key=key, type="image", **where)
    )
    picture = {"image_type": "message", "image": io.BytesIO(file.file.read())}
    stored = api.image.create(request("CreateImage", picture)).data
    for _ in range(2):
        sent = reply(message, "image", json.dumps({"image_key": stored.image_key}), uuid="once")
    thread = {"container_id_type": "thread", "container_id": sent.data.thread_id}
    count = len(api.message.list(request("ListMessage", **thread)).data.items)
    error = reply(message, "interactive", card("x" * 31_000)).code
    button = {"tag": "button", "text": {"tag": "plain_text", "content": "Approve"}}
    button["behaviors"] = [{"type": "callback", "value": {"token": "yes"}}]
    text = f"**{count}** earlier, error {error}, for {message.mentions[0].id.open_id}"
    cards.append(reply(message, "interactive", card(text, button)).data.message_id)


def on_click(event):
    text = f"{event.event.operator.open_id} said {event.event.action.value['token']}."
    return P2CardActionTriggerResponse({"toast": {"type": "info", "content": text}})


handler = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(on_message)
handler = handler.register_p2_card_action_trigger(on_click).build()
lark.ws.Client(app_id, secret, event_handler=handler, domain=root).start()
