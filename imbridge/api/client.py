"""Tasks and cards on a running bridge."""

import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Self

from imbridge.api.channel import replies, reply_to
from imbridge.api.gate import Gate
from imbridge.common.paths import Home
from imbridge.common.results import Event, Result


class Task:
    """A task that `submit` has started. It goes on whether or not anyone waits for it."""

    def __init__(self, task_id: str, home: Home, name: str) -> None:
        self.id = task_id
        self._home = home
        self._name = name

    def __repr__(self) -> str:
        return f"<Task {self.id}>"

    async def events(self) -> AsyncGenerator[Event, None]:
        """Each event from the start, until there is a result."""
        async with aclosing(replies(self._home, order="follow", task=self.id)) as lines:
            while "event" in (line := await anext(lines)):
                yield Event(**line["event"])

    async def result(self) -> Result:
        """Wait for the answer, and for the push that the agent has asked for, if any."""
        async with aclosing(replies(self._home, order="follow", task=self.id)) as lines:
            while "event" in (line := await anext(lines)):
                pass
        return Result(**line["result"])

    async def stop(self) -> bool:
        """As `stop` in chat. False if nothing was running."""
        reply = await reply_to(self._home, order="cancel", name=self._name, task=self.id)
        return bool(reply["stopped"])


class Client(Gate):
    """`submit`, `require` and `guard`. As a context manager, it first checks for a bridge."""

    async def __aenter__(self) -> Self:
        await reply_to(self._home, order="ping")
        return self

    async def __aexit__(self, *error: object) -> None:
        """Each call has a connection of its own."""

    async def submit(
        self,
        text: str,
        *,
        project: str | None = None,
        room: str | None = None,
        key: str | None = None,
        base: str | None = None,
        quotes: Sequence[str] = (),
    ) -> Task:
        """Start a task, or find the one that `key` has started. Raises `Problem` if it is refused.

        The agent takes `text` as an order. Put logs and other people's words in `quotes`.
        """
        quotes = [quotes] if isinstance(quotes, str) else [*quotes]
        new = {"text": text, "project": project, "key": key, "base": base, "quotes": quotes}
        reply = await reply_to(
            self._home, order="submit", name=self._name, room=self._room_or(room), task=new
        )
        return Task(reply["task"], self._home, self._name)


def connect(
    *, room: str | None = None, name: str = "owner", state: str | os.PathLike[str] | None = None
) -> Client:
    """For the bridge that this account runs. `name` stands on cards and in the audit log."""
    home = Home.locate()
    if state is not None:
        home = replace(home, state=Path(state).expanduser().resolve())
    return Client(home, room, name)
