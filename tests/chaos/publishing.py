"""People who want pull requests, and what must hold on the forge afterwards."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.jobs import Job, result_in

# Any other reply to `pr` is its result.
_NO_RESULT = (
    *("The diff for", ".diff", "Done in", "Ended after", "Interrupted.", "Queued", "queued"),
    *("is open:", "is still waiting", "That card", "did not confirm"),
    "finished job",
)
_DISK_NOTICE = "The bridge's disk is full, so agents"  # ends a reply, or stands alone
_TIMES = 2  # once more, whatever came of the first


@dataclass
class PullJob(Job):
    """Once the command has finished, this person says `pr`, and then says it again."""

    wishes: list = field(default_factory=list)  # each `pr`, and when it was said
    approved: list = field(default_factory=list)  # the cards' texts at the time

    @property
    def kind(self):
        return "pull request"

    @property
    def results(self):
        """Of the command. A late copy of one is told from an answer to `pr` by its text."""
        end = self.wishes[0][1] if self.wishes else math.inf
        own = (each for each in self.replies if each.at < end or "finished job" in each.text)
        return [result for message in own if (result := result_in(message))]

    @property
    def requests(self):
        return 1 + len(self.wishes)

    @property
    def is_done(self):
        if "finished" not in self.results:
            return bool(self.results)
        return len(self.wishes) == _TIMES and self._is_answered

    @property
    def is_owed_a_result(self):
        return self.was_taken(self.wishes[-1][0] if self.wishes else self.sent)

    @property
    def _is_answered(self):
        later = (each.text for each in self.replies if each.at > self.wishes[-1][1])
        own = (text.partition(_DISK_NOTICE)[0].strip() for text in later)
        return any(text and not any(words in text for words in _NO_RESULT) for text in own)

    async def tend(self):
        await super().tend()
        is_due = self._is_answered if self.wishes else "finished" in self.results
        if is_due and len(self.wishes) < _TIMES:
            now = time.monotonic()
            self.wishes.append((await self.chat.direct(self.user, "pr"), now))

    async def decide(self, card):
        approves = self.number % 5 != 3
        if approves:
            self.approved.append(card.text)
        await self.chat.click(self.user, card, "Approve" if approves else "Deny")


async def breaches(forge, jobs, main):
    """`main` is the commit that the forge had at first."""
    pulls, branches = await forge.pulls(), await forge.branches()
    shown = [text for job in jobs if isinstance(job, PullJob) for text in job.approved]
    found = ["The forge's main branch has changed."] * (branches.pop("main") != main)
    for branch, commit in branches.items():
        commits = (await forge.read("rev-list", f"{main}..{commit}")).split()
        files = (await forge.changes(main, commit))[1]
        parts = [f"at {commit[:12]}", branch, *(each[:7] for each in commits), *files]
        if not any(all(part in text for part in parts) for text in shown):
            found.append(f"No approved card showed all of {branch}.")
        if files != ["started"]:
            found.append(f"{branch} has more than its task's work: {files}")
    for pull in pulls:
        if not any(f"Title: {pull.title}" in text and pull.head in text for text in shown):
            found.append(f"No approved card showed pull request {pull.number}.")
    heads = Counter(pull.head for pull in pulls)
    return found + [
        f"{head} has {count} pull requests." for head, count in heads.items() if count > 1
    ]
