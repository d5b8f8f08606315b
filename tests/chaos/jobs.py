"""The work that people ask for during the storm, and what each of them sees of it."""

import time
from dataclasses import dataclass, field

from tests.fakes.chat import FakeChat, Sent

# It leaves a mark each time it starts, and a grandchild in a session of its own.
SCRIPT = """
echo "$1" >> started || { echo "No space left for the mark."; exit 1; }
setsid sleep 600 >/dev/null 2>&1 &
sleep "$2"
echo "finished job $1."
"""
RULES = [
    {"action": "allow", "command": "sh allowed.sh"},
    {"action": "ask", "command": "sh asks.sh"},
]
# The storm checks that the disk was full, since some of these do not say so.
_DISK_ERRORS = ("was not taken", "No space left", "its database", "cannot be used", " failed: ")
# A message counts as the first of these that it holds.
_RESULTS = {
    "Say resume": "interrupted",
    "finished job": "finished",
    "command was not run": "not run",
    "too old to act on": "too old",
    **dict.fromkeys(_DISK_ERRORS, "disk full"),
}
_MOST_CLICKS = 4
_CLICK_AGAIN_SECONDS = 3


@dataclass
class Job:
    """One person's only command, in a direct message, so that each reply has one cause."""

    number: int
    chat: FakeChat
    project: str
    button: str | None  # None: a rule allows it
    seconds: float
    sent: Sent | None = None
    asked_at: float = 0
    clicks: dict[str, list[float]] = field(default_factory=dict)  # by the card's id

    @property
    def kind(self):
        return self.project

    @property
    def user(self):
        return self.chat.user(self.number)

    @property
    def person(self):
        return f"{self.chat.name}:{self.user}"

    @property
    def command(self):
        return f"!sh {'asks.sh' if self.button else 'allowed.sh'} {self.number} {self.seconds}"

    @property
    def messages(self):
        return [message for message in self.chat.posted if message.room == self.sent.room]

    @property
    def cards(self):
        return [message for message in self.messages if message.first_buttons]

    @property
    def replies(self):
        """What is neither a card nor progress."""
        return [m for m in self.messages if not m.first_buttons and "Working" not in m.text]

    @property
    def results(self):
        return [result for message in self.replies if (result := result_in(message))]

    @property
    def requests(self):
        """How many turns this person has asked for."""
        return 1

    @property
    def is_done(self):
        return bool(self.results)

    @property
    def is_owed_a_result(self):
        return self.was_taken(self.sent)

    def was_taken(self, sent):
        """DingTalk drops what nobody is there to take. The others keep it until it is taken."""
        return self.chat.name != "dingtalk" or self.chat.was_acknowledged(sent)

    async def ask(self):
        self.sent = await self.chat.direct(self.user, f"project {self.project}: {self.command}")

    async def tend(self):
        """Click the latest card. As people do, again if nothing seems to happen."""
        for card in [card for card in self.cards if card.buttons][-1:]:
            clicks = self.clicks.setdefault(card.id, [])
            is_due = not clicks or time.monotonic() - clicks[-1] > _CLICK_AGAIN_SECONDS
            if is_due and len(clicks) < _MOST_CLICKS:
                clicks.append(time.monotonic())
                await self.decide(card)

    async def decide(self, card):
        await self.chat.click(self.user, card, self.button)


def result_in(message, results=_RESULTS):
    return next((result for words, result in results.items() if words in message.text), None)
