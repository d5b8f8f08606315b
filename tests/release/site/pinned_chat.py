"""A third party's chat adapter, written against release 0.1.0. It speaks JSON over HTTP."""

import json
from dataclasses import asdict

import aiohttp
from pydantic import SecretStr

from approvals_cards import Card, make_visible
from imbridge.ports.chat import (
    Abilities,
    BadCredentials,
    ChatPlugin,
    Click,
    Draft,
    Finding,
    Message,
    MessageRef,
    OutcomeUnknown,
    Part,
    Person,
    Place,
    Quota,
    Refused,
)
from imbridge.ports.settings import ChatSettings
from imbridge.ports.split import plain, split


class Settings(ChatSettings):
    password: SecretStr


class PinnedChat:
    abilities = Abilities(None, 10**6, True, (Quota(1000, 1),))

    def __init__(self, settings):
        self._settings = settings

    async def open(self):
        return await self._call("open")

    async def close(self):
        pass

    async def listen(self, listener):
        listener.alive()
        while True:
            event = await self._call("next", after=listener.recall("position"))
            sender = Person(event["user"], event["user"].title())
            if "token" in event:
                click = Click(event["id"], sender, event["token"], event["card"])
                if notice := await listener.click(click):
                    await self._call("notice", user=sender.id, text=notice)
            else:
                ref = MessageRef(Place(event["room"], event["thread"]), event["id"])
                await listener.accept(Message(ref.id, ref, sender, event["text"], event["at"]))
            listener.remember("position", event["id"])

    def render(self, body):
        if isinstance(body, Card):
            facts = (f"{fact.label}: {fact.value}" for fact in body.facts)
            shown = make_visible(body.body)
            lines = (body.title, shown, *facts, *body.notes, body.status, body.typed)
            return [_part(lines, {button.label: button.token for button in body.buttons})]
        document = body.document if isinstance(body, Draft) else body
        pieces = split(document, lambda piece: sum(len(plain(b)) for b in piece.blocks) < 10_000)
        return [_part(map(plain, piece.blocks), {}) for piece in pieces]

    async def post(self, place, part, *, key, reply_to=None):
        content = json.loads(part.payload)
        return MessageRef(place, await self._call("post", **asdict(place), **content))

    async def revise(self, ref, part):
        await self._call("revise", id=ref.id, **asdict(ref.place), **json.loads(part.payload))

    async def upload(self, place, file, *, key):
        return await self.post(place, _part([file.name, file.content.decode()], {}), key=key)

    async def download(self, attachment, limit):
        raise Refused("this chat has no files")

    async def mark_seen(self, ref):
        pass

    async def history(self, place, limit, before):
        return ()

    async def direct_place(self, user_id):
        return Place(user_id, direct=True)

    async def diagnose(self):
        return [Finding(True, "The pinned chat is well.")]

    async def _call(self, method, **fields):
        address = f"{self._settings.api_url}/{method}"
        fields["password"] = self._settings.password.get_secret_value()
        try:
            async with aiohttp.request("POST", address, json=fields) as response:
                if response.status == 401:
                    raise BadCredentials("the password is wrong")
                response.raise_for_status()
                return await response.json()
        except aiohttp.ClientError as error:
            raise OutcomeUnknown("the server failed") from error


def _part(lines, buttons):
    return Part(json.dumps({"text": "\n".join(filter(None, lines)), "buttons": buttons}))


plugin = ChatPlugin(Settings, PinnedChat)
