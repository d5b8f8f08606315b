"""What becomes of an answer that the platform will not take, with the real Slack adapter."""

from contextlib import closing

import pytest

from adapters.chats.slack import plugin
from imbridge.delivery import courier
from imbridge.delivery.compose import Composer, Markdown
from imbridge.delivery.outlet import Outlet
from imbridge.delivery.spool import Spool
from imbridge.masking import Masker
from imbridge.paths import Home
from imbridge.ports.chat import File, OutcomeUnknown, Place
from imbridge.store import Store
from imbridge.values import Address, Member, Request
from tests.fakes.slack import FakeSlack


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def outlet(slack, tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "_FIRST_BACKOFF", 0.001)
    chat = plugin.create(plugin.settings.model_validate(slack.settings()))
    with closing(Store(Home(tmp_path / "config.toml", tmp_path))) as store:
        outlet = Outlet("slack", chat, Composer("en", Masker(())), store, Spool(tmp_path / "spool"))
        await chat.open()
        outlet.courier.opened.set()
        yield outlet
        await outlet.close()
        await chat.close()


def request(slack):
    address = Address("slack", Place(slack.room))
    return Request("1", "k7m2", Member("slack", slack.sender), address, "")


def answer(outlet, slack, text):
    outlet.answer(request(slack), Markdown(text))


def spoil(outlet, method, error, when):
    real = getattr(outlet.chat, method)

    async def spoilt(*arguments, **options):
        if when(*arguments):
            raise error
        return await real(*arguments, **options)

    setattr(outlet.chat, method, spoilt)


async def test_a_refused_answer_goes_to_its_person_and_the_room_is_told(outlet, slack):
    slack.fail("refuse")
    answer(outlet, slack, "The figures.")
    assert (await slack.message("The figures.")).room == f"D{slack.sender}"
    assert (await slack.message("refused the answer of task k7m2")).room == slack.room


async def test_a_passing_error_on_the_way_to_its_person_does_not_lose_it(outlet, slack):
    failures = iter([True, True])
    spoil(outlet, "direct_place", OutcomeUnknown("502"), lambda _: next(failures, False))
    slack.removed_from.add(slack.room)
    answer(outlet, slack, "The figures.")
    assert (await slack.message("The figures.")).room == f"D{slack.sender}"


async def test_an_answer_that_keeps_failing_lets_others_pass_and_is_not_given_up(
    outlet, slack, monkeypatch
):
    monkeypatch.setattr(courier, "_LONGEST_BACKOFF", 0.2)
    spoil(
        outlet, "post", OutcomeUnknown("500"), lambda _, p: "odd" in p.payload and not slack.posted
    )
    answer(outlet, slack, "odd")
    answer(outlet, slack, "plain")
    await slack.message("odd")
    assert [message.text for message in slack.posted] == ["plain", "odd"]


async def test_an_answer_that_breaks_the_adapter_is_not_lost_in_silence(outlet, slack):
    spoil(outlet, "post", KeyError("a fault"), lambda _, part: "odd" in part.payload)
    answer(outlet, slack, "odd")
    assert (await slack.message("refused the answer of task k7m2")).room == slack.room


async def test_a_long_answer_whose_file_is_refused_comes_as_messages(outlet, slack):
    slack.scopes.remove("files:write")
    lines = [f"Line {number} " + "x" * 900 for number in range(70)]
    answer(outlet, slack, "\n\n".join(lines))
    await slack.message(lines[-1])
    shown = "\n".join(message.text for message in slack.posted)
    assert all(shown.count(line) == 1 for line in lines)


async def test_files_outlast_a_restart_beside_the_database_and_go_once_sent(
    outlet, slack, tmp_path
):
    outlet.courier.opened.clear()
    for name in ("kept", "lost"):
        await outlet.send_file(request(slack), File(f"{name}.txt", name.encode() * 100_000))
    await outlet.close()
    spool = tmp_path / "spool"
    assert not any(b"keptkept" in file.read_bytes() for file in tmp_path.glob("state.db*"))
    next(file for file in spool.iterdir() if b"lost" in file.read_bytes()).rename(spool / "stray")

    with closing(Store(Home(tmp_path / "config.toml", tmp_path))) as store:
        restarted = Outlet("slack", outlet.chat, outlet.composer, store, Spool(spool))
        restarted.courier.opened.set()
        await slack.message("lost.txt was lost in a restart")
        await restarted.flush(60)
        await restarted.close()
        assert [m.file for m in slack.posted if m.file] == [b"kept" * 100_000]
        assert (store.letters.unsent("slack"), [*spool.iterdir()]) == ([], [])
