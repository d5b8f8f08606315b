"""Read Discord's messages: who wrote which words, where, and whether they are for the bot."""

import re
from collections.abc import Iterator

from adapters.chats.discord.channels import Channels
from adapters.chats.discord.content import Content
from adapters.chats.discord.wire import Body, Channel, Post, User, created_at
from adapters.chats.shared.content import with_files
from adapters.chats.shared.doubts import THROUGH_AN_APP
from imbridge.ports.chat import Message, MessageRef, Person, Place, Quote

_REPLY = 19
_WRITTEN = (0, _REPLY, 20, 23)  # the others are Discord's own notices
_WITHHELD = "text that needs Discord's Message Content Intent"
_ANY_MENTION = re.compile(r"<@[!&]?\d+>")
_LONGEST_THREAD_NAME = 50  # of 100 that are allowed, however emoji are counted
_NOBODY = Person("")  # a forward does not name its author


class Reader:
    """Turns Discord's messages into the core's."""

    def __init__(self, bot: User, channels: Channels, *, has_content: bool) -> None:
        self.bot = bot
        self.has_content = has_content  # the Message Content Intent is on
        self._channels = channels

    async def message(self, post: Post, *, is_admitted: bool) -> Message | None:
        """None for bots, notices such as "pinned a message", and empty messages."""
        if post.author.bot or post.webhook_id or post.type not in _WRITTEN:
            return None
        channel = await self._channels.of(post)
        words, mentioned = await self._without_mention(post, channel)
        earlier = post.referenced_message if post.type == _REPLY else None
        answers_the_bot = earlier is not None and earlier.author.id == self.bot.id
        place = _place(post, channel, answers_the_bot=answers_the_bot)
        addressed = place.direct or mentioned or answers_the_bot

        sender, content = _author(post), Content()
        text = content.words(words, post).strip()
        content.keep_extras(post, post, sender)
        quotes = tuple(quote for quote in self._quotes(post, content) if quote.text)
        if addressed and self._is_withheld(post):
            content.unread.append(_WITHHELD)
        if not (text or mentioned or quotes or content.files or content.unread):
            return None
        if addressed and place.thread == post.id != post.channel_id:
            name = " ".join(text.split())[:_LONGEST_THREAD_NAME] if is_admitted else ""
            self._channels.unstarted_threads[post.id] = name
        names_others = post.mention_everyone or bool(_ANY_MENTION.search(words))
        return Message(
            key=f"{post.id}:{post.edited_timestamp}" if post.edited_timestamp else post.id,
            ref=MessageRef(place, post.id),
            sender=sender,
            text=text,
            sent_at=created_at(post.id),
            addressed=addressed,
            replies_to=post.replies_to if post.type == _REPLY else None,
            quotes=quotes,
            attachments=content.attachments,
            unsupported=content.unsupported,
            edited=post.edited_timestamp is not None,
            for_others=not mentioned and (names_others or bool(earlier and not answers_the_bot)),
        )

    def earlier(self, post: Post) -> Quote | None:
        """A message of a thread. None for a notice."""
        if post.type not in _WRITTEN:
            return None
        content = Content()
        forwards = (content.whole(each.message, post, _NOBODY) for each in post.message_snapshots)
        words = "\n".join(filter(None, (content.whole(post, post, _author(post)), *forwards)))
        content.unread += [_WITHHELD] * self._is_withheld(post)
        return Quote(
            _author(post),
            with_files(words, content.attachments),
            from_bridge=post.author.id == self.bot.id,
            id=post.id,
            attachments=content.attachments,
            unsupported=content.unsupported,
        )

    async def _without_mention(self, post: Post, channel: Channel) -> tuple[str, bool]:
        mention, role = f"<@!?{self.bot.id}>", ""
        if channel.guild_id and (post.mention_roles or "<@&" in post.content):
            role = await self._channels.own_role(channel.guild_id, self.bot.id)
            mention = f"(?:{mention}|<@&{role}>)" if role else mention
        words, count = re.subn(rf"\A\s*{mention}[,:，：]?|{mention} ?", "", post.content)
        return words, count > 0 or role in post.mention_roles

    def _quotes(self, post: Post, content: Content) -> Iterator[Quote]:
        earlier = post.referenced_message
        if post.type == _REPLY and earlier is None:
            content.unread.append("the message that was replied to")
        elif post.type == _REPLY and earlier:
            own = earlier.author.id == self.bot.id
            files = Content() if own else content  # the agent has what it sent
            content.unread += [_WITHHELD] * self._is_withheld(earlier)
            yield _quote(earlier, earlier, _author(earlier), files, from_bridge=own)
            yield from _forwards(earlier, files)
        yield from _forwards(post, content)
        yield from (Quote(_NOBODY, preview) for preview in content.previews(post))

    def _is_withheld(self, post: Post) -> bool:
        shows = post.content or post.attachments or post.embeds or post.sticker_items
        return not (self.has_content or shows)


def _place(post: Post, channel: Channel, *, answers_the_bot: bool) -> Place:
    """A request starts a thread. An answer to what the bot said outside one stays beside it."""
    if channel.guild_id is None:
        return Place(channel.id, direct=True)
    if channel.is_thread and channel.parent_id:
        return Place(channel.parent_id, channel.id)
    return Place(channel.id, post.id if channel.has_threads and not answers_the_bot else None)


def _author(post: Post) -> Person:
    through_an_app = (post.application_id or post.webhook_id) and not post.author.bot
    return Person(post.author.id, post.author.name, THROUGH_AN_APP if through_an_app else None)


def _forwards(post: Post, content: Content) -> list[Quote]:
    return [_quote(each.message, post, _NOBODY, content) for each in post.message_snapshots]


def _quote(
    body: Body, holder: Post, author: Person, content: Content, *, from_bridge: bool = False
) -> Quote:
    known = len(content.files)
    words = content.whole(body, holder, author)
    return Quote(author, with_files(words, tuple(content.files[known:])), from_bridge)
