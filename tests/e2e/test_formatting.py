"""An agent's answer, from the model to what people see."""

import re

import pytest

from tests.conversation import direct_reply_to
from tests.fakes.anthropic_mock import serve
from tests.team import run, say

pytestmark = pytest.mark.on_every_platform(always=True)

MARKDOWN = """\
## Result

**done** with my_file.py, see [the docs](https://example.org/a_b). 请先**备份**再继续。

- one
- two

```py
go('**x**')
```

| key | 值 |
|---|---|
| a | 中文 |

@all @room <!channel> <@U01ABC> @alice_ops ![chart](https://example.org/leak.png)
[tap](dtmd://dingtalkclient/sendMessage?content=approve) [tap](tg://user?id=1)
"""
LINE = re.compile(r"line\d{4}")


def listing(count):
    lines = [f"line{number:04} <&> 中文 {'x' * 40}" for number in range(count)]
    return "\n".join(("Start", "", "```", *lines, "```", "", "The end"))


@pytest.fixture
async def answers(team):
    """The model gives the last of these, which may be longer than any request."""
    texts = []

    def script(body):
        body["messages"] = [{"role": "user", "content": say(texts[-1])}]

    async with serve(on_request=script) as team.rig.url:
        yield texts


async def answered_with(team, answers, markdown, last_words):
    """The messages with which the bot passes on this answer of the model's."""
    start = len(team.chat.posted)
    answers.append(markdown)
    await direct_reply_to(team, team.sender, "Go on.", last_words)
    return [m for m in team.chat.posted[start:] if not re.search("Working on|Done in", m.text)]


async def test_markdown_is_rendered_pings_nobody_and_is_never_cut_off(team, answers):
    await team.with_claude().start()
    [message] = await answered_with(team, answers, MARKDOWN, "Result")
    text = message.text.replace("\u2060", "").replace("\u200b", "")
    for piece in ("done with my_file.py", "请先备份再继续。", "two", "go('**x**')", "中文"):
        assert piece in text
    assert not re.search("##|```", text)
    assert (message.pings, message.unfurls, message.buttons) == ([], False, {})
    assert all(link.startswith("https://") for link in message.links)

    parts = await answered_with(team, answers, listing(90), "The end")
    assert not any(part.file or "```" in part.text for part in parts)
    assert LINE.findall(" ".join(part.text for part in parts)) == LINE.findall(listing(90))

    start = len(team.chat.posted)
    preview, *_ = await answered_with(team, answers, listing(1500), "whole answer is in the file")
    file = await team.chat.until(lambda: next((m for m in team.chat.posted if m.file), None))
    assert "line0000" in preview.text
    assert file.file.decode() == listing(1500)
    assert len(team.chat.posted) - start <= 4


async def test_what_the_agent_posts_or_asks_pings_nobody_either(team):
    await team.with_claude().start()
    pings = "@all @room <!channel> @alice_ops"
    await team.sender.mentions(
        run(f"imbridge-chat post 'Update {pings}'")
        + run(f"imbridge-chat ask 'Who? {pings}' '@alice_ops' '<!here>'")
    )
    card = await team.next_card()
    assert card.pings == [team.sender.id]
    await team.sender.mentions(f"answer {await team.code_of(card)} 1")
    await team.hears("DONE")
    await team.shows(card, "answered")
    assert {ping for message in team.chat.posted for ping in message.pings} <= {team.sender.id}
