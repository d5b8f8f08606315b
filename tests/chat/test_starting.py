"""Choosing, in a task's first message, the project and the base that it starts from."""

from contextlib import closing

import pytest

from imbridge.chat.destination import Destination, project_in_lead, read_destination
from imbridge.store import Store
from tests.conversation import direct_reply_to
from tests.team import task_of

PROJECTS = ("shop", "cors", "cors-demo", "My App", "商店")


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("project cors: fix: it", Destination("fix: it", "cors")),
        ("Project `cors-demo`:\nfix", Destination("fix", "cors-demo")),
        ("project my app: fix", Destination("fix", "my app")),
        ("project 商店：修复", Destination("修复", "商店")),
        ("base origin/v1.2: fix", Destination("fix", None, "origin/v1.2")),
        ("project cors base dev: fix", Destination("fix", "cors", "dev")),
        ("project cors: base dev: fix", Destination("fix", "cors", "dev")),
        ("base dev, project cors: fix", Destination("fix", "cors", "dev")),
        ("project cors: base class: why?", Destination("base class: why?", "cors")),
        ("project cors: base is off: why?", Destination("base is off: why?", "cors")),
        ("base dev: project layout: why?", Destination("project layout: why?", None, "dev")),
        ("base class is wrong: see above", None),
        ("base https://example.org is down", None),
    ],
)
def test_reading_a_destination(line, wanted):
    assert read_destination(line, PROJECTS) == wanted


@pytest.mark.parametrize(
    ("text", "project"),
    [
        ("In cors, fix it", "cors"),
        ("in the CORS repo fix it", "cors"),
        ("For `cors-demo`: fix it", "cors-demo"),
        ("in project cors fix it", "cors"),
        ("cors: fix it", "cors"),
        ("在商店里修复", "商店"),
        ("In cors.py, fix it", None),
        ("cors headers are wrong", None),
        ("in shop mode it fails", None),
        ("cors::allow panics", None),
    ],
)
def test_a_sentence_may_begin_by_naming_a_project(text, project):
    assert project_in_lead(text, PROJECTS) == project


async def start(team):
    for name, settings in (("cors", {}), ("vault", {"users": [team.approver.id]})):
        (folder := team.project.with_name(name)).mkdir()
        team.config["projects"][name] = team.settings | {"path": str(folder)} | settings
    await team.with_git().start()


async def project_of(team, text):
    await direct_reply_to(team, team.sender, text, "OK")
    return team.audit("request")[-1]["project"]


async def test_a_project_is_chosen_for_one_task(team):
    await start(team)
    assert await project_of(team, "Project CORS: fix the test.") == "cors"
    assert team.agent.prompts[-1].endswith("writes:\nfix the test.")
    assert await project_of(team, "and the next one") == "cors"
    assert await project_of(team, "new: another") == "shop"
    await direct_reply_to(team, team.sender, "project cors: !pwd", "/cors")
    await direct_reply_to(team, team.sender, "project shop: plan: tidy up", "OK")
    assert team.audit("request")[-1]["mode"] == "plan"


async def test_a_base_is_stored_with_its_task(team):
    await start(team)
    team.git("branch", "dev")
    task = task_of(await direct_reply_to(team, team.sender, "project shop base dev: fix", "OK"))
    with closing(Store(team.owner.home)) as store:
        assert (store.tasks.get(task).base, store.tasks.get(task).title) == ("dev", "fix")


async def test_a_bad_choice_starts_nothing_and_keeps_the_present_task(team):
    await start(team)
    task = task_of(await direct_reply_to(team, team.sender, "hello", "OK"))
    for typed, answer in (
        ("project vault: look", "not one of the choices here: shop, cors."),
        ("project cros: look", "not one of the choices"),
        ("/project layout: look", "not one of the choices"),
        ("base a..b: look", "cannot be the name of a branch"),
        ("base --upload-pack=x: look", "cannot be the name of a branch"),
        ("base main:", "Write it as base REF: TEXT"),
        ("project cors base main: look", "they have no base"),
        ("In vault, look", "you cannot use project vault here"),
        ("In cors, look", "project cors: TEXT"),
    ):
        await direct_reply_to(team, team.sender, typed, answer)
    assert task_of(await direct_reply_to(team, team.sender, "In shop, look", "OK")) == task
    assert len(team.agent.prompts) == 2


async def test_a_first_sentence_that_names_a_project_starts_there(team):
    await start(team)
    assert await project_of(team, "In cors, fix the test") == "cors"


async def test_a_sentence_reaches_the_agent_whichever_commands_word_it_begins_with(team):
    team.config["limits"]["requests_per_minute"] = 200
    await team.start()
    words = (command.names[0] for command in team._bridge.commands.all)
    for sentence in (
        *(f"{word} 123 is failing: why?" for word in words),
        *("project layout: explain it", "base class is wrong", "Base case: n is 0"),
        *("push notifications are broken", "pr 123 is failing", "base url: where is it set?"),
    ):
        await direct_reply_to(team, team.sender, sentence, "OK")
        assert team.agent.prompts[-1].endswith(f"writes:\n{sentence}")
