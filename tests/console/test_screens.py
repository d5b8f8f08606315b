"""What each person sees and can do, over plain HTTP."""

import json
import re
import sqlite3
from contextlib import closing

import aiohttp
import pytest

from imbridge.console.diffs import by_file, marked_lines
from imbridge.store import Store, migrations
from imbridge.store.database import Database
from tests.conversation import direct_reply_to, reply_to, waiting_delete
from tests.inprocess.chat import TOKEN
from tests.team import User, run, say, task_of, tool


async def test_people_see_their_own_tasks_and_approvers_the_groups_too(team, console):
    other = User(team.chat, team.chat.user(1))
    team.config["chats"]["memory"]["senders"].append(other.id)
    team.settings["users"] = [team.sender.id, team.approver.id, other.id]
    await team.start()
    shared = await reply_to(team, team.sender, f"in the group {say('one')}", "one")
    private = task_of(await direct_reply_to(team, team.sender, f"between us {say('two')}", "two"))
    people = (team.sender, team.approver, team.second_approver, other)
    devices = [await console.sign_in(each) for each in people]

    async def seen_by(task):
        opened = [(await each.get(f"/tasks/{task}")).status == 200 for each in devices]
        assert [task in (await each.get("/tasks")).body for each in devices] == opened
        return opened

    assert await seen_by(task_of(shared)) == [True, True, False, False]
    assert await seen_by(private) == [True, False, False, False]
    for action in ("reply", "stop", "undo"):
        assert (await devices[1].post(f"/tasks/{private}/{action}", text="hello")).status == 404
    assert (await devices[1].get(f"/tasks/{private}/changes")).status == 404
    assert (await devices[1].stream(task=private)).status == 404

    await reply_to(team, other, say("three"), "three", follows=shared)
    assert await seen_by(task_of(shared)) == [True, True, False, True]


async def test_no_screen_shows_the_text_of_someone_elses_direct_message(team, console):
    team.config["chats"]["memory"]["approvals_room"] = team.chat.other_room
    team.file("report.csv")
    await team.start()
    shared = task_of(await reply_to(team, team.sender, say("public"), "public"))
    await direct_reply_to(team, team.sender, f"resume {shared}", "continues task")
    await direct_reply_to(team, team.sender, f"hush {run('echo hush')}", "DONE")
    question = tool("Ask", text="hush?", options=["hush"], multiple=False)
    await team.sender.writes(f"new: {question}")
    await team.next_card()
    await team.sender.writes(f"new: hush {run('rm report.csv')}")
    await team.next_card()
    private = team.audit("request")[-1]["task"]
    await reply_to(team, team.sender, f"resume {private}", "continues task")
    await team.approver.mentions("carry on", follows=team.chat.posted[-1])

    approver, sender = await console.sign_in(team.approver), await console.sign_in(team.sender)
    for path in ("/", "/tasks", f"/tasks/{shared}", f"/tasks/{private}", "/audit", "/schedules"):
        assert "hush" not in (await approver.get(path)).body, path
    assert "No task matches" in await approver.reads("/tasks", q="hush")
    assert "rm report.csv" in await approver.reads("/")
    assert "direct messages is not shown" in await approver.reads(f"/tasks/{shared}")
    assert "echo hush" in await sender.reads(f"/tasks/{shared}")
    assert "hush?" in await sender.reads("/")


async def test_a_quorum_counts_a_person_once_wherever_they_vote(team, console):
    team.settings["rules"] = [{"command": ["rm"], "approvals": 2}]
    await team.start()
    device = await console.sign_in(team.approver, confirmed=True)
    report, card = await waiting_delete(team)
    assert "It needs 1 more" in (await device.votes("Approve")).text
    await team.shows(card, "1 of 2 approvals")
    assert "1 of 2 approvals" in await device.reads("/")
    assert "approved this already" in await team.approver.is_refused(card, "Approve")
    assert report.exists()

    await team.second_approver.clicks(card, "Approve")
    await team.settle()
    assert not report.exists()


async def test_a_card_can_be_decided_while_the_chat_is_down(team, console):
    await team.start()
    device = await console.sign_in(team.approver, confirmed=True)
    report = team.file("report.csv")
    await team.settle()
    team.chat.fail("error", times=1000)
    async with await device.stream() as stream:
        await team.sender.mentions("!rm report.csv")
        while "rm report.csv" not in await device.reads("/"):
            await stream.content.readany()
        await device.votes("Approve")
        while report.exists():
            await stream.content.readany()
    team.chat.faults.clear()


