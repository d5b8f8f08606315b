"""Who an open id is. No event names its sender."""

from collections.abc import Iterable

from pydantic import AliasPath, Field

from adapters.chats.feishu.api import Api, Rejected
from adapters.chats.feishu.wire import Mention, Sender
from adapters.chats.shared.background import best_effort, paced
from adapters.chats.shared.recent import Recent
from adapters.chats.shared.wire import Wire
from imbridge.ports.chat import Person
from imbridge.ports.phrase import phrase


class _User(Wire):
    name: str = Field("", validation_alias=AliasPath("user", "name"))


class People:
    """The cache of people's names."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._names = Recent[str]()

    def person(self, sender: Sender, own_tenant: str | None) -> Person:
        doubt = None
        if own_tenant and sender.tenant_key not in ("", own_tenant):
            doubt = phrase("Your Feishu account belongs to another organization.")
        return Person(sender.id, self._names.get(sender.id) or "", doubt)

    def learn(self, mentions: Iterable[Mention]) -> None:
        for mention in mentions:
            if mention.name and not self._names.get(mention.id):
                self._names[mention.id] = mention.name

    async def look_up(self, *user_ids: str) -> None:
        async for user_id in paced(each for each in user_ids if each not in self._names):
            if user_id in self._names:  # learnt while it waited for its turn
                continue
            async with best_effort("look up a name on Feishu"):
                self._names[user_id] = await self._name_of(user_id)

    async def _name_of(self, user_id: str) -> str:
        try:
            return (await self._api.call("GET", f"/contact/v3/users/{user_id}", _User)).name
        except Rejected:  # asking again would only spend the quota
            return ""
