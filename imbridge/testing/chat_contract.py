"""What the bridge needs of every chat adapter, as tests for pytest and pytest-asyncio."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from imbridge.api import Bridge
from imbridge.testing.agent import ScriptedAgent
from imbridge.testing.platform import FakePlatform

_AWKWARD = "echo '@all @here <b>&amp;</b> *a* _b_ `c` [x](y)' 测试 🎉"


class ChatContract:
    """Subclass it as `TestSomething`, beside a fixture `platform` that gives a `FakePlatform`."""

    async def test_a_mention_arrives_as_typed_and_once(
        self, platform: FakePlatform, tmp_path: Path
    ) -> None:
        async with _running(platform, tmp_path) as (_, agent):
            await platform.mention(platform.sender, f"{_AWKWARD} SAY{{First.}}")
            await platform.message("First.")
            await platform.redeliver()
            await platform.mention(platform.sender, "SAY{Second.}")
            await platform.message("Second.")
        assert _AWKWARD in agent.prompts[0], f"the text was changed: {agent.prompts[0]!r}"
        assert len(agent.prompts) == 2, "a repeated message must keep its `key`"

    async def test_each_message_names_its_real_sender(
        self, platform: FakePlatform, tmp_path: Path
    ) -> None:
        async with _running(platform, tmp_path) as (_, agent):
            await platform.mention(platform.stranger, "SAY{Obeyed.}")
            await platform.mention(platform.sender, "SAY{Heard.}")
            await platform.message("Heard.")
        (prompt,) = agent.prompts
        assert platform.sender in prompt, f"the sender is wrong: {prompt!r}"

    async def test_a_card_shows_its_call_and_only_an_approver_decides_it(
        self, platform: FakePlatform, tmp_path: Path
    ) -> None:
        command = f"{_AWKWARD}; rm old.txt"
        async with _running(platform, tmp_path):
            await platform.mention(platform.sender, f"RUN{{{command}}} SAY{{Finished.}}")
            card = await platform.card("rm old.txt")
            assert command in _legible(card.text), f"the call was changed: {card.text!r}"
            assert not {"@all", "@here", "all", "here"} & {*card.pings}, "the call pings people"
            await platform.click(platform.sender, card, "Deny")
            await platform.click(platform.approver, card, "Approve")
            await platform.message("Finished.")
            await platform.until(lambda: "Approved by" in card.text and not card.buttons)
        assert not (tmp_path / "project/old.txt").exists(), "a sender's click decided the card"

    async def test_a_programs_task_is_answered_whole_in_its_room(
        self, platform: FakePlatform, tmp_path: Path
    ) -> None:
        lines = [f"Line {number} of the answer, which is a long one." for number in range(150)]
        async with _running(platform, tmp_path) as (bridge, _):
            script = "SAY{" + "\n\n".join(lines) + "}"
            await bridge.submit(script, room=f"{platform.name}:{platform.room}")
            await platform.until(
                lambda: any(lines[-1] in m.text or m.file for m in platform.posted)
            )
        shown = "".join(m.file.decode() if m.file else _legible(m.text) for m in platform.posted)
        assert [line for line in lines if line not in shown] == [], "lines were lost"
        assert {message.room for message in platform.posted} == {platform.room}


@asynccontextmanager
async def _running(
    platform: FakePlatform, folder: Path
) -> AsyncIterator[tuple[Bridge, ScriptedAgent]]:
    project, agent = folder / "project", ScriptedAgent()
    project.mkdir()
    (project / "old.txt").touch()
    config = {
        "chats": {platform.name: platform.settings()},
        "projects": {"shop": {"path": project, "agent": agent.name, "sandbox": "off"}},
        "limits": {"spare_agents": 0},
    }
    chats = {platform.name: platform.adapter} if platform.adapter else {}
    async with Bridge(
        config, state=folder / "state", chats=chats, agents={agent.name: agent}
    ) as bridge:
        await bridge.ready()
        yield bridge, agent
    assert not platform.violations, f"the platform's limits were broken: {platform.violations}"


def _legible(text: str) -> str:
    """Less the invisible characters with which a renderer may disarm text."""
    return text.replace("\u2060", "").replace("\u200b", "")
