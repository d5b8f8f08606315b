"""What the bot knows of channels, threads and roles, most of which no message says."""

from adapters.chats.discord.api import Api
from adapters.chats.discord.wire import Channel, Post, Roles
from adapters.chats.shared.recent import Recent
from imbridge.ports.chat import MessageRef

_TEXT, _DIRECT, _THREAD = 0, 1, 11


class Channels:
    """Asks Discord about each only once."""

    def __init__(self, api: Api) -> None:
        self.unstarted_threads = Recent[str]()  # the name that each would get, by its message
        self._api = api
        self._known = Recent[Channel]()
        self._homes = Recent[str]()  # the channel of each recent message
        self._own_roles = Recent[str]()  # by server

    async def of(self, post: Post) -> Channel:
        self._homes[post.id] = post.channel_id
        if channel := self._known.get(post.channel_id):
            return channel
        if post.channel_type in (_TEXT, _DIRECT):
            channel = Channel(id=post.channel_id, type=post.channel_type, guild_id=post.guild_id)
        else:
            channel = await self._api.call("GET", f"/channels/{post.channel_id}", Channel)
        self._known[channel.id] = channel
        return channel

    def note_thread(self, room: str, thread: str) -> None:
        if parent := self._known.get(room):
            started = Channel(id=thread, type=_THREAD, guild_id=parent.guild_id, parent_id=room)
            self._known[thread] = started

    def note_post(self, message_id: str, channel_id: str) -> None:
        self._homes[message_id] = channel_id

    def home_of(self, ref: MessageRef) -> str:
        """The message that starts a thread is not in it, except in a forum."""
        room, thread = ref.place.room, ref.place.thread
        return self._homes.get(ref.id) or (thread if thread and thread != ref.id else room)

    def link_to(self, ref: MessageRef) -> str | None:
        channel = self._known.get(ref.place.room) or self._known.get(ref.place.thread or "")
        if not (channel and channel.guild_id):
            return None
        return f"https://discord.com/channels/{channel.guild_id}/{self.home_of(ref)}/{ref.id}"

    async def own_role(self, guild_id: str, bot_id: str) -> str:
        """It has the bot's name, so people often mention it instead."""
        role = self._own_roles.get(guild_id)
        if role is None:
            roles = (await self._api.call("GET", f"/guilds/{guild_id}/roles", Roles)).root
            role = next((each.id for each in roles if each.bot_id == bot_id), "")
            self._own_roles[guild_id] = role
        return role
