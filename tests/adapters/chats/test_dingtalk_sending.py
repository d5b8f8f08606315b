"""DingTalk: answers, cards and files."""

import asyncio
import io
import json
import logging
import traceback
import zipfile
from dataclasses import replace

import pytest
from aiohttp import web

from adapters.chats.dingtalk.settings import SHARED_TEMPLATE
from approvals_cards import Button, Card, CardTooLarge, Mention
from imbridge.ports.chat import ChatError, Draft, File, OutcomeUnknown, Place, Refused, RetryAfter
from imbridge.text.markdown import parse
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.dingtalk_gateway import CLICKS, CORP, Answer

CARD = Card(
    "Run this?",
    "rm -r build",
    buttons=(Button("Approve", "yes", "approve"), Button("Deny", "no", "deny")),
    typed="Or type: approve K7QX",
)
WEBHOOK = "/robot/sendBySession"
TOKEN = "/v1.0/oauth2/accessToken"
ROOM = Place(FakeDingTalk.room)


@pytest.fixture
async def fake():
    async with FakeDingTalk() as fake:
        yield fake
        assert fake.violations == []


# Answers


@pytest.mark.parametrize("room", [FakeDingTalk.room, FakeDingTalk.sender])
async def test_an_answer_outlives_a_webhook_that_expires_early(fake, bot, room):
    place = (await bot.asked(room=room)).ref.place
    await bot.send(place, "one")
    fake.webhooks.clear()
    for text in ("two", "three"):
        await bot.send(place, text)
    assert [(m.room, m.text) for m in fake.posted] == [(room, t) for t in ("one", "two", "three")]
    assert fake.calls[WEBHOOK] == 2


async def test_a_webhook_past_its_stated_time_is_not_tried(fake, bot):
    fake.webhook_seconds = -1
    await bot.send((await bot.asked()).ref.place, "late")
    assert (fake.posted[0].text, fake.calls[WEBHOOK]) == ("late", 0)


async def test_a_token_is_kept_until_it_is_about_to_expire(fake, new_bot):
    await (await new_bot().start()).send(ROOM, "one")
    assert fake.calls[TOKEN] == 1
    fake.token_seconds = 60
    await (await new_bot().start()).send(ROOM, "two")
    assert fake.calls[TOKEN] == 3


async def test_a_rejected_token_is_replaced_once_for_all_who_wait(fake, bot):
    fake.tokens.clear()
    await asyncio.gather(
        bot.send(ROOM, "one"), bot.send(ROOM, "two"), bot.chat.upload(ROOM, File("3", b"3"), key="")
    )
    assert sorted(message.text for message in fake.posted) == ["3", "one", "two"]
    assert fake.calls[TOKEN] == 2


async def test_a_fresh_token_that_is_rejected_too_ends_the_attempt(fake, bot):
    both = {"accessToken": "useless", "code": "InvalidAuthentication"}
    statuses = iter([400, 200, 400])
    fake.outage = lambda: web.json_response(both, status=next(statuses))
    with pytest.raises(Refused, match="InvalidAuthentication"):
        await bot.send(ROOM, "hello")
    assert fake.calls["/v1.0/robot/groupMessages/send"] == 2


@pytest.mark.parametrize("body", [parse("hello"), CARD])
async def test_a_403_for_the_rate_means_try_later(fake, bot, body):
    fake.fail("throttle")
    with pytest.raises(RetryAfter):
        await bot.chat.post(ROOM, bot.chat.render(body)[0], key="k")
    assert fake.posted == []


@pytest.mark.parametrize("rate_limits", [True, False])
async def test_a_burst_past_the_stated_quota_is_throttled(fake, bot, rate_limits):
    fake.rate_limits = rate_limits
    [quota], [part] = bot.chat.abilities.group_quotas, bot.chat.render(parse("hello"))
    posts = (bot.chat.post(ROOM, part, key=str(n)) for n in range(quota.count + 1))
    results = await asyncio.gather(*posts, return_exceptions=True)
    assert sum(isinstance(result, RetryAfter) for result in results) == rate_limits
    assert len(fake.violations) == rate_limits
    fake.violations.clear()


