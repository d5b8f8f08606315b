"""Encrypted rooms on a real Synapse, with matrix-js-sdk as people's client. The server lies."""

import asyncio
import json
import re
import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from adapters.chats.matrix import MatrixSettings, late_keys, notices
from adapters.chats.matrix.encryption.devices import Devices
from adapters.chats.matrix.keystore import Keystore
from approvals_cards import Button, Card, CardTooLarge
from imbridge.common.paths import Home
from imbridge.delivery.compose import Composer
from imbridge.doctor.card import try_card
from imbridge.ports.chat import File, Place, Refused
from imbridge.store import Store
from imbridge.text.masking import Masker
from tests.fakes.matrix import ENCRYPTION
from tests.fakes.matrix_encrypted import EncryptedChat


@pytest.fixture
async def fake():
    async with EncryptedChat() as fake:
        yield fake
        assert fake.violations == []


@pytest.fixture
def start(new_bot, tmp_path):
    """Starts the bot, or stops one and starts it again."""

    async def start(earlier=None, **settings):
        if earlier:
            await earlier.stop()
        bot = new_bot(earlier and earlier.core, **settings)
        bot.chat.use_folder(tmp_path / "keys")
        return await bot.start()

    return start


async def fate(bot, sent):
    """The words that reach the core, or why they do not."""
    message = await bot._next(lambda message: message.ref.id == sent.id)
    if message.sender.doubt:
        assert (message.text, message.attachments, message.quotes) == ("", (), ())
    return message.sender.doubt or message.text


async def findings(bot):
    return "\n".join(f"{each.text} {each.fix}" for each in await bot.chat.diagnose())


async def test_threads_files_cards_and_direct_chats_work_across_a_restart(fake, start):
    bot = await start()
    sam = await fake.device_of(fake.sender)
    root = await sam.sends("the first")
    assert await fate(bot, root) == "the first"
    thread = Place(fake.room, root.id)
    [answer] = await bot.send(thread, "**an answer** 中文")
    await bot.chat.upload(thread, File("chart.png", b"a picture"), key="file")
    picture = await fake.message("chart.png")
    assert (picture.file, picture.is_picture, picture.thread) == (b"a picture", True, root.id)
    assert await sam.reads(answer) == "an answer 中文"
    note = await fake.attached(fake.sender, ("Voice message.ogg", b"a recording"))
    note |= {"msgtype": "m.audio", "body": note["filename"], "org.matrix.msc3245.voice": {}}
    with_file = await bot.gets(sam.sends(note))
    (file,) = with_file.attachments
    assert (file.spoken_by.id, with_file.text) == (fake.sender, "")
    await sam.reads(with_file.ref)
    assert sam.events[with_file.ref.id]["content"]["file"]["key"]["k"] not in file.handle

    await bot.stop()
    relation = {"rel_type": "m.thread", "event_id": root.id}
    relation["m.in_reply_to"] = {"event_id": answer.id}
    missed = await sam.sends({"msgtype": "m.text", "body": "thanks", "m.relates_to": relation})
    bot = await start(bot)
    reply = await bot.hears("thanks")
    assert (reply.ref.place, reply.addressed, reply.needs_code) == (thread, True, True)
    assert [(q.text, q.from_bridge) for q in reply.quotes] == [("an answer 中文", True)]
    history = await bot.chat.history(thread, 10, missed.id)
    assert [quote.text for quote in history] == ["the first", "an answer 中文", "[chart.png]"]
    assert await bot.chat.download(file, 100) == b"a recording"

    # The largest card, and its edit, fit an event although encryption makes them larger.
    card = Card("Which?", buttons=(Button("The red one", "0", "choice"),), typed="answer CODE")
    for size in range(15_000, 0, -100):
        try:
            bot.chat.render(card := replace(card, body="x" * size))
            break
        except CardTooLarge:
            continue
    [ref] = await bot.send(thread, card)
    shown = await fake.message("• The red one\nanswer CODE")
    await bot.chat.revise(ref, bot.chat.render(replace(card, buttons=(), status="Chosen."))[0])
    await fake.until(lambda: "Chosen." in shown.text)

    room = await fake.new_room(fake.sender, invite=[fake.bot], initial_state=[ENCRYPTION])
    hello = await bot.gets(sam.sends({"msgtype": "m.text", "body": "hello"}, room=room))
    assert (hello.text, hello.addressed, hello.ref.place.direct) == ("hello", True, True)
    assert await bot.chat.direct_place(fake.sender) == hello.ref.place
    assert await sam.reads((await bot.send(hello.ref.place, "hi"))[0]) == "hi"

    plain = await bot.asked("in the open", room=fake.other_room)
    assert (plain.sender.doubt, plain.needs_code) == (None, False)
    for secret in (b"an answer", b"a picture", b"chart.png", b"image/png"):
        assert not any(secret in body for _, body in fake.wire)


