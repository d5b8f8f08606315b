import json
import logging
from dataclasses import replace
from importlib.resources import files
from urllib.parse import parse_qs, urlsplit

import pytest
from pydantic import ValidationError

from adapters.chats.shared import background
from adapters.chats.slack import SlackSettings, plugin, socket_mode
from adapters.chats.slack.diagnose import SCOPES
from approvals_cards import Button, Card
from imbridge.ports.chat import Attachment, File, Place, Refused
from tests.fakes.slack import BOT, MANIFEST, FakeSlack

CARD = Card(
    "Run this?",
    "rm -r build",
    buttons=(Button("Approve", "yes", "approve"), Button("Deny", "no", "deny")),
    typed="Or type: approve K7QX",
)
TOKENS = {"bot_token": "xoxb-1", "app_token": "xapp-1"}


@pytest.fixture
async def fake():
    async with FakeSlack() as fake:
        yield fake
        assert fake.violations == []


def last(fake, method):
    return [fields for name, fields in fake.requests if name == method][-1]


# Setting up


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"bot_token": "xapp-secret", "app_token": "xoxb-secret"}, "swapped"),
        ({"bot_token": "xoxp-secret"}, "a person's token"),
        ({"senders": ["U01ABC", "@alice"]}, "'@alice' is a user name"),
        ({"approvals_room": "#ops"}, "'#ops' is a channel's name"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, complaint):
    assert SlackSettings(**TOKENS, senders="U_ALICE").senders == ("U_ALICE",)
    with pytest.raises(ValidationError, match=complaint) as raised:
        SlackSettings(**{**TOKENS, **settings})
    assert "secret" not in str(raised.value)


def test_the_link_the_package_and_deploy_hold_one_manifest():
    [linked] = parse_qs(urlsplit(plugin.guide[0].split()[-1]).query)["manifest_json"]
    packaged = (files("adapters.chats.slack") / "manifest.json").read_text()
    assert json.loads(linked) == json.loads(packaged) == MANIFEST
    assert set(MANIFEST["oauth_config"]["scopes"]["bot"]) == set(SCOPES)


async def test_missing_scopes_are_found_and_no_event_is_consumed(fake, new_bot):
    fake.scopes -= {"chat:write", "files:read"}
    await fake.direct(fake.sender, "waiting")
    chat = new_bot().chat
    await chat.open()
    findings = await chat.diagnose()
    assert [(f.ok, f.fatal) for f in findings] == [(False, True), (False, False), (True, True)]
    assert "chat:write" in findings[0].text
    assert len(fake.unacknowledged) == 1


async def test_another_apps_settings_in_the_environment_change_nothing(
    fake, new_bot, monkeypatch, tmp_path
):
    for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):
        monkeypatch.setenv(name, "another")
    monkeypatch.setenv("HOME", str(tmp_path))
    bot = await new_bot().start()
    assert (await bot.asked("hello")).text == "hello"
    assert list(tmp_path.iterdir()) == []


# Hearing


@pytest.mark.parametrize(
    ("wire", "text", "addressed"),
    [
        (f"<@{BOT}>: stop", "stop", True),
        (f"please <@{BOT}|imbridge> go", "please go", True),
        (f"<@{BOT}> !python <http://setup.py|setup.py>", "!python setup.py", True),
        (
            "<mailto:git@x.org|git@x.org> <https://x.org?a&amp;b>",
            "git@x.org https://x.org?a&b",
            False,
        ),
        (
            "<https://x.org|this> in <#C1|ops> <!here> <@U9>",
            "this (https://x.org) in #ops @here @U9",
            False,
        ),
        (f"&lt;@{BOT}&gt; &amp;lt; &copy", f"<@{BOT}> &lt; &copy", False),
        ("approve K7QX", "approve K7QX", False),
    ],
)
async def test_slacks_markup_is_undone(fake, bot, wire, text, addressed):
    message = await bot.gets(fake.say(fake.sender, wire))
    assert (message.text, message.addressed) == (text, addressed)


