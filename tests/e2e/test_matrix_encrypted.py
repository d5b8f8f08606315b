"""The main job in an encrypted room: real Synapse, and matrix-js-sdk on the people's side."""

import stat

import pytest

from tests.fakes.matrix_encrypted import EncryptedChat
from tests.team import Team, eventually, run, say, task_of
from tests.tools import need_bubblewrap
from tests.voice import clips


@pytest.fixture
async def encrypted(tmp_path):
    need_bubblewrap()
    async with EncryptedChat() as chat, Team(tmp_path, chat) as team:
        yield team
    assert "Traceback" not in team.log
    assert not chat.violations


async def test_the_main_job_across_a_restart(encrypted):
    team, chat = encrypted, encrypted.chat
    team.config["chats"]["matrix"]["encryption"] = "required"
    team.config["voice"] = {"model": str(clips.model()), "language": "en"}
    await team.with_claude().start()
    for person in (chat.sender, chat.approver, chat.stranger):
        await (await chat.device_of(person)).does("distrustUnsigned")
    team.file("count.sh", "echo ran >> tally")
    tally = team.project / "tally"
    await team.sender.mentions(run("sh count.sh") + say("Counted it."))
    card = await chat.message("To decide, type: approve")
    code = await team.code_of(card)
    assert "sh count.sh" in card.text

    await team.stranger.mentions(f"approve {code}")
    await team.hears("You are not allowed")
    await team.sender.mentions(f"approve {code}")
    await team.hears("approver")
    await chat.react(chat.approver, card, "✅")
    await team.hears("A reaction does not count")
    await team.approver.mentions("approve", follows=card)
    await team.hears("Add the code")
    await chat.say_in_the_clear(chat.approver, f"{chat.bot} approve {code}")
    await team.hears("it was not encrypted")
    planted = await chat.log_in(chat.approver)
    refused = await planted.sends(f"approve {code}")
    notice = await team.hears("has not verified")
    assert (notice.reply_to, await planted.reads(notice)) == (refused.id, notice.text)
    assert not tally.exists()
    assert len(team.audit("refused")) == 6

    await chat.say(chat.approver, {"body": f"approve {code}"})
    answer = await team.hears("Counted it.")
    await team.shows(card, "Approved by")
    assert tally.read_text() == "ran\n"
    assert [await each.reads(answer) for each in (planted, chat.first_devices[chat.stranger])] == [
        None,
        None,
    ]

    await team.stop()
    await team.sender.mentions(say("Read it."), follows=answer, file=("notes.txt", b"a plan"))
    await team.start()
    assert task_of(await team.hears("Read it.")) == task_of(answer)
    assert [path.read_bytes() for path in team.owner.home.tasks.rglob("*notes.txt")] == [b"a plan"]

    note = await chat.attached(chat.sender, ("Voice message.ogg", clips.spoken()))
    note |= {"msgtype": "m.audio", "body": note["filename"], "org.matrix.msc3245.voice": {}}
    await chat.say(chat.sender, note, follows=answer)
    assert "London" in (await team.hears("🎤")).text
    await eventually(lambda: "London" in team.prompts().partition("<voice-note")[2])
    assert not chat.reactions
    for secret in (b"count.sh", b"Counted", b"London", code.encode()):
        assert not any(secret in body for _, body in chat.wire)


@pytest.mark.parametrize("platform", ["matrix"])
async def test_no_level_shows_the_keys_even_if_their_folder_is_listed(team):
    levels = ("read-only", "standard", "trusted", "contained")
    keys = team.owner.home.state / "chats/matrix/keys.db"
    team.file("peek.sh", f"test -e {keys} && echo $1 shown || echo $1 hidden")
    team.with_git().settings["sandbox_read"] = [str(team.owner.home.state.parent)]
    team.config["projects"] = {level: team.settings | {"level": level} for level in levels}
    await team.start()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in keys.parent.iterdir()}
    assert modes == dict.fromkeys(("keys.db", "keys.db-wal", "keys.db-shm"), 0o600)
    for level in levels:
        await team.sender.mentions(f"project {level}: !sh peek.sh {level}")
        if level in ("read-only", "standard"):
            await team.approver.clicks(await team.next_card(), "Approve")
        await team.hears(f"{level} hidden")
