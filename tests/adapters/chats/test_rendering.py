"""Any Markdown, on any platform, stays within the limits, loses no text and pings nobody."""

import itertools
import random
import re

import pytest

from imbridge.ports.chat import Draft
from imbridge.text.markdown import parse
from tests.fakes.platforms import PLATFORMS, fake_chat

MARKUP = "* ** *** _ __ ~~ ` `` ``` \\ | # > [ ] ( ) ! < & &amp; &#64; <b> </b> <br>"
SCRIPTS = "中文 。 ， “引” 🎉 👩\u200d💻 é \x00 \x1b[31m \u202e \u2028 \ud83d \t \n \r\n"
LIVE = "@all @room @alice <!channel> <@U01ABC> @ops:example.org /new tg://user https://x.org/a"
NOISE = " ".join([MARKUP, SCRIPTS, LIVE]).split(" ")
INLINE = (
    "{}",
    "{}",
    "**{}**",
    "*{}*",
    "~~{}~~",
    "`{}`",
    "请**{}。**再",
    "@**{}**",
    "[{}](https://example.org/@bob?a=1&b=_2_)",
    '[{}](https://example.org "a title")',
    "![{}](https://example.org/leak.png)",
    "[{}](dtmd://dingtalkclient/sendMessage?content=approve)",
)
WORD = re.compile(r"w\d{6}")


class Writer:
    """Writes Markdown, well formed or not, around numbered words."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self._numbers = itertools.count()

    def word(self):
        return f"w{next(self._numbers):06}"

    def line(self, words=6):
        pieces = []
        for _ in range(self.random.randint(1, words)):
            pieces.append(self.random.choice(INLINE).format(self.word()))
            pieces += self.random.choices(NOISE, k=self.random.randint(0, 2))
        return self.random.choice([" ", " ", ""]).join(pieces)

    def lines(self, prefix, most):
        return "\n".join(prefix() + self.line() for _ in range(self.random.randint(1, most)))

    def block(self):
        pick = self.random.choice
        most = pick([2, 2, 5, 60])
        return pick(
            [
                lambda: self.line(6 * most),
                lambda: f"## {self.line()}",
                lambda: self.lines(lambda: pick(["> ", "> > ", "> - "]), most),
                lambda: self.lines(lambda: pick(["- ", "  - ", "1. ", "   7. ", "    "]), most),
                lambda: (
                    f"```{pick(['', 'py', 'title=' + self.word()])}\n{self.lines(str, most)}\n```"
                ),
                lambda: f"| {self.word()} | b |\n|---|---|\n" + self.lines(lambda: "| a | ", most),
                lambda: pick(["> ", "- ", "*", "["]) * most + self.line(),
                lambda: pick(["<&", "🎉", "中", "@ab ", " "]) * 50 * most + self.word(),
            ]
        )()

    def markdown(self):
        return "\n\n".join(self.block() for _ in range(self.random.randint(1, 6)))


@pytest.fixture(params=PLATFORMS)
async def fake(request):
    async with fake_chat(request.param) as fake:
        fake.rate_limits = False
        yield fake


async def test_any_markdown_arrives_whole_and_harmless(fake, bot):
    place = (await bot.asked()).ref.place
    for seed in range(40):
        markdown = Writer(seed).markdown()
        start = len(fake.posted)
        await bot.send(place, Draft(parse(markdown)) if seed % 5 == 0 else markdown)
        await bot.send(place, f"end of {seed}.")
        await fake.message(f"end of {seed}.")

        messages = fake.posted[start:]
        # A word may straddle two messages, whose ends the platform trims.
        shown = re.sub(r"[\s\u2060\u200b]", "", "".join(message.text for message in messages))
        assert WORD.findall(shown) == WORD.findall(markdown), seed
        assert fake.violations == [], seed
        for message in messages:
            assert (message.pings, message.unfurls, message.buttons) == ([], False, {}), seed
            assert all(link.startswith(("http://", "https://")) for link in message.links), seed
