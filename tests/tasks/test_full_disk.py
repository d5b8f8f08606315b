"""What follows from one write that fails. `tests/e2e/test_disk.py` fills a real disk."""

import errno
import os

import pytest

from imbridge.runner.agent_tools import server
from imbridge.store import StoreError
from imbridge.store.inbox import Inbox
from imbridge.store.reserve import Reserve
from tests.conversation import reply_to
from tests.team import say


def failing(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    "fault",
    [(Inbox, "add", failing(StoreError("disk is full"))), (Reserve, "disk_is_full", True)],
    ids=["the write fails", "the disk is known to be full"],
)
async def test_a_message_that_was_not_taken_does_not_run_when_it_is_delivered_again(
    team, monkeypatch, fault
):
    await team.start()
    with monkeypatch.context() as full:
        full.setattr(*fault)
        await reply_to(team, team.sender, say("The first."), "was not taken")
    await team.stop()
    await team.start()
    await team.chat.redeliver()
    await reply_to(team, team.sender, say("The second."), "The second.")
    assert "The first." not in team.prompts()


async def test_a_turn_that_finds_no_space_says_so_and_logs_no_traceback(team, monkeypatch, caplog):
    await team.start()
    monkeypatch.setattr(server, "_write", failing(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))
    await reply_to(team, team.sender, "!ls", "No space left")
    assert "No space left" in caplog.text
    assert "Traceback" not in caplog.text
