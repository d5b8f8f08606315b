import asyncio
import json
import stat
from dataclasses import dataclass

import pytest

from imbridge.common.paths import socket_address
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.teammate import (
    AskPerson,
    PostUpdate,
    ReadThread,
    Recur,
    SendFile,
    StartSubtask,
    WakeUp,
)
from imbridge.runner.agent_tools import USAGE, AgentToolServer
from imbridge.runner.agent_tools.commands import BadRequest, parse
from tests.tools import need_bubblewrap


@dataclass
class Result:
    code: int
    out: str
    err: str


class Agent:
    """Runs `imbridge-chat` as an agent's shell does, and notes what the bridge is asked for."""

    def __init__(self, folder, workspace):
        self.folder, self.workspace = folder, workspace
        self.toolbox = AgentToolServer(folder, self.act)
        self.acts = []
        self.waiting, self.withdrawn = asyncio.Event(), asyncio.Event()

    async def act(self, act):
        self.acts.append(act)
        match act:
            case AskPerson():
                self.waiting.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    self.withdrawn.set()
            case StartSubtask():
                raise Problem(phrase("Subtasks are off."))
            case WakeUp():
                raise RuntimeError("a detail for the log")
            case ReadThread():
                return "长" * 500_000
        return "Done: 好"

    async def start(self, *words, wrapper=()):
        return await asyncio.create_subprocess_exec(
            *wrapper,
            "imbridge-chat",
            *words,
            env={"PATH": f"{self.toolbox.bin}:/usr/bin:/bin"},
            cwd=self.workspace,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )

    async def run(self, *words, wrapper=()):
        return await finish(await self.start(*words, wrapper=wrapper))

    async def send(self, request):
        with socket_address(self.folder / "chat.sock") as address:
            reader, writer = await asyncio.open_unix_connection(address)
        writer.write(request + b"\n")
        reply = json.loads(await reader.readline())
        writer.close()
        return reply

    async def post_with(self, token):
        request = {"token": token, "cwd": "/", "words": ["post", "hi"]}
        return (await self.send(json.dumps(request).encode()))["ok"]

    @property
    def token(self):
        return (self.folder / "token").read_text()


async def finish(process):
    out, err = await process.communicate()
    return Result(process.returncode, out.decode(), err.decode())


@pytest.fixture
async def agent(tmp_path):
    (tmp_path / "work").mkdir()
    agent = Agent(tmp_path / ("it's a deep folder " * 8) / "tools", tmp_path / "work")
    await agent.toolbox.open()
    yield agent
    await agent.toolbox.close()


async def test_an_act_reaches_the_bridge_and_its_result_is_printed(agent):
    (agent.workspace / "json.py").write_text("raise SystemExit('the workspace was imported')")
    async with agent.toolbox.turn():
        assert await agent.run("post", "- 你好 $HOME\n") == Result(0, "Done: 好\n", "")
        await agent.run("send-file", "out/a.png")
        assert (await agent.run("thread")).out == "长" * 500_000 + "\n"
        assert (await agent.run("post", "--help")).out == USAGE + "\n"
    file = SendFile(f"{agent.workspace}/out/a.png")
    assert agent.acts == [PostUpdate("- 你好 $HOME\n"), file, ReadThread()]


async def test_it_works_in_a_read_only_sandbox_without_a_network(agent):
    need_bubblewrap()
    sandbox = ("bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--unshare-net", "--proc", "/proc")
    for turn in "12":
        async with agent.toolbox.turn():
            assert (await agent.run("post", turn, wrapper=sandbox)).code == 0
    assert agent.acts == [PostUpdate("1"), PostUpdate("2")]


async def test_a_problem_is_told_and_a_fault_is_only_logged(agent, caplog):
    async with agent.toolbox.turn():
        assert await agent.run("subtask", "x") == Result(
            1, "", "imbridge-chat: Subtasks are off.\n"
        )
        failed = await agent.run("wake", "1m", "x")
    assert failed.code == 1
    assert "a detail" not in failed.err
    assert "a detail" in caplog.text


async def test_a_token_is_good_for_one_turn_of_one_task(agent, tmp_path):
    other = Agent(tmp_path / "other", tmp_path)
    await other.toolbox.open()
    async with agent.toolbox.turn(), other.toolbox.turn():
        first = agent.token
        assert stat.S_IMODE((agent.folder / "token").stat().st_mode) == 0o600
        assert not await agent.post_with(other.token)
        assert await agent.post_with(first)
    await other.toolbox.close()

    assert not await agent.post_with(first)
    assert not await agent.post_with("")
    assert "only during a turn" in (await agent.run("post", "late")).err
    async with agent.toolbox.turn():
        assert not await agent.post_with(first)
    assert len(agent.acts) == 1


