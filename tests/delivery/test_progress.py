"""Progress in the platform's own status, in a stream, or else in a message that is edited."""

import asyncio
import random
from dataclasses import replace

import pytest

from imbridge.common.values import Address
from imbridge.delivery import live_progress, native_status
from imbridge.delivery.live_progress import LiveProgress
from imbridge.delivery.pacing import Quotas
from imbridge.delivery.progress_view import ProgressView
from imbridge.ports.chat import Place, Quota
from imbridge.ports.phrase import phrase
from tests.delivery.sending import SECRET, answer, card, request, texts
from tests.fakes.slack_features import SESSIONS, STATUS, STREAMS

on_slack = pytest.mark.parametrize("platform", ["slack"])
on_telegram = pytest.mark.parametrize("platform", ["telegram"])
pytestmark = pytest.mark.filterwarnings("ignore:assistant.threads.setStatus")
THREAD = "1700000000.000001"
QUICK = {"progress_interval": 0.02, "activity_quotas": (Quota(1000, 1),)}
QUICK_EDITS = QUICK | {"edit_quotas": (Quota(1000, 1),)}
STREAMING = QUICK_EDITS | {"stream_interval": 0.001}
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(autouse=True)
def no_first_delay(monkeypatch):
    monkeypatch.setattr(live_progress, "_FIRST_DELAY", 0)


class Turn:
    def __init__(self, outbox, fake, place=None, task="k7m2", **view):
        address = Address(fake.name, place or Place(fake.room, THREAD))
        self.view, self._looks = ProgressView(task, **view), asyncio.Queue()
        self._live = LiveProgress(outbox, replace(request(fake, task), address=address), self._look)

    def _look(self):
        self._looks.put_nowait(None)
        return self.view

    async def goes_on(self, **changes):
        """Returns once a whole round has shown the change."""
        self.view, self._looks = replace(self.view, **changes), asyncio.Queue()
        for _ in range(5):
            await self._looks.get()

    def end(self):
        self._live.end(phrase("Done."))


def statuses(fake):
    return [status for thread, status in fake.statuses if thread == THREAD]


@on_slack
async def test_the_status_shows_the_step_and_a_message_comes_only_for_more(new_outbox, fake):
    fake.features = {STATUS}
    turn = Turn(await new_outbox(QUICK_EDITS), fake)
    await turn.goes_on()
    await turn.goes_on(step=f"echo <!here> {TOKEN}")
    await turn.goes_on(waiting=True)
    assert statuses(fake) == [
        "is working on task k7m2…",
        "is working: echo &lt;!here&gt; [masked]",
        "",
    ]
    assert (fake.posted, fake.calls[SESSIONS]) == ([], 1)
    await turn.goes_on(waiting=False, plan="▸ Fix it")
    turn.end()
    await fake.until(lambda: texts(fake) == ["Done."] and statuses(fake)[-1] == "")


@on_slack
async def test_an_agents_session_follows_the_turn_and_is_renewed(new_outbox, fake, monkeypatch):
    fake.features = {SESSIONS, STATUS}
    turn = Turn(await new_outbox(QUICK), fake)
    await turn.goes_on()
    await turn.goes_on(waiting=True)
    monkeypatch.setattr(native_status, "_RENEWAL_SECONDS", 0)
    await turn.goes_on(waiting=False)
    turn.end()
    await fake.until(lambda: statuses(fake)[-1] == "active")
    assert statuses(fake)[:4] == ["processing", "suspended", "processing", "processing"]
    assert (fake.posted, fake.calls[STATUS]) == ([], 0)


@pytest.mark.parametrize("platform", ["slack", "telegram"])
@pytest.mark.parametrize("cause", ["the platform", "the owner", "the place"])
async def test_without_a_status_of_its_own_there_is_the_message(new_outbox, fake, cause):
    fake.has_drafts = cause != "the platform"
    fake.features = {SESSIONS, STATUS} if fake.has_drafts else set()
    outbox = await new_outbox(QUICK, native_status=cause != "the owner")
    places = [await outbox.chat.direct_place(fake.sender), Place(fake.room, THREAD)]
    suitable = places.pop(fake.name == "slack")
    await Turn(outbox, fake, places[0] if cause == "the place" else suitable).goes_on()
    assert texts(fake) == ["Working on task k7m2…"]
    assert not (fake.statuses if fake.name == "slack" else fake.drafts)
    assert max(fake.calls[name] for name in (SESSIONS, STATUS, "sendMessageDraft")) <= 1


