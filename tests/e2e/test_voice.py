"""A spoken request, from a platform's own kind of voice note to the agent, with the real model."""

import pytest

from tests.voice import clips


@pytest.mark.parametrize("platform", ["discord", "feishu"])
async def test_a_voice_note_becomes_a_transcript_and_a_turn(team):
    team.config["voice"] = {"model": str(clips.model()), "language": "en"}
    await team.with_claude().start()
    await team.chat.voice(team.sender.id, clips.spoken())
    assert "London" in (await team.hears("🎤")).text
    await team.hears("OK")
    assert "London" in team.prompts().partition("<voice-note")[2]