async def test_a_server_can_neither_forge_nor_replay_nor_switch_encryption_off(fake, start):
    bot = await start()
    sam = await fake.device_of(fake.sender)
    await fake.device_of(fake.approver)
    sent = await sam.sends("deploy")
    assert await fate(bot, sent) == "deploy"
    real = await fake.stored(sent)

    words = {"msgtype": "m.text", "body": f"{fake.bot} approve"}
    edit = {"m.new_content": words, "m.relates_to": {"rel_type": "m.replace", "event_id": sent.id}}
    for content in (words, words | edit):
        forged = await fake.say_in_the_clear(fake.sender, content)
        assert await fate(bot, forged) == notices.NOT_ENCRYPTED
    as_bot = await fake.say_in_the_clear(fake.bot, "I promised to deploy")
    in_thread = words | {"m.relates_to": {"rel_type": "m.thread", "event_id": sent.id}}
    await fake.say_in_the_clear(fake.approver, in_thread)
    for quoted, texts in ((sent, ["deploy"]), (as_bot, [""])):
        reply = await fake.mention(fake.sender, "this", follows=quoted)
        await fate(bot, reply)
        assert [quote.text for quote in bot.core.messages[-1].quotes] == texts
    history = await bot.chat.history(Place(fake.room, sent.id), 10, None)
    assert [(q.text, q.unsupported) for q in history] == [
        ("deploy", None),
        ("", "unverified message"),
    ]
    honest = await bot.gets(sam.sends(words | edit))
    assert (honest.edited, honest.ref.id) == (True, sent.id)

    def hide_encryption(state):
        state[:] = [event for event in state if event["type"] != ENCRYPTION["type"]]

    def turn_into_a_reply(sync):
        for room in sync.get("rooms", {}).get("join", {}).values():
            for event in room["timeline"]["events"]:
                event["content"]["m.relates_to"] = {"m.in_reply_to": {"event_id": sent.id}}

    fake.lies = {"/state": hide_encryption, "/sync": turn_into_a_reply}
    bot = await start(bot)
    assert (await bot.gets(sam.sends("yes"))).replies_to is None
    del fake.lies["/sync"]
    assert await fate(bot, await fake.say_in_the_clear(fake.sender, words)) == notices.NOT_ENCRYPTED
    assert await sam.reads((await bot.send(Place(fake.room), "a secret"))[0]) == "a secret"
    assert not any(b"a secret" in body for _, body in fake.wire)

    assert await fate(bot, fake.forge(real)) == notices.REPLAYED
    bot.core.messages.clear()
    assert await fate(bot, fake.forge(real, event_id=sent.id)) == notices.REPLAYED  # a new time

    with_file = await bot.gets(fake.mention(fake.sender, "see", file=("a.txt", b"a report")))
    (file,) = with_file.attachments
    fake.swapped_file = b"a r3port"
    with pytest.raises(Refused, match="not the one that was sent"):
        await bot.chat.download(file, 100)
    guessed = json.dumps([fake.room, with_file.ref.id, "0" * 64])
    with pytest.raises(Refused, match="is gone"):
        await bot.chat.download(replace(file, handle=f"encrypted:{guessed}"), 100)
    open_file = await bot.gets(sam.sends({"msgtype": "m.file", "body": "b", "url": "mxc://a/b"}))
    with pytest.raises(Refused, match="not encrypted"):
        await bot.chat.download(open_file.attachments[0], 100)


