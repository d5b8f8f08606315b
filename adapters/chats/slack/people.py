"""Who a Slack id is. Names are looked up in the background, and done without until then."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from adapters.chats.shared.background import BackgroundCalls, best_effort, paced
from adapters.chats.slack.api import Api
from adapters.chats.slack.wire import Identity, Profile, User
from imbridge.ports.chat import Person
from imbridge.ports.phrase import phrase

_MOST_NAMES = 5000
_PATIENCE_SECONDS = 0.5


class UserDirectory:
    """The cache of Slack users' names."""

    def __init__(self, bot: Identity, api: Api, background: BackgroundCalls) -> None:
        self.bot = bot
        self._api = api
        self._background = background
        self._names = {bot.user_id: bot.user}
        self._gate: set[str] = set()

    def person(self, user_id: str, team: str | None = None, name: str | None = None) -> Person:
        doubt = None
        if team and team not in (self.bot.team_id, self.bot.enterprise_id):
            doubt = phrase("Your Slack account belongs to another organization.")
        return Person(user_id, self.name(user_id) or name or "", doubt)

    def name(self, user_id: str) -> str:
        return self._names.get(user_id, "")

    def look_up(self, user_ids: Iterable[str]) -> None:
        unknown = [u for u in dict.fromkeys(user_ids) if u not in self._names]
        if wanted := [user_id for user_id in unknown if user_id not in self._gate]:
            self._gate.update(wanted)
            self._background.start(partial(self._fetch, wanted))

    async def named(self, person: Person) -> Person:
        """Waits, but only for a moment, since events and clicks wait too."""
        if not person.name and person.id not in self._names:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._fetch([person.id])
        return replace(person, name=person.name or self.name(person.id))

    async def _fetch(self, user_ids: list[str]) -> None:
        async for user_id in paced(user_ids):
            async with best_effort("look up a name on Slack"):
                answer = await self._api.call("users.info", user=user_id)
                if len(self._names) < _MOST_NAMES:
                    self._names[user_id] = _name_in(answer.get("user"))
            self._gate.discard(user_id)


def display_name(profile: Profile | None) -> str | None:
    return (profile.display_name or profile.real_name) if profile else None


def _name_in(answer: object) -> str:
    try:
        user = User.model_validate(answer)
    except ValidationError:
        return ""
    return display_name(user.profile) or user.real_name or user.name or ""
