"""A program that hosts the bridge, and is its chat: python own_chat.py PROJECT STATE

Each line of input is `USER TEXT`, such as `sender !rm old.txt`, and then `approver Approve`.
"""

import asyncio
import sys
from collections.abc import Mapping
from uuid import uuid4

from imbridge.api import BaseChat, Bridge


class Lines(BaseChat):
    buttons: Mapping[str, str] = {}

    async def show(
        self, room: str, text: str, buttons: Mapping[str, str], replaces: str | None
    ) -> str:
        self.buttons = buttons or self.buttons
        print(text, *(f"[{label}]" for label in buttons), flush=True)
        return replaces or uuid4().hex


async def main(project: str, state: str) -> None:
    chat = Lines()
    config = {
        "chats": {"lines": {"senders": ["sender"], "approvers": ["approver"]}},
        "projects": {"demo": {"path": project, "agent": "shell"}},
    }
    async with Bridge(config, state=state, chats={"lines": chat}):
        while line := await asyncio.to_thread(sys.stdin.readline):
            user, _, text = line.strip().partition(" ")
            if text in chat.buttons:
                print(await chat.press(user, chat.buttons[text]), flush=True)
            else:
                await chat.receive("lobby", user, text)


asyncio.run(main(*sys.argv[1:]))