async def test_only_trusted_devices_count_and_get_keys(fake, start):
    bot, room = await start(), Place(fake.room)
    sam, added = await fake.device_of(fake.sender), await fake.log_in(fake.sender)
    assert await fate(bot, await added.sends("one")) == notices.UNKNOWN_DEVICE
    [first] = await bot.send(room, "first")
    assert [await each.reads(first) for each in (sam, added)] == ["first", None]
    assert f'"{fake.sender} {added.key}"' in await findings(bot)

    await sam.does("verify", other=added.id)
    assert await fate(bot, await added.sends("two")) == "two"
    [second] = await bot.send(room, "second")
    assert [await added.reads(each) for each in (second, first)] == ["second", None]

    # Someone who leaves has the room's key, so the bot makes another.
    leaver = await fake.device_of(fake.approver)
    await fate(bot, await leaver.sends("goodbye"))
    [shared] = await bot.send(room, "shared")
    assert await leaver.reads(shared) == "shared"
    await fake.call(fake.approver, "POST", "rooms", fake.room, "leave")
    await fate(bot, await sam.sends("they left"))
    [private] = await bot.send(room, "private")
    stored = [await fake.stored(each) for each in (shared, private)]
    assert len({event["content"]["session_id"] for event in stored}) == 2

    query = {"device_keys": {fake.sender: []}}
    true_keys = await fake.call(fake.sender, "POST", "keys", "query", body=query)
    impostor = await fake.log_in(fake.sender)
    master = await impostor.cross_signs()
    bot = await start(bot)
    # The server shows the true master key, above a signing key and a device of its own.
    fake.lies["/keys/query"] = lambda keys: keys.update(master_keys=true_keys["master_keys"])
    assert await fate(bot, await impostor.sends("under it")) == notices.UNKNOWN_DEVICE
    fake.lies.clear()
    assert await fate(bot, await impostor.sends("three")) == notices.CHANGED_IDENTITY
    assert await impostor.reads((await bot.send(room, "third"))[0]) is None
    assert f'"{fake.sender} {master}"' in await findings(bot)
    bot = await start(bot, accepted_keys=[f"{fake.approver} {master}", f"{sam.user} {added.key}"])
    assert await fate(bot, await impostor.sends("four")) == notices.CHANGED_IDENTITY
    assert await fate(bot, await added.sends("accepted")) == "accepted"
    assert await added.reads((await bot.send(room, "fourth"))[0]) == "fourth"
    bot = await start(bot, accepted_keys=[f"{fake.sender} {master}"])
    assert await fate(bot, await impostor.sends("five")) == "five"
    assert await fate(bot, await sam.sends("six")) == notices.UNKNOWN_DEVICE

    # Once the owner has named a key of a person's, no master key is taken on sight.
    for accepted, taken in (({(sam.user, sam.key)}, False), (set(), True)):
        with closing(Keystore()) as empty:
            people = await Devices(bot.chat._api, empty, accepted).of([sam.user])
        assert people[sam.user].master_accepted == taken


