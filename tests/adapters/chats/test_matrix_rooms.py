"""What is particular to Matrix, against a real Synapse: setting up, joining and catching up."""

import asyncio
import sys
import tomllib

import pytest
from pydantic import ValidationError

from adapters.chats.matrix import MatrixSettings, plugin
from imbridge.ports.chat import BadCredentials, File, OutcomeUnknown, Place, Refused
from imbridge.ports.phrase import Problem
from tests.fakes.matrix import ENCRYPTION, SynapseChat
from tests.fakes.telegram import FakeTelegram
from tests.owner import Owner

VALID = {"api_url": "matrix.example.org/", "access_token": "syt_secret"}


@pytest.fixture
async def fake():
    async with SynapseChat() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


def heard(bot):
    return list({message.key: message.text for message in bot.core.messages}.values())


async def joined(fake, room):
    await fake.until(lambda: room in fake.joined)


# Setting up


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "nio", None)
    with pytest.raises(Problem, match=r"Install `imbridge\[matrix\]`"):
        plugin.create(MatrixSettings(**VALID))


def test_a_bare_host_means_https():
    assert MatrixSettings(**VALID).api_url == "https://matrix.example.org"


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"approvers": ["@ops"]}, "'@ops' is not a whole Matrix id"),
        ({"senders": ["syt_secret"]}, "this is not a whole Matrix id"),
        ({"approvals_room": "#ops:example.org"}, "Use its id"),
        ({"access_token": "syt_secret\nmore"}, "copy it again"),
    ],
)
def test_a_setting_that_cannot_work_is_explained(wrong, advice):
    with pytest.raises(ValidationError, match=advice) as raised:
        MatrixSettings(**VALID | wrong)
    assert "syt_secret" not in str(raised.value)


async def test_an_address_that_is_no_homeserver_is_named(new_bot):
    async with FakeTelegram() as other:
        with pytest.raises(OutcomeUnknown, match="no Matrix homeserver answers"):
            await new_bot(api_url=other.url).chat.open()


async def test_init_sets_it_up_and_doctor_finds_what_is_wrong(fake, tmp_path):
    owner = Owner(tmp_path)
    owner.env["IMBRIDGE_CHATS__MATRIX__ACCESS_TOKEN"] = fake.token
    flags = "--set", f"api_url={fake.url}/", "--set", f"approvers={fake.approver}"
    done = await asyncio.to_thread(owner.run, "init", "--yes", "--chat", "matrix", *flags)
    assert done.returncode == 0, done.stderr
    assert f"signed in as {fake.bot}" in done.stdout
    written = tomllib.loads(owner.home.config_file.read_text())
    assert written["chats"]["matrix"]["approvers"] == [fake.approver]

    room = await fake.new_room(fake.sender, preset="public_chat", initial_state=[ENCRYPTION])
    await fake.join(fake.bot, room)
    owner.env["IMBRIDGE_CHATS__MATRIX__APPROVALS_ROOM"] = "!elsewhere"
    owner.env["IMBRIDGE_CHATS__MATRIX__SENDERS"] = f'["{fake.bot}"]'
    done = await asyncio.to_thread(owner.run, "doctor")
    said = " ".join(done.stdout.split())
    assert done.returncode == 1
    for finding in ("has no device with", "not in approvals_room", "both the bot", "read: 3"):
        assert finding in said
    assert fake.token not in done.stdout + done.stderr


async def test_a_token_that_was_logged_out_is_named(fake, bot):
    await fake.call(fake.bot, "POST", "logout")
    await fake.mention(fake.sender, "hello")
    await fake.until(lambda: any(isinstance(error, BadCredentials) for error in bot.core.errors))


# Joining


async def test_an_invitation_waits_until_its_sender_is_admitted(fake, bot, new_bot):
    await fake.direct(fake.stranger, "let me in")
    await fake.direct(fake.sender, "and me")
    await bot.hears("and me")
    assert fake.joined == {fake.direct_rooms[fake.sender]}

    await bot.stop()
    bot.core.admits = lambda user: True
    assert (await (await new_bot(bot.core).start()).hears("let me in")).ref.place.direct


async def test_a_rooms_history_is_not_run(fake, new_bot):
    await fake.mention(fake.sender, "before the first start")
    early, late = [await fake.new_room(fake.sender, name=name) for name in "AB"]
    for room in (early, late):
        await fake.mention(fake.sender, "before the invitation", room=room)
    await fake.invite(fake.sender, early, fake.bot)
    await fake.mention(fake.sender, "before joining", room=early)

    bot = await new_bot().start()
    await fake.mention(fake.sender, "while it runs", room=late)
    await fake.invite(fake.sender, late, fake.bot)
    for room in (early, late):
        await joined(fake, room)
        assert not (await bot.asked(room, room=room)).ref.place.direct
    assert heard(bot) == [early, late]


