"""What becomes of an answer that the platform will not take, with the real Slack adapter."""

from contextlib import closing

import pytest

from adapters.chats.slack import plugin
from imbridge.common.paths import Home
from imbridge.common.values import Address, Member, Request
from imbridge.delivery import sender
from imbridge.delivery.compose import Composer, Markdown
from imbridge.delivery.outbox import Outbox
from imbridge.delivery.spool import Spool
from imbridge.ports.chat import File, OutcomeUnknown, Place
from imbridge.store import Store
from imbridge.text.masking import Masker
from tests.fakes.slack import FakeSlack


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def outbox(slack, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "_FIRST_BACKOFF", 0.001)
    chat = plugin.create(plugin.settings.model_validate(slack.settings()))
    with closing(Store(Home(tmp_path / "config.toml", tmp_path))) as store:
        outbox = Outbox("slack", chat, Composer("en", Masker(())), store, Spool(tmp_path / "spool"))
        await chat.open()
        outbox.sender.opened.set()
        yield outbox
        await outbox.close()
        await chat.close()


def request(slack):
    address = Address("slack", Place(slack.room))
    return Request("1", "k7m2", Member("slack", slack.sender), address, "")


def answer(outbox, slack, text):
    outbox.answer(request(slack), Markdown(text))


def spoil(outbox, method, error, when):
    real = getattr(outbox.chat, method)

    async def spoilt(*arguments, **options):
        if when(*arguments):
            raise error
        return await real(*arguments, **options)

    setattr(outbox.chat, method, spoilt)


async def test_a_refused_answer_goes_to_its_person_and_the_room_is_told(outbox, slack):
    slack.fail("refuse")
    answer(outbox, slack, "The figures.")
    assert (await slack.message("The figures.")).room == f"D{slack.sender}"
    assert (await slack.message("refused the answer of task k7m2")).room == slack.room


async def test_a_passing_error_on_the_way_to_its_person_does_not_lose_it(outbox, slack):
    failures = iter([True, True])
    spoil(outbox, "direct_place", OutcomeUnknown("502"), lambda _: next(failures, False))
    slack.removed_from.add(slack.room)
    answer(outbox, slack, "The figures.")
    assert (await slack.message("The figures.")).room == f"D{slack.sender}"


async def test_an_answer_that_keeps_failing_lets_others_pass_and_is_not_given_up(
    outbox, slack, monkeypatch
):
    monkeypatch.setattr(sender, "_LONGEST_BACKOFF", 0.2)
    spoil(
        outbox, "post", OutcomeUnknown("500"), lambda _, p: "odd" in p.payload and not slack.posted
    )
    answer(outbox, slack, "odd")
    answer(outbox, slack, "plain")
    await slack.message("odd")
    assert [message.text for message in slack.posted] == ["plain", "odd"]


async def test_an_answer_that_breaks_the_adapter_is_not_lost_in_silence(outbox, slack):
    spoil(outbox, "post", KeyError("a fault"), lambda _, part: "odd" in part.payload)
    answer(outbox, slack, "odd")
    assert (await slack.message("refused the answer of task k7m2")).room == slack.room


async def test_a_long_answer_whose_file_is_refused_comes_as_messages(outbox, slack):
    slack.scopes.remove("files:write")
    lines = [f"Line {number} " + "x" * 900 for number in range(70)]
    answer(outbox, slack, "\n\n".join(lines))
    await slack.message(lines[-1])
    shown = "\n".join(message.text for message in slack.posted)
    assert all(shown.count(line) == 1 for line in lines)


async def test_files_outlast_a_restart_beside_the_database_and_go_once_sent(
    outbox, slack, tmp_path
):
    outbox.sender.opened.clear()
    for name in ("kept", "lost"):
        await outbox.send_file(request(slack), File(f"{name}.txt", name.encode() * 100_000))
    await outbox.close()
    spool = tmp_path / "spool"
    assert not any(b"keptkept" in file.read_bytes() for file in tmp_path.glob("state.db*"))
    next(file for file in spool.iterdir() if b"lost" in file.read_bytes()).rename(spool / "stray")

    with closing(Store(Home(tmp_path / "config.toml", tmp_path))) as store:
        restarted = Outbox("slack", outbox.chat, outbox.composer, store, Spool(spool))
        restarted.sender.opened.set()
        await slack.message("lost.txt was lost in a restart")
        await restarted.flush(60)
        await restarted.close()
        assert [m.file for m in slack.posted if m.file] == [b"kept" * 100_000]
        assert (store.outbox.unsent("slack"), [*spool.iterdir()]) == ([], [])