async def test_a_new_task_goes_only_where_its_person_may_work(team, console):
    team.settings["rooms"] = [team.chat.room, team.chat.other_room]
    await team.start()
    sender = await console.sign_in(team.sender)
    assert "nowhere to start one yet" in await sender.reads("/new")
    await reply_to(team, team.sender, say("hello"), "hello")
    offered = re.findall('<option value="(.*?)"', (await sender.get("/new")).body)
    assert offered == [f"memory:{team.chat.room} shop"]

    for where in (f"memory:{team.chat.other_room} shop", f"memory:{team.chat.room} other", ""):
        assert "may not use" in (await sender.post("/new", where=where, text="go")).text
    assert "Write something" in (await sender.post("/new", where=offered[0], text=" ")).text
    form = {"where": offered[0], "text": f"one\r\ntwo {say('started')}", "key": "k"}
    first, repeat = await sender.post("/new", **form), await sender.post("/new", **form)
    assert (first.status, repeat.status) == (200, 200)
    await team.hears("from the console: one two")
    await team.settle()
    assert team.prompts().count("one\ntwo") == 1
    request = team.audit("request")[-1]
    assert json.loads(first.body)["goTo"] == f"/tasks/{request['task']}"
    assert (request["person"], request["device"]) == ("memory:U1001", await sender.id())


async def test_limits_apply_and_a_refused_file_is_not_kept(team, console):
    team.config["limits"]["requests_per_minute"] = 1
    await team.start()
    task = task_of(await reply_to(team, team.sender, say("hello"), "hello"))
    device, form = await console.sign_in(team.sender), aiohttp.FormData()
    form.add_field("file", b"content", filename="notes.txt")
    reply = await device.request("POST", f"/ui/tasks/{task}/reply", data=form)
    assert "more than 1 requests in a minute" in reply.text
    assert not list(team.owner.home.state.glob("uploads/*"))


async def test_a_sender_has_no_approvers_screens_or_switches(team, console):
    await team.start()
    await reply_to(team, team.sender, say("one"), "one")
    await reply_to(team, team.approver, say("two"), "two")
    sender, approver = await console.sign_in(team.sender), await console.sign_in(team.approver)
    assert "In all1120$0.01" in await sender.reads("/spending", by="person")
    assert team.approver.id not in await sender.reads("/spending", by="person")
    assert "In all2240$0.02" in await approver.reads("/spending", by="person")
    replies = (sender.get("/audit"), sender.post("/pause"), sender.post("/resume"))
    assert [(await reply).status for reply in replies] == [403] * 3

    await team.control("pause")
    assert "Only imbridge resume lifts that" in (await approver.post("/resume")).text


async def test_secrets_are_masked_and_hidden_characters_shown(team, console):
    await team.with_git().start()
    write = tool("Write", file_path="key.txt", content=f"{TOKEN}\u202e\n")
    task = task_of(await reply_to(team, team.sender, f"{TOKEN} {write}", "DONE"))
    await team.sender.mentions(f"!rm {TOKEN}\u202e")
    await team.next_card()
    device = await console.sign_in(team.approver)
    for path in ("/", "/tasks", f"/tasks/{task}", f"/tasks/{task}/changes", "/audit"):
        body = (await device.get(path)).body
        assert ("[masked]" in body, TOKEN in body) == (True, False), path
    for path in ("/", f"/tasks/{task}/changes"):
        assert "[masked]⟨U+202E⟩" in await device.reads(path)


async def test_long_lists_transcripts_and_diffs_come_in_pages(team, console, monkeypatch):
    for name, limit in (
        ("TASKS_ON_A_PAGE", 2),
        ("EVENTS_ON_A_PAGE", 4),
        ("LARGEST_INLINE_FILE", 50),
    ):
        monkeypatch.setattr(f"imbridge.console.screens.tasks._{name}", limit)
    await team.with_git().start()
    for word in ("alpha", 'Beta 100% "价格"', "gamma"):
        write = tool("Write", file_path="big 文件.txt", content="line\n" * 20)
        task = task_of(await reply_to(team, team.sender, f"new: {word} {write}", "DONE"))
    await team.settle()
    device = await console.sign_in(team.sender)
    assert re.findall("alpha|Beta|gamma|Older", await device.reads("/tasks")) == [
        "gamma",
        "Beta",
        "Older",
    ]
    assert re.findall("alpha|Beta|gamma", await device.reads("/tasks", page=1)) == ["alpha"]
    assert re.findall("alpha|Beta|gamma", await device.reads("/tasks", q='0% beta "价')) == ["Beta"]
    assert "No task matches" in await device.reads("/tasks", q="folder")

    latest = (await device.get(f"/tasks/{task}")).body
    assert 'id="event-1"' not in latest
    earlier = await device.get(f"/tasks/{task}", before=re.search(r"before=(\d+)", latest)[1])
    assert 'id="event-1"' in earlier.body
    assert "+line" not in await device.reads(f"/tasks/{task}/changes")
    assert (await device.reads(f"/tasks/{task}/changes", file="big 文件.txt")).count("+line") == 20


