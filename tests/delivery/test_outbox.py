"""What becomes of an answer that the platform will not take, with the real Slack adapter."""

import pytest

from imbridge.ports.chat import File, OutcomeUnknown
from tests.delivery.sending import answer, request, spoil

pytestmark = pytest.mark.parametrize("platform", ["slack"])


async def test_a_refused_answer_goes_to_its_person_and_the_room_is_told(outbox, fake):
    fake.fail("refuse")
    answer(outbox, fake, "The figures.")
    assert (await fake.message("The figures.")).room == f"D{fake.sender}"
    assert (await fake.message("refused the answer of task k7m2")).room == fake.room


async def test_a_long_answer_takes_its_file_along_to_its_person(outbox, fake):
    fake.removed_from.add(fake.room)
    answer(outbox, fake, "word " * 5000)
    file = await fake.message("answer.md")
    assert (file.room, file.file) == (f"D{fake.sender}", b"word " * 5000)


async def test_a_passing_error_on_the_way_to_its_person_does_not_lose_it(outbox, fake):
    failures = iter([True, True])
    spoil(outbox, "direct_place", OutcomeUnknown("502"), lambda _: next(failures, False))
    fake.removed_from.add(fake.room)
    answer(outbox, fake, "The figures.")
    assert (await fake.message("The figures.")).room == f"D{fake.sender}"


async def test_an_answer_that_breaks_the_adapter_is_not_lost_in_silence(outbox, fake):
    spoil(outbox, "post", KeyError("a fault"), lambda _, part: "odd" in part.payload)
    answer(outbox, fake, "odd")
    assert (await fake.message("refused the answer of task k7m2")).room == fake.room


async def test_a_long_answer_whose_file_is_refused_comes_as_messages(outbox, fake):
    fake.scopes.remove("files:write")
    fake.rate_limits = False
    lines = [f"Line {number} " + "x" * 900 for number in range(60)]
    answer(outbox, fake, "\n\n".join(lines))
    await fake.message(lines[-1])
    shown = "\n".join(message.text for message in fake.posted)
    assert all(shown.count(line) == 1 for line in lines)


async def test_files_outlast_a_restart_beside_the_database_and_go_once_sent(
    outbox, new_outbox, fake, tmp_path
):
    outbox.sender.opened.clear()
    for name in ("kept", "lost"):
        await outbox.send_file(request(fake), File(f"{name}.txt", name.encode() * 100_000))
    answer(outbox, fake, "start " * 1000 + "tail" * 100_000)
    await outbox.close()
    spool = tmp_path / "spool"
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("state.db*"))
    assert (b"keptkept" in stored, b"tailtail" in stored) == (False, False)
    next(file for file in spool.iterdir() if b"lost" in file.read_bytes()).rename(spool / "stray")

    restarted = await new_outbox()
    await fake.message("lost.txt was lost in a restart")
    await restarted.flush(60)
    assert [m.file[-8:] for m in fake.posted if m.file] == [b"keptkept", b"tailtail"]
    assert [*spool.iterdir()] == []
    assert (await new_outbox()).idle