@pytest.mark.parametrize(
    "target",
    [
        "dingtalk://dingtalkclient/action/sendmsg",
        "https://example.org/?next=DTMD%3A//dingtalkclient/sendMessage",
        "https://applink.dingtalk.com/page/link?url=x",
    ],
)
async def test_a_link_that_acts_in_the_app_is_not_hidden_behind_words(fake, bot, target):
    await bot.send(ROOM, f'[docs]({target}) <a href="{target}">a</a> `[b]({target})`')
    assert fake.posted[0].links == []
    assert "docs" in fake.posted[0].text


async def test_no_token_ticket_or_webhook_reaches_a_log_an_error_or_the_store(fake, bot, caplog):
    caplog.set_level(logging.DEBUG)
    message = await bot.asked("look", file=("a.png", b"png"))
    await bot.chat.download(message.attachments[0], 9)
    written = [repr(message), repr(bot.core.memory)]
    await fake.cut()
    await fake.until(lambda: fake.connections == 2)
    for fault in ("error", "drop", "refuse"):
        for action in (bot.send(ROOM, "hi"), bot.chat.upload(ROOM, File("a", b"a"), key="")):
            fake.fail(fault)
            with pytest.raises(ChatError) as raised:
                await action
            written += traceback.format_exception(raised.value)
    written += [caplog.text, *traceback.format_exception(bot.core.errors[0])]
    assert [secret for secret in fake.issued if secret in "".join(written)] == []


# Cards


@pytest.mark.parametrize("place", [ROOM, Place(FakeDingTalk.approver, direct=True)])
async def test_a_card_needs_no_template_and_the_typed_way_stands_outside_it(fake, bot, place):
    await bot.send(place, CARD)
    [(card, template, _)] = fake.cards.values()
    assert (template, card.room) == (SHARED_TEMPLATE, place.room)
    assert card.buttons == {"Approve": "yes", "Deny": "no"}
    assert "K7QX" not in card.text
    assert [message.text for message in fake.posted[1:]] == [CARD.typed]
    assert not bot.chat.abilities.private_notices


async def test_an_owners_template_returns_the_token_as_a_parameter(fake, new_bot):
    bot = await new_bot(card_template_id="own.schema").start()
    await bot.send(ROOM, CARD)
    [(_, template_id, sent)] = fake.cards.values()
    assert template_id == "own.schema"
    params = {"token": json.loads(sent["msgButtons"])[1]["id"]}
    content = json.dumps({"cardPrivateData": {"actionIds": ["node_1"], "params": params}})
    await fake.push(CLICKS, {"userId": fake.approver, "corpId": CORP, "content": content})
    assert (await fake.until(lambda: bot.core.clicks))[0].token == "no"


async def test_a_card_without_a_template_is_posted_clicked_and_closed(fake, new_bot):
    fake.permissions = {"qyapi_robot_sendmsg", "AICard.Instance.Write"}
    bot = await new_bot(card_style="a2ui").start()
    assert all(finding.ok for finding in await bot.chat.diagnose())
    body = "echo <b> " + "中" * 2000
    [ref] = await bot.send(ROOM, replace(CARD, body=body, mentions=(Mention("staff2", "Ada"),)))
    [card] = fake.posted
    assert (body in card.text, card.pings) == (True, ["staff2"])
    assert card.buttons == {"Approve": "yes", "Deny": "no"}

    content = json.dumps({"a2uiEvent": {"action": {"name": "no", "context": {"token": "no"}}}})
    await fake.push(CLICKS, {"userId": fake.approver, "corpId": CORP, "content": content})
    assert (await fake.until(lambda: bot.core.clicks))[0].token == "no"
    await bot.chat.revise(ref, bot.chat.render(replace(CARD, buttons=(), status="Denied"))[0])
    assert (card.buttons, card.text.endswith("Denied")) == ({}, True)


async def test_no_value_of_an_unproven_template_passes_a_kilobyte(bot, new_bot):
    long = replace(CARD, body="中" * 400)
    choices = tuple(Button("中" * 50, str(number), "choice") for number in range(10))
    for card in (long, replace(CARD, buttons=choices)):
        with pytest.raises(CardTooLarge):
            bot.chat.render(card)
        assert new_bot(card_style="large-template").chat.render(card)
    progress = json.loads(bot.chat.render(Draft(parse("中 " * 900)))[0].payload)
    assert len(progress["fields"]["markdown"].encode()) <= 1000


