"""The README's conversation is played against the product, and must come out the same."""

import json
import re

import pytest

from imbridge.common.codes import CARD_CODE, TASK_ID
from tests.fakes.anthropic_mock import serve
from tests.fakes.forge import hosted
from tests.team import run, say
from tests.tools import ROOT

REQUEST = "free shipping should start at 50, not above it. Fix it and open a PR"
ANSWER = "`>` should have been `>=` in `shipping.py`."
TITLE = "Start free shipping at 50"
REVIEW = "Please add a test for 49."
CHANGING = (
    r"\b[0-9a-f]{7,12}\b",
    rf"\b{TASK_ID}\b",
    rf"\b{CARD_CODE}\b",
    r"\d\d:\d\d \S+",
    r"\b[\d.]+ s\b",
    r"\$[\d.]+",
)


def steady(text):
    return re.sub("|".join(CHANGING), "…", text)


def line(speaker, text):
    lines = filter(None, text.splitlines())
    return "\n".join(f"{'' if number else speaker:<10}{each}" for number, each in enumerate(lines))


def play_the_model(body):
    """Turn the request into a script for the model's stand-in."""
    script = (
        run(f"sed -i 's/> 50/>= 50/' shipping.py && sh check.sh && git commit -qam '{TITLE}'")
        + run(f"imbridge-chat pr '{TITLE}'")
        + say(ANSWER)
    )
    messages = json.dumps(body["messages"]).replace(REQUEST, json.dumps(script)[1:-1])
    body["messages"] = json.loads(messages)


@pytest.mark.parametrize("platform", ["slack"])
async def test_the_conversation_in_the_readme_is_real(team, tmp_path):
    team.file("shipping.py", "def is_free(total):\n    return total > 50\n")
    team.file("check.sh", "grep -q '>= 50' shipping.py\n")
    team.with_git()
    # Names are looked up in turn, so once one more is asked for, the sender's is known.
    team.config["chats"]["slack"]["senders"] = [team.sender.id, team.stranger.id]
    async with serve(on_request=play_the_model) as team.rig.url, hosted("gitea", tmp_path) as forge:
        await forge.publish(team.project)
        team.settings |= {"level": "contained", "base": "origin/main", "check": "sh check.sh"}
        team.settings["forge"] = forge.settings()
        await team.with_claude().start()
        await team.chat.until(lambda: team.chat.calls["users.info"] == 4)
        await team.sender.mentions(REQUEST)
        answer = await team.hears("should have been")
        card = await team.next_card()
        shown = card.text.replace("@U0ADA @U0BEA", "@Ada @Bea")  # a client shows their names
        waiting = f"{shown}\n{'  '.join(f'[{label}]' for label in card.buttons)}"
        await team.approver.clicks(card, "Approve")
        opened = await team.hears("is open")
        await team.shows(card, "Approved by")
        await forge.comment(1, REVIEW)
        review = await team.hears(REVIEW)

    (verdict,) = (each for each in card.text.splitlines() if "Approved by" in each)
    played = "\n\n".join(
        [
            line("sender", f"@imbridge {REQUEST}"),
            line("imbridge", answer.text),
            line("imbridge", waiting),
            line("approver", f"clicks Approve, and the buttons give way to:\n{verdict}"),
            line("imbridge", opened.text),
            line("imbridge", review.text),
        ]
    ).replace(f"{forge.url}/{forge.repository}", "https://git.example.org/acme/shop")
    print(played)  # to paste into the README when the wording changes
    assert steady(played) in steady((ROOT / "README.md").read_text())
