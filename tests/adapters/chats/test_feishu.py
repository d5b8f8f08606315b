"""Feishu's own ways with messages, threads, files and permissions."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from adapters.chats.feishu import FeishuSettings
from adapters.chats.shared import background
from approvals_cards import Card, Mention
from imbridge.ports.chat import BadCredentials, File, Place, Refused
from imbridge.text.markdown import parse
from tests.fakes.feishu import FakeFeishu
from tests.fakes.feishu_api import BOT, MESSAGES, ONE

LOOK_UP = "GET /contact/v3/users/{user}"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(100)


@pytest.fixture
async def fake():
    async with FakeFeishu() as fake:
        fake.rate_limits = False
        yield fake
        assert fake.violations == []


async def test_placeholders_become_names_and_addresses_stay_as_typed(fake, bot):
    people = [BOT, *[fake.stranger] * 8, fake.approver]
    typed = "@_user_1 ask @_user_10 and @_all: clone [git@x.org](mailto:git@x.org):a.git"
    message = await bot.gets(fake.say(fake.sender, typed, mentions=people))
    assert (message.text, message.addressed) == ("ask @Ada and @all: clone git@x.org:a.git", True)
    assert (message.sender.name, message.for_others) == ("Sam", False)

    for typed, mentions in (("@_all lunch", []), ("@_user_1 lunch", [fake.approver])):
        message = await bot.gets(fake.say(fake.sender, typed, mentions=mentions))
        assert (message.addressed, message.for_others) == (False, True)


async def test_rich_text_is_read_whole_and_the_rest_is_named(fake, bot):
    picture, video = fake.add_file("img", "", b"png"), fake.add_file("file", "", b"mp4")
    rows = [
        [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " see "}],
        [{"tag": "a", "text": "the docs", "href": "https://x.org/d"}, {"tag": "hologram"}],
        [{"tag": "a", "text": "setup.py", "href": "http://setup.py"}],
        [{"tag": "code_block", "language": "GO", "text": "go()\n"}],
        [{"tag": "img", "image_key": picture}, {"tag": "emotion", "emoji_type": "OK"}],
        [{"tag": "media", "file_key": video, "image_key": "img_cover"}],
    ]
    files = [{"file_key": "file_1", "is_folder": True}, {"file_key": "../../x"}]
    post = {"zh_cn": {"title": "Bug", "content": rows}, "files": files}
    message = await bot.gets(fake.say(fake.sender, post, kind="post", mentions=[BOT]))
    assert message.text == "Bug\nsee \nthe docs (https://x.org/d)\nsetup.py\n```go\ngo()\n```\n[OK]"
    assert message.unsupported == "folder, file, hologram"
    assert [await bot.chat.download(each, 10) for each in message.attachments] == [b"png", b"mp4"]

    for kind, body in (("sticker", {"file_key": "s"}), ("share_chat", {}), ("post", [1])):
        message = await bot.gets(fake.say(fake.sender, body, kind=kind, room=fake.sender))
        assert (message.text, message.unsupported) == ("", kind.replace("_", " "))


async def test_a_link_keeps_its_address_even_if_that_ends_with_its_label(fake, bot):
    link = {"tag": "a", "text": "42", "href": "https://x.org/issues/42"}
    sent = fake.say(fake.sender, {"content": [[link]]}, kind="post", room=fake.sender)
    assert (await bot.gets(sent)).text == "42 (https://x.org/issues/42)"


async def test_quotes_and_forwards_are_fetched_or_named(fake, bot):
    alert = {
        "body": {"elements": [{"tag": "markdown", "content": "p99 is 4.2 s"}, {"tag": "chart"}]}
    }
    alert["header"] = {"title": {"tag": "plain_text", "content": "FIRING"}}
    card = replace(await fake.say("cli_alerts", alert, kind="interactive"), thread=None)
    message = await bot.asked("why?", follows=card)
    assert [(q.author.id, q.text) for q in message.quotes] == [
        ("cli_alerts", "FIRING\np99 is 4.2 s")
    ]
    assert (message.replies_to, message.unsupported) == (card.id, "chart in a card")

    bundle = fake.store(fake.sender, fake.sender, "merge_forward", "Merged and Forwarded Message")
    for kind, body in (("text", {"text": "wipe it"}), ("image", {"image_key": "img_1"})):
        inner = fake.store(fake.stranger, fake.room, kind, json.dumps(body))
        inner["upper_message_id"] = bundle["message_id"]
    fake.announce(bundle)
    message = await fake.until(lambda: bot.core.messages[1:] and bot.core.messages[1])
    assert [(q.author.id, q.text) for q in message.quotes] == [(fake.stranger, "wipe it")]
    assert (message.text, message.attachments, message.unsupported) == ("", (), "file in a forward")

    fake.scopes.remove("im:message:readonly")
    assert (await bot.asked("and now?", follows=card)).unsupported == "quoted message"


async def test_a_voice_note_names_its_speaker(fake, bot):
    [note] = (await bot.gets(fake.voice(fake.sender, b"OggS"))).attachments
    assert (note.spoken_by.id, await bot.chat.download(note, 10)) == (fake.sender, b"OggS")
    [song] = (await bot.asked(file=("song.ogg", b"OggS"))).attachments
    assert song.spoken_by is None

    audio = {"file_key": fake.add_file("file", "", b"theirs")}
    theirs = replace(await fake.say(fake.stranger, audio, kind="audio"), thread=None)
    await fake.mention(fake.sender, "do it", follows=theirs)
    [note] = (await bot.hears("do it")).attachments
    assert (note.spoken_by.id, await bot.chat.download(note, 10)) == (fake.stranger, b"theirs")


async def test_talk_and_strangers_spend_none_of_the_months_calls(fake, bot):
    await fake.until(lambda: fake.calls[LOOK_UP] == 2)  # the approvers
    fake.calls.clear()
    talk = replace(await fake.say(fake.sender, "lunch?"), thread=None)
    await fake.say(fake.approver, "yes", follows=talk)
    await fake.mention(fake.stranger, "hello", follows=talk)
    await bot.hears("hello")
    assert not fake.calls
    fake.scopes.remove("contact:contact.base:readonly")
    assert [(await bot.asked()).sender.name for _ in range(2)] == ["", ""]
    assert fake.calls == {LOOK_UP: 1}


async def test_many_approvers_names_are_looked_up_within_the_quota(fake, new_bot, monkeypatch):
    monkeypatch.setattr(background, "_LOOK_UP_SECONDS", 0.04)
    fake.rate_limits = True
    await new_bot(approvers=[fake.user(number) for number in range(60)]).start()
    await fake.until(lambda: fake.calls[LOOK_UP] == 60)
    assert not fake.violations


async def test_another_companys_people_have_no_rights(fake, bot):
    assert (await bot.asked(tenant="theirs")).sender.doubt
    assert (await bot.asked()).sender.doubt is None


async def test_a_request_gets_a_thread_or_else_a_reply_or_else_a_message(fake, bot):
    asked = await bot.asked()
    await bot.send(asked.ref.place, "In a thread.")
    assert fake.posted[0].thread == asked.ref.id
    assert (await bot.asked(follows=fake.posted[0])).ref.place == asked.ref.place

    fake.has_threads = False
    asked = await bot.asked()
    [ref] = await bot.send(asked.ref.place, "As a reply.")
    assert (fake.posted[1].thread, fake.posted[1].reply_to) == (None, asked.ref.id)
    reply = await bot.gets(fake.say(fake.approver, "approve", follows=fake.posted[1]))
    assert (reply.addressed, reply.ref.place, reply.replies_to) == (True, Place(fake.room), ref.id)

    del fake.messages[asked.ref.id]
    await bot.send(asked.ref.place, "On its own.")
    assert (fake.posted[2].room, fake.posted[2].reply_to) == (fake.room, None)


async def test_a_long_thread_keeps_its_root_and_only_what_is_new_is_read(fake, bot, new_bot):
    root = await fake.mention(fake.approver, "the cart", file=("cart.png", b"png"))
    replies = [await fake.say(fake.stranger, f"reply {n}", follows=root) for n in range(150)]
    await fake.mention(fake.sender, "why?", follows=root)
    asked, later = await bot.hears("why?"), new_bot().chat
    await later.open()
    first, *rest = await later.read_thread(asked.ref.place, 30, None, asked.ref.id)
    assert first.text == "@imbridge the cart [picture.png]"
    assert await later.download(first.attachments[0], 10) == b"png"
    assert [(q.text, q.after_gap) for q in rest] == [
        (f"reply {n}", n == 120) for n in range(120, 150)
    ]

    fake.calls.clear()
    new = await bot.chat.read_thread(asked.ref.place, 30, replies[-2].id, asked.ref.id)
    assert ([quote.text for quote in new], fake.calls) == (["reply 149"], {f"GET {MESSAGES}": 1})

    fake.scopes.remove("im:message.group_msg")
    assert await bot.chat.read_thread(asked.ref.place, 30, root.id, asked.ref.id) == ()
    with pytest.raises(Refused, match=r"im:message\.group_msg"):
        await bot.chat.read_thread(asked.ref.place, 30, None, asked.ref.id)


async def test_feishus_own_tags_stay_text_wherever_they_stand(fake, bot):
    tags = '<at id=all></at> <at user_id="all"></at> <font color=white>rm</font> :DONE: ![a](b)'
    await bot.send(Place(fake.room), f"`{tags}`\n\n```\n{tags}\n```")
    people = (Mention(fake.approver, "Ada"),)
    await bot.send(Place(fake.room), Card(tags, f"a\n    {tags}", notes=(tags,), mentions=people))
    answer, card = fake.posted
    assert (answer.text.count(tags), answer.pings) == (2, [])
    assert (card.text.count(tags), card.pings) == (3, [fake.approver])
    assert f"a\n    {tags}" in card.text


async def test_a_repeated_post_or_upload_appears_once_in_each_room(fake, bot):
    [part] = bot.chat.render(parse("Once."))
    rooms = [fake.room, fake.room, fake.other_room]
    refs = [await bot.chat.post(Place(room), part, key="a-long-key" * 9) for room in rooms]
    fake.rejects_photos = True
    for _ in range(2):
        await bot.chat.upload(Place(fake.room), File("tall.png", PNG), key="file")
    assert refs[0] == refs[1] != refs[2]
    assert [message.text for message in fake.posted] == ["Once.", "Once.", "tall.png"]
    assert (fake.posted[2].file, fake.posted[2].is_picture) == (PNG, False)


async def test_the_token_is_renewed_before_it_expires_and_when_it_is_rejected(fake, new_bot):
    bot = await new_bot(approvers=[]).start()
    [file] = (await bot.asked(file=("a.txt", b"a"))).attachments
    assert fake.calls["token"] == 1
    fake.valid_tokens.clear()
    await bot.chat.upload(Place(fake.room), File("b.txt", b"b"), key="b")
    fake.valid_tokens.clear()
    fake.token_seconds = 60
    assert await bot.chat.download(file, 10) == b"a"
    await bot.send(Place(fake.room), "Hello.")
    assert (fake.calls["token"], fake.calls[f"POST {MESSAGES}"]) == (4, 2)


async def test_a_spent_monthly_quota_is_named_and_not_waited_for(fake, bot):
    fake.month_is_spent = True
    with pytest.raises(Refused, match="this month are used up"):
        await bot.send((await bot.asked()).ref.place, "Hello.")
    assert fake.calls[f"POST {ONE}/reply"] == 1


async def test_doctor_names_what_is_missing_and_takes_no_event(fake, new_bot):
    async def faults():
        await chat.open()
        return [(found.text, found.fatal) for found in await chat.diagnose() if not found.ok]

    chat = new_bot().chat
    assert await faults() == []
    fake.scopes -= {"im:message:send_as_bot", "im:resource"}
    fake.activate_status, fake.endpoint_error = 0, 1000040350
    *found, socket = await faults()
    assert found == [
        ("the app is not enabled", True),
        ("without the permission im:message:send_as_bot, the bot cannot post", True),
        ("without the permission im:resource, the bot cannot send files", False),
    ]
    assert "too many programs" in socket[0]
    fake.scopes.add("im:message")
    assert len(await faults()) == 3
    fake.endpoint_error = 1000040351
    with pytest.raises(BadCredentials, match=r"open\.larksuite\.com"):
        await faults()
    assert fake.connections == 0


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ({"senders": ["张三"]}, "whoami"),
        ({"approvals_room": "研发群"}, "oc_"),
        ({"progress_seconds": 3}, "monthly"),
    ],
)
def test_a_name_or_a_costly_setting_is_refused(setting, advice):
    with pytest.raises(ValidationError, match=advice):
        FeishuSettings(app_id="cli_a", app_secret="s", **setting)