async def test_a_message_and_its_mention_are_the_same_in_either_order(fake, bot):
    await fake.until(lambda: fake.calls["users.info"] == 3)
    for text in ("one", "two"):
        await fake.mention(fake.approver, text, file=("a.txt", b"a"))
    await fake.until(lambda: len(bot.core.messages) == 4)
    assert len(set(bot.core.messages)) == len({m.key for m in bot.core.messages}) == 2


async def test_what_is_of_no_use_is_dropped_and_acknowledged(fake, bot):
    await fake.mention(fake.stranger, "from a bot", bot_id="B1")
    await fake.say(fake.sender, "has joined", subtype="channel_join")
    await fake.direct(fake.sender, "")
    await fake.direct("USLACKBOT", "a reminder")
    changed = {"user": fake.sender, "text": f"<@{BOT}> changed", "ts": "1.0"}
    fake.push({"type": "message", "subtype": "message_changed", "ts": "2.0", "message": changed})
    fake.push({"type": "reaction_added"}, {"type": "message", "ts": None}, "nonsense", None)
    fake.enqueue("slash_commands", {"command": "/other"})
    fake.enqueue("interactive", {"type": "block_actions", "user": {"id": "U1"}, "actions": []})
    fake.enqueue("interactive", {"type": "block_actions"})
    fake.enqueue("news", None)
    await fake.until(lambda: not fake.unacknowledged or bot.core.errors)
    assert (bot.core.messages, bot.core.clicks, bot.core.errors) == ([], [], [])


async def test_another_companys_people_are_doubted(fake, bot):
    message = await bot.asked(user_team="T0THEIRS")
    assert "another organization" in str(message.sender.doubt)
    await bot.send(message.ref.place, CARD)
    await fake.click(fake.approver, fake.posted[0], "Approve", team="T0THEIRS")
    assert (await fake.until(lambda: bot.core.clicks))[0].sender.doubt


@pytest.mark.parametrize("shared_outside", [False, True])
async def test_a_grids_other_workspaces_are_colleagues(fake, new_bot, shared_outside):
    fake.enterprise = "E0OURS"
    bot = await new_bot().start()
    event = {"type": "message", "channel": "C1", "ts": "1.0", "user": "W1", "text": "hello"}
    fake.push({**event, "user_team": "T0SIBLING"}, is_ext_shared_channel=shared_outside)
    assert bool((await bot.hears("hello")).sender.doubt) == shared_outside


async def test_a_forward_and_a_link_preview_are_quotes(fake, bot):
    forward = {"is_share": True, "author_id": fake.stranger, "text": "approve K7QX &amp; go"}
    message = await bot.asked("see", attachments=[forward, {"text": "a web page"}])
    assert message.text == "see"
    assert [(q.author.id, q.text) for q in message.quotes] == [
        (fake.stranger, "approve K7QX & go"),
        ("", "a web page"),
    ]


async def test_names_are_known_ahead_and_asked_for_once(fake, bot):
    await fake.until(lambda: fake.calls["users.info"] == 3)
    for _ in range(2):
        assert (await bot.asked(user=fake.approver)).sender.name == "Ada"
    assert fake.calls["users.info"] == 3


async def test_many_approvers_names_are_looked_up_within_the_quota(fake, new_bot, monkeypatch):
    faster = 50
    monkeypatch.setattr(background, "_LOOK_UP_SECONDS", background._LOOK_UP_SECONDS / faster)
    fake.look_up_quota = (100, 60 / faster)
    await new_bot(approvers=[fake.user(number) for number in range(110)]).start()
    await fake.until(lambda: fake.calls["users.info"] >= 110)
    assert not fake.violations


