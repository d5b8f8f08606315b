"""The work that people ask for during the storm, and what each of them sees of it."""

import time
from dataclasses import dataclass, field

from tests.fakes.chat import FakeChat, Sent

# It leaves a mark each time it starts, and a grandchild in a session of its own.
SCRIPT = """
echo "$1" >> started
setsid sleep 600 >/dev/null 2>&1 &
sleep "$2"
echo "finished job $1."
"""
# A message counts as the first of these that it holds.
_RESULTS = {
    "Say resume": "interrupted",
    "finished job": "finished",
    "command was not run": "not run",
}
_MOST_CLICKS = 4
_CLICK_AGAIN_SECONDS = 3


@dataclass
class Job:
    """One person's only request, in a direct message, so that each reply has one cause."""

    number: int
    chat: FakeChat
    button: str | None  # None: a rule allows it
    seconds: float
    sent: Sent | None = None
    clicks: list[float] = field(default_factory=list)

    @property
    def user(self):
        return self.chat.user(self.number)

    @property
    def messages(self):
        return [message for message in self.chat.posted if message.room == self.sent.room]

    @property
    def results(self):
        texts = [m.text for m in self.messages if not m.first_buttons and "Working" not in m.text]
        found = ([result for words, result in _RESULTS.items() if words in text] for text in texts)
        return [results[0] for results in found if results]

    @property
    def is_owed_a_result(self):
        """DingTalk drops what nobody is there to take. The others keep it until it is taken."""
        return self.chat.name != "dingtalk" or self.chat.was_acknowledged(self.sent)

    async def ask(self):
        script = "asks.sh" if self.button else "allowed.sh"
        self.sent = await self.chat.direct(self.user, f"!sh {script} {self.number} {self.seconds}")

    async def click(self):
        """As people do: again, if nothing seems to happen."""
        cards = [message for message in self.messages if message.buttons]
        due = not self.clicks or time.monotonic() - self.clicks[-1] > _CLICK_AGAIN_SECONDS
        if cards and due and len(self.clicks) < _MOST_CLICKS:
            self.clicks.append(time.monotonic())
            await self.chat.click(self.user, cards[-1], self.button)
