"""A real adapter, connected to its platform's stand-in, with a stand-in for the core."""

import asyncio
import itertools
from contextlib import AsyncExitStack, suppress

import pytest

from imbridge.plugins import chat_plugin
from imbridge.ports.chat import ChatError, RetryAfter
from imbridge.text.markdown import parse

_keys = itertools.count()


class DiskFull(Exception):
    pass


class Core:
    """Listens as the core does, and keeps what it is given."""

    def __init__(self, fake):
        self.fake = fake
        self.messages = []  # every delivery, repeats too
        self.clicks = []
        self.errors = []  # what `listen` raised
        self.signs_of_life = 0
        self.notice = None  # the answer to clicks
        self.failures = 0  # how many of the next messages cannot be stored
        self.memory = {}
        self.aliases = {}

    async def accept(self, message):
        try:
            if self.failures:
                self.failures -= 1
                raise DiskFull
            self.messages.append(message)
        finally:
            self.fake.changed()

    async def click(self, click):
        self.clicks.append(click)
        self.fake.changed()
        return self.notice

    def alive(self):
        self.signs_of_life += 1
        self.fake.changed()

    def admits(self, user_id):
        return user_id != self.fake.stranger

    def recall(self, name):
        return self.memory.get(name)

    def remember(self, name, value):
        self.memory[name] = value

    def add_alias(self, room, alias):
        self.aliases[alias] = room

    async def settle(self):
        return False

    def nobody_left(self):
        raise AssertionError("a chat's input never ends")


class Bot:
    """One run of an adapter."""

    def __init__(self, fake, core=None, **settings):
        plugin = chat_plugin(fake.name)
        self.fake = fake
        self.core = core or Core(fake)
        self.chat = plugin.create(plugin.settings(**{**fake.settings(), **settings}))
        self._listening = None

    async def start(self):
        self.name = await self.chat.open()
        before = self.core.signs_of_life
        self._listening = asyncio.create_task(self._listen())
        await self.fake.until(lambda: self.core.signs_of_life > before or self._listening.done())
        return self

    async def stop(self):
        listening, self._listening = self._listening, None
        try:
            if listening:
                listening.cancel()
                with suppress(asyncio.CancelledError):
                    await listening
        finally:
            await self.chat.close()

    async def _listen(self):
        while True:
            try:
                await self.chat.listen(self.core)
            except (ChatError, DiskFull) as error:
                self.core.errors.append(error)
            finally:
                self.fake.changed()
            await asyncio.sleep(0.05)

    async def hears(self, text):
        """Wait for a message that holds `text`."""
        return await self._next(lambda message: text in message.text)

    async def asked(self, text="hello", user=None, **options):
        """Be mentioned, and return the message as the core gets it."""
        return await self.gets(self.fake.mention(user or self.fake.sender, text, **options))

    async def gets(self, action):
        """Let someone act, and return the first new message that the core gets."""
        known = {message.key for message in self.core.messages}
        await action
        return await self._next(lambda message: message.key not in known)

    async def _next(self, wanted):
        def found():
            return next(filter(wanted, self.core.messages), None)

        await self.fake.until(lambda: found() or self._listening.done())
        return found() or self._listening.result()

    async def send(self, place, body, reply_to=None):
        """Post Markdown, a draft or a card, waiting when told to. Returns each part's reference."""
        refs = []
        for part in self.chat.render(parse(body) if isinstance(body, str) else body):
            key = f"key{next(_keys)}"
            while True:
                try:
                    refs.append(await self.chat.post(place, part, key=key, reply_to=reply_to))
                    break
                except RetryAfter as throttled:
                    await asyncio.sleep(throttled.seconds)
        return refs


@pytest.fixture
async def new_bot(fake):
    """Makes bots that are not started yet, and stops them afterwards. Needs a `fake` fixture."""
    async with AsyncExitStack() as stack:

        def new(core=None, **settings):
            bot = Bot(fake, core, **settings)
            stack.push_async_callback(bot.stop)
            return bot

        yield new


@pytest.fixture
async def bot(new_bot):
    return await new_bot().start()
