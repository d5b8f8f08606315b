"""The README's conversation is played against the product, and must come out the same."""

import json
import re

import pytest

from imbridge.common.codes import CARD_CODE, TASK_ID
from tests.fakes.anthropic_mock import serve
from tests.team import run, say
from tests.tools import ROOT

REQUEST = "free shipping should start at 50, not above it. Fix it and run the check"
ANSWER = "`>` should have been `>=` in `shipping.py`. The check passes now."
CHANGING = (
    rf"\b{TASK_ID}\b",
    rf"\b{CARD_CODE}\b",
    r"(?<=audit )\w+",
    r"\d\d:\d\d \S+",
    r"\b[\d.]+ s\b",
    r"\$[\d.]+",
)


def steady(text):
    return re.sub("|".join(CHANGING), "…", text)


def line(speaker, text):
    return "\n".join(
        f"{'' if number else speaker:<10}{each}".rstrip()
        for number, each in enumerate(text.strip().splitlines())
    )


def play_the_model(body):
    """Turn the request into a script for the model's stand-in."""
    script = run("sed -i 's/> 50/>= 50/' shipping.py") + run("sh check.sh") + say(ANSWER)
    messages = json.dumps(body["messages"]).replace(REQUEST, json.dumps(script)[1:-1])
    body["messages"] = json.loads(messages)


@pytest.mark.parametrize("platform", ["slack"])
async def test_the_conversation_in_the_readme_is_real(team):
    team.file("shipping.py", "def is_free(total):\n    return total > 50\n")
    team.file("check.sh", "grep -q '>= 50' shipping.py\n")
    # Names are looked up in turn, so once one more is asked for, the sender's is known.
    team.config["chats"]["slack"]["senders"] = [team.sender.id, team.stranger.id]
    async with serve(on_request=play_the_model) as team.rig.url:
        await team.with_git().with_claude().start()
        await team.chat.until(lambda: team.chat.calls["users.info"] == 4)
        await team.sender.mentions(REQUEST)
        card = await team.next_card()
        shown = card.text.replace("@U0ADA @U0BEA", "@Ada @Bea")  # a client shows their names
        waiting = f"{shown}\n{'  '.join(f'[{label}]' for label in card.buttons)}"
        await team.approver.clicks(card, "Approve")
        answer = await team.hears("passes now")
        await team.shows(card, "Approved by")

    (verdict,) = (each for each in card.text.splitlines() if "Approved by" in each)
    played = "\n\n".join(
        [
            line("sender", f"@imbridge {REQUEST}"),
            line("imbridge", waiting),
            line("approver", f"clicks Approve, and the buttons give way to:\n{verdict}"),
            line("imbridge", answer.text),
        ]
    )
    print(played)  # to paste into the README when the wording changes
    assert steady(played) in steady((ROOT / "README.md").read_text())