async def test_a_direct_chat_counts_from_the_invitation(fake, new_bot):
    room = await fake.new_room(fake.sender)
    await fake.say(fake.sender, "a note to myself", room=room)
    await fake.invite(fake.sender, room, fake.bot)
    await fake.say(fake.sender, "hello", room=room)
    bot = await new_bot().start()
    assert (await bot.hears("hello")).addressed
    assert heard(bot) == ["hello"]

    await fake.invite(fake.sender, room, fake.approver)
    message = await bot.gets(fake.say(fake.sender, "welcome", room=room))
    assert (message.addressed, message.ref.place.direct) == (False, False)


async def test_one_direct_room_is_made_for_an_approver_until_they_leave(fake, bot, new_bot):
    [place] = set(await asyncio.gather(*(bot.chat.direct_place(fake.approver) for _ in range(2))))
    assert (await bot.gets(fake.direct(fake.approver, "hello"))).ref.place == place
    await bot.stop()
    bot = await new_bot(bot.core).start()
    assert await bot.chat.direct_place(fake.approver) == place

    await fake.call(fake.approver, "POST", "rooms", place.room, "leave")
    await bot.asked()
    await bot.asked()
    assert await bot.chat.direct_place(fake.approver) != place


async def test_without_keys_an_encrypted_room_is_told_once_and_gets_nothing_else(
    fake, bot, new_bot
):
    room = await fake.new_room(fake.sender, invite=[fake.bot], initial_state=[ENCRYPTION])
    assert (await fake.message("This room is encrypted")).room == room
    await bot.asked("first")
    await bot.stop()
    bot = await new_bot(bot.core).start()
    await fake.say(fake.sender, {"ciphertext": "..."}, room=room, kind="m.room.encrypted")
    await fake.mention(fake.sender, "in the clear", room=room)
    await bot.asked("second")

    with pytest.raises(Refused, match="encrypted"):
        await bot.send(Place(room), "an answer")
    with pytest.raises(Refused, match="encrypted"):
        await bot.chat.upload(Place(room), File("a", b"a"), key="file")
    assert (len(fake.posted), heard(bot)) == (1, ["first", "second"])


async def test_without_keys_a_room_that_turns_encryption_on_is_told_in_its_language(fake, new_bot):
    await (await new_bot(language="zh").start()).asked()
    path = "rooms", fake.room, "state", ENCRYPTION["type"]
    await fake.call(fake.sender, "PUT", *path, body=ENCRYPTION["content"])
    await fake.message("此房间已加密")


# Catching up


async def test_all_that_was_said_during_downtime_arrives_in_order_and_nothing_older(
    fake, bot, new_bot
):
    await bot.asked("before")
    await fake.until(lambda: fake.polling)
    await bot.stop()
    bot.core.messages.clear()
    missed = [f"missed {number}" for number in range(160)]  # a sync, a page, and some more
    for number, text in enumerate(missed):
        await fake.say(fake.sender, text)
        if number == 80:
            path = "rooms", fake.room, "state", "m.room.member", fake.bot
            await fake.call(fake.bot, "PUT", *path, body={"membership": "join", "displayname": "N"})

    bot = await new_bot(bot.core).start()
    await bot.hears(missed[-1])
    assert [message.text for message in bot.core.messages] == missed


async def test_a_room_that_the_bot_was_removed_from_holds_up_no_other(fake, bot, new_bot):
    await bot.stop()
    await fake.mention(fake.sender, "too late", room=fake.other_room)
    await fake.call(
        fake.sender, "POST", "rooms", fake.other_room, "ban", body={"user_id": fake.bot}
    )
    bot = await new_bot(bot.core).start()
    await bot.asked("here")
    assert (heard(bot), bot.core.errors) == (["here"], [])
    with pytest.raises(Refused, match="M_FORBIDDEN"):
        await bot.send(Place(fake.other_room), "an answer")


async def test_a_position_that_the_server_does_not_know_starts_from_now(fake, new_bot):
    await fake.mention(fake.sender, "old")
    bot = new_bot()
    bot.core.memory[f"position:{fake.bot}"] = "from another server"
    await (await bot.start()).asked("new")
    assert heard(bot) == ["new"]


async def test_it_carries_on_after_the_server_restarts(fake, bot):
    place = (await bot.asked("before")).ref.place
    await fake.restart_server()
    await bot.asked("after")
    await bot.send(place, "an answer")
    assert [message.text for message in bot.core.messages] == ["before", "after"]
    assert {type(error) for error in bot.core.errors} == {OutcomeUnknown}
    assert [posted.text for posted in fake.posted] == ["an answer"]
