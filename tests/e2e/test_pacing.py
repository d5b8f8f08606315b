"""Under pressure the bridge keeps to the platform's quota, and spends it on what matters.

The stand-ins note each request past a quota as a violation, which fails the test.
"""

import pytest

from tests.team import eventually


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_burst_is_answered_once_each_within_the_quota_and_a_card_goes_first(team):
    chat = team.chat
    team.config["limits"]["requests_per_minute"] = 100
    await team.start()
    for _ in range(30):
        await team.sender.mentions("whoami")
    await chat.until(lambda: len(chat.posted) == 20)
    await team.approver.mentions("!rm README.md")
    await team.sender.mentions("!echo elsewhere", room=chat.other_room)
    elsewhere, card = await team.hears("elsewhere"), await team.next_card()
    await chat.until(lambda: sum("a sender" in message.text for message in chat.posted) == 30)
    here = [message for message in chat.posted if message.room == chat.room]
    assert here.index(card) == 20
    assert elsewhere.at < card.at
    assert len({message.thread for message in here}) == len(here) == 31


async def test_status_leaves_the_quota_to_the_answers_and_the_room_hears_of_the_queue(team):
    chat = team.chat
    team.config["limits"]["parallel_tasks"] = 1
    crowd = [chat.user(number) for number in range(12)]
    team.config["chats"]["telegram"]["senders"] = crowd
    for user in crowd:
        await chat.mention(user, f"!echo for {user}")
    await team.start()
    await eventually(lambda: len(team.audit("turn")) == len(crowd))
    for user in crowd:
        await team.hears(f"for {user}")
    texts = [message.text for message in chat.posted]
    assert sum("Queued as number" in text for text in texts) == 4
    assert sum("Each will be answered in its turn" in text for text in texts) == 1


async def test_whoever_finds_the_queue_full_is_told_and_the_rest_is_answered(team):
    team.config["limits"]["queued_requests"] = 2
    await team.start()
    await team.approver.mentions("pause")
    for word in ("one", "two", "three"):
        refused = await team.sender.mentions(f"!echo job {word}")
    assert (await team.hears("The queue is full")).reply_to == refused.id
    await team.approver.mentions("resume")
    await team.hears("job one")
    await team.hears("job two")
    assert len(team.audit("request")) == 2


async def test_progress_that_is_throttled_is_dropped_and_the_whole_answer_comes_once(team):
    chat = team.chat
    team.file("job.sh", "until [ -e go ]; do date +%N; sleep 0.2; done; echo The end.")
    team.settings["rules"] = [{"action": "allow", "command": "sh job.sh"}]
    await team.start()
    await team.sender.mentions("!sh job.sh")
    progress = await chat.message("Working on task")
    chat.fail("throttle", 3)
    edits = chat.calls["editMessageText"]
    await chat.until(lambda: chat.calls["editMessageText"] > edits)
    team.file("go")
    answer = await team.hears("The end.")
    await team.shows(progress, "Done in")
    assert chat.posted == [progress, answer]