async def test_late_keys_are_awaited_and_what_stays_unreadable_is_reported(
    fake, start, monkeypatch, tmp_path
):
    bot, held = await start(), []
    sam = await fake.device_of(fake.sender)

    def hold_keys(sync):
        held.extend(sync.pop("to_device", {}).get("events", ()))

    def release_keys(sync):
        sync["to_device"] = {"events": [held.pop() for _ in list(held)]}

    fake.lies["/sync"] = hold_keys
    slow = await sam.sends("slow")
    await bot.asked("meanwhile", room=fake.other_room)
    bot = await start(bot)
    fake.lies["/sync"] = release_keys
    await bot.asked("wake up", room=fake.other_room)
    assert await fate(bot, slow) == "slow"
    del fake.lies["/sync"]

    monkeypatch.setattr(late_keys, "PATIENCE_SECONDS", 0)
    real = await fake.stored(slow)
    elsewhere = await fake.new_room(fake.sender, preset="public_chat", initial_state=[ENCRYPTION])
    await fake.join(fake.bot, elsewhere)
    await fake.join(fake.approver, fake.room)
    for user, room, change in (
        (fake.approver, fake.room, {}),
        (fake.sender, elsewhere, {}),
        (fake.sender, fake.room, {"ciphertext": "AwgA"}),
        (fake.sender, fake.room, {"ciphertext": ["?"], "session_id": 5}),
    ):
        options = {"room": room, "kind": "m.room.encrypted"}
        copy = await fake.say_in_the_clear(user, real["content"] | change, **options)
        assert await fate(bot, copy) == notices.UNDECRYPTABLE

    # A backup is restored, so the bot has forgotten its session with the approver's device.
    await bot.stop()
    shutil.copytree(tmp_path / "keys", tmp_path / "backup")
    bot, ada = await start(bot), await fake.device_of(fake.approver)
    await fate(bot, await ada.sends("before"))
    await ada.reads((await bot.send(Place(fake.room), "an answer"))[0])
    await bot.stop()
    shutil.rmtree(tmp_path / "keys")
    (tmp_path / "backup").rename(tmp_path / "keys")
    bot = await start(bot)
    await ada.does("discardSession", room=fake.room)
    assert await fate(bot, await ada.sends("lost")) == notices.UNDECRYPTABLE
    await ada.reads((await bot.send(Place(fake.room), "send it again"))[0])
    assert await fate(bot, await ada.sends("again")) == "again"


async def test_required_off_and_lost_keys(fake, start, tmp_path):
    bot = await start(encryption="required")
    assert f"{fake.other_room} is not encrypted" in await findings(bot)
    open_room, notice = Place(fake.other_room), notices.NEEDS_ENCRYPTED_ROOM
    assert await fate(bot, await fake.mention(fake.sender, "hi", room=open_room.room)) == notice
    await bot.send(open_room, notice.template)
    with pytest.raises(Refused, match="not encrypted"):
        await bot.send(open_room, f"{notice.template} And a secret.")
    with pytest.raises(Refused, match="not encrypted"):
        await bot.chat.upload(open_room, File("a", b"a secret"), key="file")
    direct = await bot.chat.direct_place(fake.sender)
    assert await fake.call(fake.bot, "GET", "rooms", direct.room, "state", ENCRYPTION["type"])
    assert [posted.text for posted in fake.posted] == [notice.template]

    bot = await start(bot, encryption="off")
    assert '`encryption` is "off"' in await findings(bot)
    await bot.stop()
    shutil.rmtree(tmp_path / "keys")
    query = "POST", "keys", "query"
    before = await fake.call(fake.bot, *query, body={"device_keys": {fake.bot: []}})
    bot = await start(bot)
    assert "has keys that are not in this state folder" in await findings(bot)
    assert await fake.call(fake.bot, *query, body={"device_keys": {fake.bot: []}}) == before
    with pytest.raises(Refused, match="has no keys"):
        await bot.send(Place(fake.room), "a secret")
    assert (await bot.asked("still", room=fake.other_room)).text == "still"
    assert not any(b"a secret" in body for _, body in fake.wire)


async def test_doctors_card_is_approved_by_typing(fake, tmp_path):
    await fake.device_of(fake.sender)
    home, composer = Home(tmp_path / "config.toml", tmp_path), Composer("zh", Masker(()))
    settings = MatrixSettings(**fake.settings(), approvals_room=fake.room)
    with closing(Store(home)) as store:
        trial = try_card("matrix", settings, [fake.sender], composer, store.inbox, 60, home)
        finding = asyncio.create_task(trial)
        card = await fake.message("如要同意")
        await fake.say(fake.sender, {"body": re.search(r"同意 \w+$", card.text)[0]})
        assert "cards work" in (await finding).text


def test_an_accepted_key_is_read_as_clients_show_it():
    valid, key = {"api_url": "example.org", "access_token": "t"}, "abc/" * 10 + "xy+"
    grouped = " ".join(re.findall(".{1,4}", key))
    settings = MatrixSettings(**valid, accepted_keys=f"@ops:example.org {grouped}")
    assert settings.accepted == {("@ops:example.org", key)}
    for wrong in (key, "@ops:example.org DEVICEID", f"@ops {key}"):
        with pytest.raises(ValueError, match="a whole Matrix id, a space and a key"):
            MatrixSettings(**valid, accepted_keys=[wrong])
