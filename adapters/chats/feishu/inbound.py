"""Read Feishu's messages: who wrote which words, where, and whether they are for the bot."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.chats.feishu.api import Api
from adapters.chats.feishu.content import FORWARD, Content
from adapters.chats.feishu.people import People
from adapters.chats.feishu.sent import Sent
from adapters.chats.feishu.wire import FetchedPost, MessageEvent, Page, Post
from adapters.chats.shared.background import best_effort
from adapters.chats.shared.content import with_files
from imbridge.ports.chat import Message, MessageRef, Person, Place, Quote

WHOLE_CARDS = "card_msg_content_type=user_card_content"  # else a card comes as "please upgrade"


class Reader:
    """Turns Feishu's messages into the core's."""

    def __init__(self, bot_id: str, api: Api, people: People, sent: Sent) -> None:
        self._bot_id = bot_id
        self._api = api
        self._people = people
        self._sent = sent
        self._tenant: str | None = None  # only events say which is the app's

    def is_addressed(self, post: Post) -> bool:
        is_reply = not post.thread_id and post.parent_id in self._sent.times
        return post.chat_type == "p2p" or is_reply or self._mentions_the_bot(post)

    async def message(self, event: MessageEvent, *, may_fetch: bool) -> Message | None:
        """None if it is empty."""
        post, content = event.post, Content()
        self._tenant = event.tenant_key
        self._people.learn(post.mentions)
        sender = self._people.person(event.sender, self._tenant)
        addressed, mentioned = self.is_addressed(post), self._mentions_the_bot(post)
        text = "" if post.kind == FORWARD else content.read(post, sender, without=self._bot_id)
        # In a thread every message has the first as its parent, which the thread's history brings.
        replies_to = None if post.thread_id else post.parent_id or None
        quotes: list[Quote] = []
        if addressed and (quoted := post.message_id if post.kind == FORWARD else replies_to):
            quotes = self._quotes(await self._fetch(quoted) if may_fetch else (), content)
            if not quotes:
                content.unread.append("quoted message" if quoted == replies_to else "forward")
        if post.kind == "interactive" and text:  # a person can only have forwarded it
            quotes, text = [*quotes, Quote(Person(""), text)], ""
        if not (text or mentioned or quotes or content.files or content.unread):
            return None
        answers_the_bot = replies_to in self._sent.times or bool(quotes and quotes[0].from_bridge)
        return Message(
            key=post.message_id,  # an event's id changes when it is sent again
            ref=MessageRef(self._place(event, answers_the_bot=answers_the_bot), post.message_id),
            sender=sender,
            text=text,
            sent_at=post.create_time / 1000,
            addressed=addressed,
            replies_to=replies_to,
            quotes=tuple(quote for quote in quotes if quote.text),
            attachments=content.attachments,
            unsupported=content.unsupported,
            for_others=not mentioned and (bool(post.mentions) or "@_all" in post.content),
        )

    def earlier(self, post: FetchedPost) -> Quote:
        """A message of a thread."""
        content = Content()
        quote = self._quote(post, content)
        return replace(quote, attachments=content.attachments, unsupported=content.unsupported)

    def _mentions_the_bot(self, post: Post) -> bool:
        return any(mention.id == self._bot_id for mention in post.mentions)

    def _place(self, event: MessageEvent, *, answers_the_bot: bool) -> Place:
        """A request starts a thread. An answer to what the bot said outside one stays beside it.

        A direct conversation is named after its person, since the bot can start one only so.
        """
        post, thread = event.post, None
        direct = post.chat_type == "p2p"
        if post.thread_id:
            thread = self._sent.roots.get(post.thread_id) or post.root_id or post.message_id
            self._sent.note_thread(post.thread_id, thread)
        elif not (direct or answers_the_bot):
            thread = post.message_id
        return Place(event.sender.id if direct else post.chat_id, thread, direct=direct)

    async def _fetch(self, message_id: str) -> Sequence[FetchedPost]:
        """A forward comes with the messages in it."""
        async with best_effort("read a quoted message on Feishu"):
            page = await self._api.call("GET", f"/im/v1/messages/{message_id}?{WHOLE_CARDS}", Page)
            return [post for post in page.items if post.kind != FORWARD and not post.deleted]
        return ()

    def _quotes(self, posts: Sequence[FetchedPost], content: Content) -> list[Quote]:
        """The agent has what it sent, so the bot's own files do not come along."""
        return [self._quote(post, Content() if self._is_own(post) else content) for post in posts]

    def _quote(self, post: FetchedPost, content: Content) -> Quote:
        self._people.learn(post.mentions)
        author, known = self._people.person(post.sender, self._tenant), len(content.files)
        words = with_files(content.read(post, author), tuple(content.files[known:]))
        return Quote(author, words, from_bridge=self._is_own(post), id=post.message_id)

    def _is_own(self, post: FetchedPost) -> bool:
        return post.sender.id in (self._api.app_id, self._bot_id)