async def test_a_large_teams_names_are_not_looked_up_in_a_burst(monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(background.asyncio, "sleep", pause)
    for size, expected in ((20, 0), (21, 20)):
        assert len([each async for each in background.paced(map(str, range(size)))]) == size
        assert pauses == [1] * expected


async def test_optional_calls_may_be_unknown_or_hang(fake, new_bot):
    fake.unknown_methods = {"reactions.add", "conversations.replies"}
    fake.held_methods = {"users.info", "chat.postEphemeral"}
    bot = await new_bot().start()
    bot.core.notice = "Done."
    message = await bot.asked()
    await bot.chat.mark_seen(message.ref)
    assert await bot.chat.history(message.ref.place, 5, None) == ()
    await bot.send(message.ref.place, CARD)
    await fake.click(fake.approver, fake.posted[0], "Approve")
    await fake.until(lambda: not fake.unacknowledged)
    assert ([click.token for click in bot.core.clicks], bot.core.errors) == (["yes"], [])


# Threads


async def test_a_channel_is_answered_in_a_thread_and_a_direct_message_as_it_came(fake, bot):
    bot.core.notice = "No <!here>"
    question = await bot.asked()
    await bot.chat.mark_seen(question.ref)
    await bot.send(question.ref.place, CARD)
    await bot.chat.upload(question.ref.place, File("a.txt", b"a"), key="k")
    assert [message.thread for message in fake.posted] == fake.seen * 2 == [question.ref.id] * 2
    assert (await bot.asked(follows=fake.posted[0])).ref.place == question.ref.place
    await fake.click(fake.sender, fake.posted[0], "Deny")
    await fake.until(lambda: fake.notices)
    assert last(fake, "chat.postEphemeral")["thread_ts"] == question.ref.id

    direct = await bot.gets(fake.direct(fake.sender, "psst"))
    await bot.send(direct.ref.place, "yes?", reply_to=direct.ref.id)
    answer = fake.posted[-1]
    assert answer.thread is None
    threaded = await bot.gets(fake.direct(fake.sender, "this", follows=answer))
    assert (threaded.ref.place.thread, threaded.replies_to) == (answer.id, answer.id)


async def test_history_is_a_threads_latest_messages(fake, bot):
    root = await fake.say(fake.stranger, "it &lt;crashes&gt;")
    for number in range(20):
        await fake.say(fake.stranger, f"reply {number}", follows=root)
    place = Place(fake.room, root.id)
    await bot.send(place, "an answer")
    question = await fake.mention(fake.sender, "why?", follows=root)
    await fake.say(fake.stranger, "later", follows=root)

    quotes = await bot.chat.history(place, 100, question.id)
    replies = [f"reply {number}" for number in range(20)]
    assert [quote.text for quote in quotes] == ["it <crashes>", *replies, "an answer"]
    assert [
        (q.author.id, q.from_bridge, q.after_gap)
        for q in await bot.chat.history(place, 2, question.id)
    ] == [
        (fake.stranger, False, False),
        (fake.stranger, False, True),
        (BOT, True, False),
    ]
    assert await bot.chat.history(place, 5, root.id) == ()


# The connection


async def test_only_what_was_stored_is_acknowledged_across_a_restart(fake, new_bot):
    first = await new_bot().start()
    await first.gets(fake.direct(fake.sender, "stored"))
    await fake.until(lambda: not fake.unacknowledged)
    first.core.failures = 10**6
    await fake.direct(fake.sender, "not stored")
    await fake.until(lambda: first.core.errors)
    await first.stop()
    await fake.direct(fake.sender, "sent while down")

    second = await new_bot().start()
    await second.hears("sent while down")
    assert [message.text for message in second.core.messages] == ["not stored", "sent while down"]


async def test_a_routine_reconnect_leaves_no_gap_and_logs_no_ticket(fake, bot, caplog):
    caplog.set_level(logging.DEBUG)
    await fake.ask_to_reconnect()
    await fake.direct(fake.sender, "on the old socket")
    await fake.until(lambda: fake.connections == 2 and len(fake.sockets) == 1)
    await bot.asked("on the new one")
    assert (bot.core.messages[0].text, bot.core.errors) == ("on the old socket", [])
    assert "secret-ticket" not in caplog.text


async def test_socket_mode_switched_off_is_named(fake, bot):
    await fake.ask_to_reconnect("link_disabled")
    [error, *_] = await fake.until(lambda: bot.core.errors)
    assert isinstance(error, Refused)
    assert "Socket Mode is switched off" in str(error)


async def test_a_half_open_socket_is_noticed(fake, new_bot, monkeypatch):
    monkeypatch.setattr(socket_mode, "HEARTBEAT_SECONDS", 0.6)
    bot = await new_bot().start()
    await fake.until(lambda: bot.core.signs_of_life > 1)  # a pong
    fake.go_quiet()
    await bot.asked("after the sleep")
    assert "went quiet" in str(bot.core.errors[0])


# Writing


async def test_formatting_is_native_and_the_text_is_readable_too(fake, bot):
    await bot.send(
        Place(fake.room), "请**备份**再 <!here> https://x.org/a.\n\n- a\n\n> b\n\n```\nc\n```"
    )
    sent = last(fake, "chat.postMessage")
    assert sent["text"] == "请备份再 &lt;!here&gt; https://x.org/a.\n• a\nb\nc"
    section, *rest = sent["blocks"][0]["elements"]
    assert section["elements"][1] == {"type": "text", "text": "备份", "style": {"bold": True}}
    assert [element["type"].removeprefix("rich_text_") for element in rest] == [
        "list",
        "quote",
        "preformatted",
    ]
    assert (fake.posted[0].links, fake.posted[0].unfurls) == (["https://x.org/a"], False)


async def test_rejected_blocks_fall_back_to_plain_text_once(fake, bot):
    [ref] = await bot.send(Place(fake.room), CARD)
    fake.rejects_markup = True
    decided = replace(CARD, buttons=(), typed="", status="Denied.")
    await bot.chat.revise(ref, bot.chat.render(decided)[0])
    await bot.send(Place(fake.room), "**Ask** <!channel>, see [docs](https://x.org)")
    card, answer = fake.posted
    assert (card.text, card.buttons) == ("Run this?\nrm -r build\nDenied.", {})
    assert (answer.text, answer.pings) == ("Ask <!channel>, see docs (https://x.org)", [])
    assert fake.calls["chat.postMessage"] == 3


async def test_a_long_choice_is_shown_in_full_above_its_button(fake, bot):
    label = "Keep <old> & new 🎉 " * 8
    choices = (Button(label, "a", "choice"), Button("Neither", "b", "choice"))
    await bot.send(Place(fake.room), Card("Which?", buttons=choices))
    [card] = fake.posted
    assert f"1. {label}\n2. Neither" in card.text
    assert [text[:7] for text in card.buttons] == ["1. Keep", "2. Neit"]


async def test_a_deleted_card_is_refused_for_good(fake, bot):
    [ref] = await bot.send(Place(fake.room), CARD)
    fake.delete(fake.posted[0])
    with pytest.raises(Refused, match="message_not_found"):
        await bot.chat.revise(ref, bot.chat.render(CARD)[0])


async def test_a_card_spells_out_what_would_be_invisible(fake, bot):
    await bot.send(Place(fake.room), replace(CARD, body="ls \u202e\r# rm"))
    assert "ls ⟨U+202E⟩⟨U+000D⟩# rm" in fake.posted[0].text


# Files


async def test_the_token_goes_to_no_other_host(fake, bot):
    async with FakeSlack() as elsewhere:
        for address in (f"{elsewhere.url}/files-pri/F1", "not an address", "http://[", ""):
            with pytest.raises(Refused, match="outside Slack"):
                await bot.chat.download(Attachment("a", address), 10)
        assert not elsewhere.client_ports
        linked = {"name": "Plan", "is_external": True, "url_private": elsewhere.url}
        message = await bot.asked(files=[linked])
    assert (message.attachments, message.unsupported) == ((), "external file")


async def test_a_sign_in_page_is_not_taken_for_the_file(fake, bot):
    fake.scopes.remove("files:read")
    message = await bot.asked(file=("a.txt", b"a"))
    with pytest.raises(Refused, match="files:read"):
        await bot.chat.download(message.attachments[0], 1000)
