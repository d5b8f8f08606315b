"""The fakes of Discord and Feishu serve each platform's usual Python SDK as they do our adapter."""

import asyncio
from contextlib import asynccontextmanager

from tests.fakes.discord import FakeDiscord
from tests.fakes.feishu import FakeFeishu
from tests.tools import ROOT, TOOLS, missing

PICTURE = ("screen.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))


@asynccontextmanager
async def sdk_bot(fake, *credentials):
    """What it prints shows if the test fails."""
    if not (python := TOOLS / "sdks/bin/python").exists():
        missing("the SDKs are not installed: run `make test`")
    fake.rate_limits = False
    script = ROOT / f"tests/fakes/sdks/{fake.name}_bot.py"
    arguments = [fake.settings()[key] for key in ("api_url", *credentials)]
    process = await asyncio.create_subprocess_exec(python, script, *arguments, env={})
    try:
        await fake.until(lambda: fake.connections, deadline=240)  # lark-oapi is slow to import
        yield
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def card_for_a_picture(fake):
    asked = await fake.mention(fake.sender, "look", file=PICTURE)
    card = await fake.message("earlier")
    [copy] = (message for message in fake.posted if message.file)
    assert (copy.file, copy.is_picture) == (PICTURE[1], True)
    assert (card.thread, copy.thread, fake.seen) == (asked.id, asked.id, [asked.id])
    return card


async def test_discord_py_works_with_our_discord():
    async with FakeDiscord() as fake, sdk_bot(fake, "token"):
        await fake.message("Ready, with the role imbridge.")
        card = await card_for_a_picture(fake)
        assert (card.text, card.pings) == ("1 earlier, error 50035, @everyone", [])
        await fake.click(fake.approver, card, "Approve")
        await fake.until(lambda: card.text == "Approved." and not card.buttons)
        assert fake.notices == [(fake.approver, "Ada said yes.")]

        await fake.send_frame(7)
        fake.go_quiet()
        missed = await fake.direct(fake.sender, "this")
        assert (await fake.message("Heard this.")).reply_to == missed.id
        assert len(fake.identified_at) == 1
    [violation] = fake.violations
    assert "2,000 characters" in violation


async def test_lark_oapi_works_with_our_feishu():
    async with FakeFeishu() as fake, sdk_bot(fake, "app_id", "app_secret"):
        card = await card_for_a_picture(fake)
        assert card.text == "2 earlier, error 230025, for ou_bot"
        await fake.click(fake.approver, card, "Approve")
        assert await fake.until(lambda: fake.notices) == [(fake.approver, "ou_ada said yes.")]

        await fake.direct(fake.sender, "长" * 5000)  # in several frames
        assert (await fake.message("Heard 5000 characters.")).room == fake.sender
        assert (card.text, card.buttons) == ("Done", {})
        await fake.until(lambda: not fake.unacknowledged)
    [violation] = fake.violations
    assert "30 KB" in violation
