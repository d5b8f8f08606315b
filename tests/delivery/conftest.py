"""An outbox with a real adapter, on its platform's stand-in."""

from contextlib import AsyncExitStack, closing
from dataclasses import replace

import pytest

from imbridge.common.paths import Home
from imbridge.delivery import sender
from imbridge.delivery.compose import Composer
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.spool import Spool
from imbridge.plugins import chat_plugin
from imbridge.store import Store
from imbridge.text.masking import Masker
from tests.delivery.sending import SECRET
from tests.fakes.platforms import PLATFORMS, fake_chat


@pytest.fixture(params=PLATFORMS)
def platform(request):
    return request.param


@pytest.fixture
async def fake(platform):
    async with fake_chat(platform) as fake:
        yield fake


@pytest.fixture
async def new_outbox(fake, tmp_path, monkeypatch):
    """Each one is another run of the bridge, on the same state."""
    monkeypatch.setattr(sender, "_FIRST_BACKOFF", 0.001)
    async with AsyncExitStack() as stack:

        async def new(quotas=None, **settings):
            plugin = chat_plugin(fake.name)
            chat = plugin.create(plugin.settings.model_validate(fake.settings() | settings))
            stack.push_async_callback(chat.close)
            await chat.open()
            chat.abilities = replace(chat.abilities, **quotas or {})
            store = stack.enter_context(closing(Store(Home(tmp_path / "config.toml", tmp_path))))
            composer = Composer("en", Masker([SECRET]))
            outbox = Outbox(fake.name, chat, composer, store, Spool(tmp_path / "spool"))
            stack.push_async_callback(outbox.close)
            outbox.sender.opened.set()
            return outbox

        yield new


@pytest.fixture
async def outbox(new_outbox):
    return await new_outbox()