async def test_the_end_of_the_turn_cancels_what_is_under_way(agent):
    async with agent.toolbox.turn():
        asking = await agent.start("ask", "Which?", "a", "b")
        await agent.waiting.wait()
    assert agent.withdrawn.is_set()
    result = await finish(asking)
    assert (result.code, "The turn has ended" in result.err) == (1, True)


async def test_a_question_is_withdrawn_when_its_asker_dies(agent):
    async with agent.toolbox.turn():
        asking = await agent.start("ask", "Which?")
        await agent.waiting.wait()
        asking.kill()
        await finish(asking)
        await asyncio.wait_for(agent.withdrawn.wait(), 60)


async def test_closing_ends_a_waiting_client_and_the_folder_can_be_used_again(agent):
    async with agent.toolbox.turn():
        asking = await agent.start("ask", "Which?")
        await agent.waiting.wait()
        await agent.toolbox.close()
        assert (await finish(asking)).code == 1
    (agent.folder / "chat.sock").touch()  # as after a crash
    await agent.toolbox.open()
    async with agent.toolbox.turn():
        assert (await agent.run("post", "back")).code == 0


async def test_only_so_many_acts_run_at_once(agent):
    async with agent.toolbox.turn():
        request = json.dumps({"token": agent.token, "cwd": "/", "words": ["ask", "?"]}).encode()
        asking = [asyncio.create_task(agent.send(request)) for _ in range(17)]
        assert "already under way" in (await next(asyncio.as_completed(asking)))["text"]
    await asyncio.gather(*asking)
    assert len(agent.acts) == 16


@pytest.mark.parametrize(
    "line",
    [b"", b"\xff", b"[" * 50_000, b"x" * (2**20 + 1), b'{"token":"","cwd":"/","words":[1]}'],
    ids=["empty", "binary", "nested", "huge", "mistyped"],
)
async def test_a_malformed_request_is_refused(agent, line):
    async with agent.toolbox.turn():
        assert "malformed or too large" in (await agent.send(line))["text"]
        assert await agent.post_with(agent.token)


@pytest.mark.parametrize(
    ("words", "act"),
    [
        (["post", "two", "words"], PostUpdate("two words")),
        (["send-file", "/etc/../x"], SendFile("/etc/../x")),
        (["ask", "Which?", "a", " b"], AskPerson("Which?", ("a", "b"))),
        (["subtask", "review"], StartSubtask("review")),
        (["subtask", "--agent", "Codex", "review"], StartSubtask("review", "codex")),
        (["subtask", "--project", "cors", "x"], StartSubtask("x", project="cors")),
        (["subtask", "--project=My App", "x"], StartSubtask("x", project="My App")),
        (["post", "--", "--force"], PostUpdate("--force")),
        (["post", "--force is risky"], PostUpdate("--force is risky")),
        (["subtask", "--agent=codex", "review"], StartSubtask("review", "codex")),
        (["subtask", "review", "--agent", "codex"], StartSubtask("review", "codex")),
        (["wake", "90s", "CI?"], WakeUp(90, "CI?")),
        (["wake", "1H30m", "CI?"], WakeUp(5400, "CI?")),
        (["schedule", "0 9  * * 1-5", "Asia/Tokyo", "x"], Recur("0 9 * * 1-5", "Asia/Tokyo", "x")),
    ],
)
def test_commands(words, act):
    assert parse(words, "/work") == act


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "not one of the commands"),
        (["approve", "K3F9"], "not one of the commands"),
        (["post", " "], "empty"),
        (["post", "x" * 64_001], "send-file"),
        (["post", "\udcff"], "UTF-8"),
        (["send-file", "a\nb"], "cannot be shown"),
        (["ask", "?", *"abcdefghijk"], "at most 10"),
        (["ask", "?", ""], "1 to 200"),
        (["subtask", "--agent"], "name of an agent"),
        (["subtask", "--project", "--agent", "x"], "name of a project"),
        (["subtask", "--agent=a", "--agent=b", "x"], "given twice"),
        (["subtask", "--repo", "cors", "x"], "no option --repo"),
        (["post", "x", "--channel=dev"], "no option --channel"),
        (["ask", "Which?", "-m", "a"], "no option -m"),
        (["wake", "10", "x"], "its unit"),
        (["wake", "0s", "x"], "between"),
        (["wake", "31d", "x"], "between"),
        (["schedule", "0", "9", "*", "*", "*", "UTC", "x"], "one quoted argument"),
        (["schedule", "61 * * * *", "UTC", "x"], "not valid"),
        (["schedule", "0 9 * * *", "../etc/passwd", "x"], "time zone"),
        (["schedule", "0 9 * * *", "Europe", "x"], "time zone"),
    ],
)
def test_a_wrong_command_says_what_to_change(words, advice):
    with pytest.raises(BadRequest, match=advice):
        parse(words, "/work")
