"""No answer takes long to render, and no waiting file takes memory."""

import asyncio
import tracemalloc

import pytest

from approvals_cards import Button, Card
from imbridge.delivery.live_card import LiveCard
from imbridge.ports.chat import File
from imbridge.ports.split import plain
from tests.delivery.sending import SECRET, answer, card, request, texts

TABLES = ("|" + "a|" * 256 + "\n|" + "-|" * 256 + "\n" + "|a\n" * 256 + "\n") * 6
LIST = "".join(f"- item {number} of **an ordinary** list\n" for number in range(2750))


@pytest.mark.parametrize(
    "text", [TABLES, LIST, "*a* " * 3000, "[" * 9000], ids=["tables", "list", "marks", "brackets"]
)
async def test_what_is_too_much_to_render_comes_as_its_start_and_a_file(outbox, fake, text):
    rendered, render = [], outbox.chat.render

    def measured(document):
        rendered.extend(map(plain, document.blocks))
        return render(document)

    outbox.chat.render = measured
    answer(outbox, fake, f"Here it is.\n\n{text}\n{SECRET}")
    file = await fake.until(lambda: next((m for m in fake.posted if m.file), None))
    assert file.file.decode() == f"Here it is.\n\n{text}\n[masked]"
    assert "Here it is." in texts(fake)[0]
    assert "The whole answer is in the file" in texts(fake)[-2]
    assert len("".join(rendered)) < 5000
    assert fake.violations == []


async def test_an_ordinary_long_answer_is_still_formatted_in_messages(outbox, fake):
    items = [
        f"- **Step {n}**: change `cart.py`, and then run all its tests again" for n in range(99)
    ]
    rows = [f"| case {n} | passed | 0.{n} s |" for n in range(30)]
    answer(outbox, fake, "\n".join([*items, "", "| a | b | c |", "|-|-|-|", *rows, "", "The end"]))
    await fake.message("The end")
    assert not any(message.file or "**" in message.text for message in fake.posted)


async def test_a_cards_large_diff_is_never_rendered(outbox, fake):
    sizes, render = [], outbox.chat.render

    def measured(body):
        sizes.append(len(repr(body)))
        return render(body)

    outbox.chat.render = measured
    diff = "+ a line\n" * 20_000
    asking = Card("May I?", diff + SECRET, "diff", buttons=(Button("Approve", "t", "approve"),))
    LiveCard(outbox, request(fake).address, "k7m2", "ABCD").post(asking, asking, pytest.fail)
    assert "looks like a secret" in (await fake.message("May I?")).text
    assert [m.file for m in fake.posted if m.file] == [f"{diff}[masked]".encode()]
    assert max(sizes) < 2000


async def test_while_uploads_hang_files_wait_on_disk_and_hold_nobody_up(outbox, fake, tmp_path):
    size, released, upload = 2 * 2**20, asyncio.Event(), outbox.chat.upload

    async def hanging(place, file, *, key):
        await released.wait()
        return await upload(place, File(file.name, file.content[:9]), key=key)

    outbox.chat.upload, fake.rate_limits = hanging, False
    tracemalloc.start()
    try:
        for number in range(12):
            room = (fake.room, fake.other_room)[number % 2]
            asked = request(fake, task=f"t{number}", room=room)
            await outbox.send_file(asked, File(f"{number}.bin", bytes(size)))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 4 * size
    assert sum(file.stat().st_size for file in tmp_path.glob("state.db*")) < size

    answer(outbox, fake, "Another task's answer")
    await fake.message("Another task's answer")
    assert await card(outbox, fake, "May I?", task="t0").arrival
    released.set()
    await fake.until(lambda: sum(bool(message.file) for message in fake.posted) == 12)