async def test_the_audit_screen_filters_and_reports_a_broken_chain(team, console):
    await team.start()
    await reply_to(team, team.sender, say("first"), "first")
    await reply_to(team, team.approver, say("second"), "second")
    device = await console.sign_in(team.approver)
    page = await device.reads("/audit", person=team.sender.id, kind="request")
    assert ("first" in page, "second" in page, "chain is whole" in page) == (True, False, True)
    assert "No record matches" in await device.reads("/audit", until="2020-01-01")
    assert "is not a date" in (await device.get("/audit", since="soon")).text

    log = team.owner.home.audit_log
    log.write_text(log.read_text().replace("first", "worst"))
    assert "The chain is broken. Line 1 was edited" in await device.reads("/audit")


async def test_tasks_from_before_the_console_keep_their_privacy(team, console, tmp_path):
    await team.start()
    shared = task_of(await reply_to(team, team.sender, say("one"), "one"))
    private = task_of(await direct_reply_to(team, team.sender, say("two"), "two"))
    await team.stop()
    home = team.owner.home
    with closing(Store(home)) as store:
        rows = {table: store.run(f"SELECT * FROM {table}") for table in ("tasks", "requests")}
    home.database.unlink()
    step = next(at for at, step in enumerate(migrations.MIGRATIONS) if "speakers" in step)
    Database(home.database, migrations.MIGRATIONS[:step]).close()
    with closing(sqlite3.connect(home.database)) as old, old:
        for table, values in rows.items():
            old.executemany(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(values[0]))})", values
            )

    await team.start()
    device = await console.sign_in(team.approver)
    assert "Nothing has been recorded" in await device.reads(f"/tasks/{shared}")
    assert (await device.get(f"/tasks/{private}")).status == 404


def test_a_diff_is_split_by_file_whatever_the_files_hold():
    patch = (
        'diff --git "a/\\346\\226\\207\\t.txt" "b/\\346\\226\\207\\t.txt"\nnew file mode 100644\n'
        '--- /dev/null\n+++ "b/\\346\\226\\207\\t.txt"\n@@ -0,0 +1,2 @@\n'
        "+diff --git a/x b/x\n+++ b/y\n"
        "diff --git a/old name b/new name\nrename from old name\nrename to new name\n"
        "diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n"
        "@@ -1 +0,0 @@\n--- a comment\n"
        "diff --git a/a.png b/a.png\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n"
    )
    assert [(each.name, each.added, each.removed) for each in by_file(patch)] == [
        ("文\t.txt", 2, 0),
        ("new name", 0, 0),
        ("gone", 0, 1),
        ("a.png", 0, 0),
    ]


def test_only_the_lines_of_a_hunk_are_coloured():
    push = "- a list\ndiff --git a/x b/x\n--- a/x\n@@ -1 +1 @@\n-old\n\n+new\ncommit 1\n- more\n"
    kinds = ["", "start", "", "hunk", "removed", "", "added", "", ""]
    assert list(marked_lines(push)) == list(zip(kinds, push.splitlines(), strict=True))
    assert [kind for kind, _ in marked_lines("-old\n+new")] == ["removed", "added"]


@pytest.mark.on_every_runner
async def test_health_and_a_card_name_the_runner_if_there_is_one(team, console, runs_on):
    await team.start()
    await waiting_delete(team)
    device = await console.sign_in(team.approver)
    health, cards = (await device.get("/health")).body, (await device.get("/")).body
    assert "rm " in cards
    assert (
        ("<dd>build</dd>" in cards) == ("turns 0/4 · labels: -" in health) == (runs_on == "remote")
    )
