"""`/api/tasks`, and the tokens that it takes."""

import json

import pytest

from imbridge.api import Problem
from tests.console.devices import Device
from tests.team import run, say

TOKEN, OTHER = "ci-" + "0123456789" * 3, "other-" + "0123456789" * 3


@pytest.fixture
def tokens(team, console, monkeypatch):
    monkeypatch.setenv("CI_PASS", TOKEN)
    place = {"project": "shop", "room": team.chat.room}
    tokens = {"ci": {"token": {"env": "CI_PASS"}, **place}, "other": {"token": OTHER, **place}}
    team.config["console"]["tokens"] = tokens
    return tokens


async def call(console, path="/api/tasks", token=TOKEN, key=None, **options):
    headers = {"Origin": None, "Idempotency-Key": key}
    reply = await Device(console, token).request(
        "POST" if options else "GET", path, headers, **options
    )
    return reply.status, json.loads(reply.body)


async def test_a_token_starts_one_task_for_each_key_and_can_decide_nothing(team, console, tokens):
    team.settings["pass_env"] = ["CI_*"]
    await team.start()
    body = {"text": run("rm README.md; env") + say("Gone."), "quotes": [f"log {TOKEN}"]}
    status, started = await call(console, key="7", json=body)
    assert (status, started) == await call(console, key="7", json=body) == (202, started)
    card = await team.next_card()
    assert "Asked by: token/ci" in card.text
    path = f"/api/tasks/{started['task']}"
    assert (await call(console, path))[1]["state"] == "running"

    as_device = Device(console, TOKEN)
    assert (await as_device.post("/vote", token=card.buttons["Approve"])).status == 401
    assert (await as_device.get("/")).status == 401
    assert (await call(console, path, OTHER))[0] == 404
    approver = await console.sign_in(team.approver)
    assert "token/ci" in await approver.reads("/tasks")
    assert (await call(console, token=approver.token, json=body))[0] == 401

    await team.approver.clicks(card, "Approve")
    await team.hears(f"task {started['task']}")
    assert (await call(console, path))[1].items() >= {"state": "done", "answer": "Gone."}.items()
    assert "CI_PASS" not in team.agent.received[-1]
    assert [record["person"] for record in team.audit("request")] == ["token/ci"]


async def test_a_token_keeps_to_its_project_and_its_removal_stops_its_work(team, console, tokens):
    (team.owner.account / "vault").mkdir()
    team.config["projects"]["vault"] = team.settings | {"path": str(team.owner.account / "vault")}
    await team.start()
    assert (await call(console, json={"text": "Go.", "project": "vault"}))[0] == 400
    await call(console, json={"text": run("imbridge-chat subtask --project vault Go")})
    await team.hears("The projects here are: shop.")

    await call(console, json={"text": run("rm README.md")})
    card = await team.next_card()
    del tokens["ci"]
    await team.reload()
    await team.shows(card, "Withdrawn")
    assert (await call(console, json={"text": "Go."}))[0] == 401


async def test_bad_requests_and_limits(team, console, tokens):
    team.config["limits"]["requests_per_minute"] = 1
    await team.start()
    for status, cause, options in (
        (400, "Invalid JSON", {"data": "text=x"}),
        (400, "Invalid JSON", {"data": "[" * 100_000}),
        (400, "text is wrong", {"json": {}}),
        (400, "quotes is wrong", {"json": {"text": "x", "quotes": "a log"}}),
        (413, "4 MB", {"data": '"' + "x" * 4_000_000 + '"'}),
        (409, "is empty", {"json": {"text": ""}}),
        (202, "", {"json": {"text": "Go."}}),
        (429, "in a minute", {"json": {"text": "Go."}}),
    ):
        found, body = await call(console, **options)
        assert (found, cause in body.get("error", "")) == (status, True), body
    wrong = [(await call(console, token="é" * n, json={}))[0] for n in range(12)]
    assert wrong == [401] * 10 + [429] * 2
    assert (await call(console, token=OTHER, json={"text": "Go."}))[0] == 202


@pytest.mark.parametrize(
    ("change", "mistake"),
    [
        ({"token": "short"}, "token: needs 24"),
        ({"token": OTHER}, "is that of another name"),
        ({"project": "shoop"}, "Did you mean `?shop"),
        ({"room": "slack:C01"}, "room: `slack` is not a chat"),
        ({"room": "room-2"}, "not among the project's"),
    ],
)
async def test_mistakes_in_a_tokens_table(team, tokens, change, mistake):
    team.settings["rooms"] = [team.chat.room]
    tokens["ci"] |= change
    with pytest.raises(Problem, match=mistake):
        await team.start()