@on_telegram
@pytest.mark.parametrize("stream", [False, True])
async def test_in_a_private_chat_progress_is_a_draft_that_leaves_nothing(new_outbox, fake, stream):
    fake.has_drafts = True
    outbox = await new_outbox(QUICK, stream=stream)
    text = "First words. " + "More. " * 300 + f"Ask @alice about {SECRET[:9]}"
    turn = Turn(outbox, fake, Place(fake.sender, direct=True), step="pytest", text=text)
    [draft] = await fake.until(lambda: fake.drafts)
    turn.end()
    await outbox.flush(60)
    assert "pytest" in draft.text
    assert draft.text.endswith("Ask @alice about")
    assert ("First words." in draft.text) == stream
    assert (draft.pings, list(draft.buttons), fake.posted) == ([], ["Stop"], [])


@on_slack
@pytest.mark.parametrize("seed", range(3))
async def test_a_stream_leaks_no_secret_and_calls_nobody_wherever_it_is_cut(new_outbox, fake, seed):
    fake.features = {STREAMS}
    words = [SECRET, TOKEN, "<!channel>", "<@U0ADA>", "@here", "&lt;!here&gt;", "![](@U0ADA)"]
    text = " and ".join([*words, "[tap](slack://open)", "https://example.org", "the end\n"])
    turn, chance, cut = Turn(await new_outbox(STREAMING), fake), random.Random(seed), 0
    while cut < len(text):
        cut += chance.randint(1, 9)
        await turn.goes_on(text=text[:cut])
    [message] = fake.posted
    masked = text.replace(SECRET, "[masked]").replace(TOKEN, "[masked]")
    assert message.text == f"Working on task `k7m2`…\n\n{masked}"
    assert (message.pings, message.links, message.edits) == ([], [], 0)
    turn.end()
    await fake.until(lambda: message.text == "Done.")
    assert (fake.streaming, fake.violations) == (set(), [])


@on_slack
@pytest.mark.parametrize("cause", ["refused", "ended", "too long"])
async def test_what_cannot_be_streamed_is_shown_by_edits_of_one_message(new_outbox, fake, cause):
    fake.features = set() if cause == "refused" else {STREAMS}
    turn = Turn(await new_outbox(STREAMING), fake, text="One. ")
    message = await fake.message("One.")
    if cause == "ended":
        fake.streaming.clear()
    await turn.goes_on(text="One. " + "word " * 2500 * (cause == "too long") + "Two. ")
    await fake.message("Two.")
    assert (fake.posted, message.edits, fake.violations) == ([message], 1, [])


@on_slack
async def test_nothing_is_streamed_unless_the_owner_asks(new_outbox, fake):
    fake.features = {STREAMS}
    for name, stream in (("off", {}), ("on", {"stream": True})):
        Turn(await new_outbox(QUICK, **stream), fake, text=f"It is {name}. ")
        message = await fake.message(f"It is {name}.")
        assert (message.id in fake.streaming) == bool(stream)


@on_slack
async def test_tasks_take_turns_to_edit_within_half_of_the_workspaces_quota(outbox):
    quotas = Quotas(outbox.chat.abilities)
    waits = [quotas.book_status_edit() for _ in range(20)]
    assert waits[:4] == pytest.approx([0, 2.4, 4.8, 7.2], abs=0.5)
    assert waits[-1] is None


@on_slack
async def test_edits_in_all_rooms_share_a_quota_and_hold_up_no_post(new_outbox, fake):
    outbox = await new_outbox(QUICK)
    turns = [Turn(outbox, fake, Place(f"C{n}", THREAD), f"t{n}") for n in range(55)]
    await fake.until(lambda: len(fake.posted) == 55)
    for turn in turns:
        turn.end()
    await fake.until(lambda: texts(fake).count("Done.") == 50)
    answer(outbox, fake, "The answer", room="C54")
    assert await card(outbox, fake, "May I?", room="C54").arrival
    await fake.message("The answer")
    assert (texts(fake).count("Done."), fake.violations) == (50, [])


@on_slack
async def test_a_throttled_edit_holds_up_no_post(new_outbox, fake):
    outbox = await new_outbox(QUICK)
    turn = Turn(outbox, fake)
    await fake.message("Working on task")
    fake.fail("throttle")
    await turn.goes_on(step="pytest")
    place = Place(fake.room)
    assert outbox.sender.has_quota_left(place)
    assert not outbox.sender.has_quota_left(place, edit=True)
