"""The example programs, each as a process of its own. The frameworks' models are scripted."""

import asyncio
import json
import sys

import pytest

from tests.fakes import anthropic_mock, openai_mock
from tests.fakes.forge import hosted
from tests.scripts import ended, started
from tests.team import run
from tests.tools import ROOT, TOOLS, agent_cli, free_port, missing

EXAMPLES = ROOT / "examples"
REFUND = f"CALL{{refund {json.dumps({'order': 'A7', 'euros': 20})}}}"


async def test_the_deploy_script(team):
    await team.start()
    for label, code in (("Deny", 1), ("Approve", 0)):
        assert not (team.project / "production.txt").exists()
        script = started(team, sys.executable, EXAMPLES / "deploy.py", team.chat.room, "1.4")
        running = asyncio.create_task(ended(script))
        card = await team.next_card()
        assert "version = '1.4'\ntarget = 'production'" in card.text
        await team.approver.clicks(card, label)
        assert (await running)[0] == code
    assert (team.project / "production.txt").read_text() == "1.4"


async def test_a_failed_ci_job_starts_one_fix_on_its_branch(team, tmp_path):
    port, token = free_port(), "t" * 32
    table = {"token": token, "project": "shop", "room": team.chat.room}
    team.config["console"] = {"port": port, "tokens": {"ci": table}}
    env = {"IMBRIDGE_URL": f"http://127.0.0.1:{port}", "IMBRIDGE_TOKEN": token}
    env |= {"BRANCH": "topic", "RUN_ID": "41"}
    (log := tmp_path / "test.log").write_text("FAILED test_total")
    async with hosted("github", tmp_path) as forge:
        await forge.publish(team.with_git().project)
        await forge.push_as_colleague("topic", {"shop.py": "wrong"})
        team.settings["forge"] = forge.settings()
        await team.start()
        job = (sys.executable, "-I", "-S", EXAMPLES / "fix_failed_ci.py", log)
        first, second = [await ended(started(team, *job, env=env)) for _ in range(2)]
        await team.hears("from origin/topic")
    assert first == second
    (prompt,) = team.agent.prompts
    assert "FAILED test_total\n</quoted>" in prompt


async def test_a_host_with_its_own_chat(team, tmp_path):
    command = (sys.executable, EXAMPLES / "own_chat.py", team.project, tmp_path / "state")
    host = await started(team, *command, input=None)

    async def says(line, reply):
        host.stdin.write(f"{line}\n".encode())
        await host.stdout.readuntil(reply.encode())

    try:
        await says("sender !rm README.md && echo $((6 * 7))", "[Deny]")
        await says("sender Approve", "not an approver")
        assert (team.project / "README.md").exists()
        await says("approver Approve", "\n42")
    finally:
        host.stdin.close()
        await host.stdout.read()
    assert (await host.wait(), (team.project / "README.md").exists()) == (0, False)


@pytest.mark.parametrize(
    ("example", "script", "shown"),
    [
        ("with_claude_agent_sdk.py", run("echo A7 20 > refunds.txt"), "command = 'echo A7 20 >"),
        ("with_openai_agents.py", REFUND, "order = 'A7'\neuros = 20"),
        ("with_langgraph.py", REFUND, "order = 'A7'\neuros = 20"),
    ],
    ids=["claude", "openai", "langgraph"],
)
async def test_the_gate_around_a_frameworks_tool(team, example, script, shown):
    if not (python := TOOLS / "frameworks/bin/python").exists():
        missing("run `make .tools/frameworks/.done`")
    if "claude" in example:
        (team.owner.bin / "claude").symlink_to(agent_cli("claude"))
    await team.start()
    sent, refunds = [], team.project / "refunds.txt"
    async with (
        anthropic_mock.serve(on_request=sent.append) as anthropic,
        openai_mock.serve(on_request=sent.append) as openai,
    ):
        env = {
            "PYTHONPATH": str(ROOT),
            "ANTHROPIC_BASE_URL": anthropic,
            "OPENAI_BASE_URL": f"{openai}/v1",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "dummy-key"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }
        command = (python, EXAMPLES / example, team.chat.room, script * 2)
        running = asyncio.create_task(ended(started(team, *command, env=env)))
        await team.approver.clicks(await team.next_card(), "Deny")
        card = await team.next_card()
        assert (shown in card.text, refunds.exists()) == (True, False)
        await team.approver.clicks(card, "Approve")
        code, output, _ = await running
    assert (code, output[:4], refunds.read_text().strip()) == (0, "DONE", "A7 20")
    assert "denied it" in json.dumps(sent)