@pytest.mark.parametrize(
    "code",
    [
        "param.contentUnsafe",
        "param.templateNotExist",
        "Forbidden.AccessDenied.ApiCountLimitForOrg",
        "90020",
    ],
)
async def test_a_refused_card_names_the_cause(fake, bot, code):
    fake.refuses_cards = Answer(errcode=int(code)) if code.isdigit() else Answer(400, code=code)
    with pytest.raises(Refused, match=code):
        await bot.send(ROOM, CARD)


@pytest.mark.parametrize(
    "command",
    [
        "echo <span; rm -rf ~; echo >done",
        "cat <<EOF\n  <!-- hidden -->\n\n\t# x\n- [a](dtmd://b) ![c](https://example.org/d)\nEOF",
        "echo ```\n1. &lt; a  b \\* ~~c~~ | d\n===",
    ],
)
async def test_a_command_that_looks_like_markup_is_shown_as_it_is(fake, bot, command):
    await bot.send(ROOM, replace(CARD, body=command))
    assert command in fake.posted[0].text
    assert (fake.posted[0].links, fake.posted[0].unfurls) == ([], False)


async def test_a_long_title_is_shown_where_no_template_cuts_it(fake, bot):
    title = "Which of the *two* databases should the migration run against?"
    await bot.send(ROOM, replace(CARD, title=title))
    [(card, _, variables)] = fake.cards.values()
    assert variables["title"] == ""
    assert card.text.startswith(title)


@pytest.mark.parametrize("field", ["title", "body", "status"])
async def test_a_card_is_refused_rather_than_cut(bot, field):
    with pytest.raises(CardTooLarge):
        bot.chat.render(replace(CARD, **{field: "中" * 3000}))


async def test_a_card_that_was_not_delivered_is_an_error_despite_http_200(fake, bot):
    fake.fail("refuse")
    with pytest.raises(Refused, match="spaceId is illegal"):
        await bot.send(ROOM, CARD)


async def test_a_retry_names_the_same_card_and_another_run_never_does(fake, bot, new_bot):
    part = bot.chat.render(CARD)[0]
    fake.fail("drop")
    with pytest.raises(OutcomeUnknown):
        await bot.chat.post(ROOM, part, key="1")
    ref = await bot.chat.post(ROOM, part, key="1")
    assert len(fake.posted) == 1

    restarted = new_bot().chat
    await restarted.revise(ref, restarted.render(replace(CARD, buttons=()))[0])
    await restarted.post(ROOM, part, key="1")
    assert [bool(card.buttons) for card in fake.posted] == [False, True]


async def test_progress_is_a_sparse_card_without_buttons(fake, bot, new_bot):
    [ref] = await bot.send(ROOM, Draft(parse("Reading")))
    [(card, _, _)] = fake.cards.values()
    assert (card.text, card.buttons) == ("Reading", {})
    assert bot.chat.abilities.progress_interval >= 30
    assert new_bot(progress_seconds=0).chat.abilities.progress_interval is None

    fake.delete(card)
    with pytest.raises(Refused):
        await bot.chat.revise(ref, bot.chat.render(Draft(parse("Testing")))[0])


async def test_a_request_gets_a_reaction_if_the_app_may_send_one(fake, bot):
    message = await bot.gets(fake.direct(fake.sender, "hello"))
    await bot.chat.mark_seen(message.ref)
    fake.permissions.clear()
    await bot.chat.mark_seen(message.ref)
    assert fake.seen == [message.ref.id]


# Files


async def test_a_kind_of_file_that_dingtalk_refuses_goes_in_a_zip(fake, bot):
    fake.file_types = {"pdf", "zip"}
    for name in ('the "final" 报告.pdf', "change.diff"):
        await bot.chat.upload(ROOM, File(name, b"content"), key=name)
    plain, zipped = fake.posted
    assert (plain.text, plain.file) == ('the "final" 报告.pdf', b"content")
    assert zipped.text == "change.diff.zip"
    assert zipfile.ZipFile(io.BytesIO(zipped.file)).read("change.diff") == b"content"
