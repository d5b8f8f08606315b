"""The programs that are measured, each set up in a throwaway account."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import tomlkit

from imbridge.common import codes
from imbridge.common.values import Address, Member, Request, Task
from imbridge.ports.chat import Place
from imbridge.store import Store
from imbridge.store.events import TaskEvent
from tests.fakes.telegram import TOKEN, FakeTelegram
from tests.owner import IMBRIDGE, Owner
from tests.tools import ROOT, TOOLS, agent_cli

PROGRAMS = Path(__file__).with_name("programs")
MEGABYTE = 2**20

_SHORTEST_REST = 1.5  # seconds; imbridge starts its next spare agent after one
_QUIET_SECONDS, _QUIET_CPU_SECONDS = 0.5, 0.02
_EXIT_SECONDS = 30


@contextmanager
def throwaway_owner() -> Iterator[Owner]:
    """Their project is a repository with one script, which prints the time."""
    with TemporaryDirectory() as folder:
        owner = Owner(Path(folder).resolve())
        (owner.project / "clock.sh").write_text("date +%s%N\n")
        (owner.account / ".gitconfig").write_text("[user]\nname = Bench\nemail = b@example.org\n")
        for command in ("git init -q", "git add .", "git commit -qm Start"):
            subprocess.run(command.split(), cwd=owner.project, env=owner.env, check=True)
        yield owner


def offer_scripted_agent(owner: Owner) -> None:
    """Install the agent that has no process, under the name `scripted`."""
    site = owner.account.parent / "site"
    (info := site / "scripted-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: scripted\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[imbridge.agents]\nscripted = bench.programs.scripted_agent:plugin\n"
    )
    owner.env["PYTHONPATH"] = f"{site}:{ROOT}"


def store_tasks(owner: Owner, chat: FakeTelegram, tasks: int) -> None:
    """As if the sender had asked for them in the past."""
    names: set[str] = set()
    while len(names) < tasks:
        names.add(codes.task_id())
    member, address = Member("telegram", chat.sender), Address("telegram", Place(chat.room))
    with closing(Store(owner.home)) as store, store.transaction():
        for number, name in enumerate(names):
            title = f"Fix the rounding of prices in report-{number:06}, and add a test"
            folder, room = str(owner.project), address.room
            store.tasks.save(Task(name, "shop", folder, "scripted", None, title, member.id, room))
            request = Request(codes.unique_id(), name, member, address, title)
            store.events.add(request, TaskEvent("asked", title, "work", str(member)))


def claude_variables(model_url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_API_KEY": "dummy-key",
        "ANTHROPIC_BASE_URL": model_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def imbridge_config(owner: Owner, chat: FakeTelegram, model_url: str) -> dict:
    """Every limit is at its default."""
    claude = {"command": [str(agent_cli("claude"))], "env": claude_variables(model_url)}
    project = {"path": str(owner.project), "workspace": "in-place", "sandbox": "required"}
    return {
        "chats": {"telegram": chat.settings()},
        "projects": {"shop": project},
        "agents": {"claude": claude},
    }


def imbridge(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    owner.write(tomlkit.dumps(imbridge_config(owner, chat, model_url)))
    return IMBRIDGE, "connect"


def imbridge_worktree(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    config = imbridge_config(owner, chat, model_url)
    config["projects"]["shop"]["workspace"] = "worktree"
    owner.write(tomlkit.dumps(config))
    return IMBRIDGE, "connect"


def imbridge_contained(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    """At this level the clock's script would need no card, so a rule asks for one."""
    config = imbridge_config(owner, chat, model_url)
    rules = [{"action": "ask", "command": ["sh", "clock.sh"]}]
    config["projects"]["shop"] |= {"workspace": "worktree", "level": "contained", "rules": rules}
    owner.write(tomlkit.dumps(config))
    return IMBRIDGE, "connect"


def imbridge_without_spare(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    config = imbridge_config(owner, chat, model_url)
    owner.write(tomlkit.dumps(config | {"limits": {"spare_agents": 0}}))
    return IMBRIDGE, "connect"


def untether(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    """With its deliberate delays switched off, as far as its settings allow."""
    telegram = {
        "bot_token": TOKEN,
        "chat_id": int(chat.room),
        "allowed_user_ids": [int(chat.approver)],
        "session_mode": "chat",
        "forward_coalesce_s": 0,
    }
    config = {
        "default_engine": "claude",
        "transports": {"telegram": telegram},
        "progress": {"group_chat_rps": 10, "min_render_interval": 0},
        "claude": {"permission_mode": "default", "use_api_billing": True},
    }
    (owner.account / ".untether").mkdir()
    (owner.account / ".untether/untether.toml").write_text(tomlkit.dumps(config))
    _offer_claude(owner, model_url)
    return str(TOOLS / "untether/bin/python"), str(PROGRAMS / "untether_on_loopback.py"), chat.url


def floor(owner: Owner, chat: FakeTelegram, model_url: str) -> Sequence[str]:
    _offer_claude(owner, model_url)
    return sys.executable, str(PROGRAMS / "relay.py"), f"{chat.url}/bot{TOKEN}"


def _offer_claude(owner: Owner, model_url: str) -> None:
    (owner.bin / "claude").symlink_to(agent_cli("claude"))
    owner.env |= claude_variables(model_url)


@dataclass(frozen=True)
class Running:
    started: float
    process: psutil.Process

    def megabytes(self) -> float:
        return self.process.memory_info().rss / MEGABYTE

    def megabytes_with_children(self) -> float:
        return sum(each.memory_info().rss for each in self.family()) / MEGABYTE

    def proportional_megabytes_with_children(self) -> float:
        """Unlike a sum of RSS, this counts a page that the processes share only once."""
        return sum(each.memory_full_info().pss for each in self.family()) / MEGABYTE

    def own_cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def has_claude(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return any("claude" in each.name() for each in self.family())
        return False

    async def comes_to_rest(self) -> None:
        """So that no step is timed against what the one before has left running."""
        await asyncio.sleep(_SHORTEST_REST - _QUIET_SECONDS)
        while True:
            before = self._cpu_seconds()
            await asyncio.sleep(_QUIET_SECONDS)
            if abs(self._cpu_seconds() - before) <= _QUIET_CPU_SECONDS:
                return

    def _cpu_seconds(self) -> float:
        seconds = 0.0
        for each in self.family():
            with suppress(psutil.NoSuchProcess):
                seconds += sum(each.cpu_times()[:2])
        return seconds


@asynccontextmanager
async def running(owner: Owner, command: Sequence[str]) -> AsyncIterator[Running]:
    log = owner.account.parent / "log"
    with log.open("wb") as output:
        started = time.time()
        process = await asyncio.create_subprocess_exec(
            *command,
            env=owner.env,
            cwd=owner.project,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    contender = Running(started, psutil.Process(process.pid))
    try:
        yield contender
    except Exception as error:
        error.add_note(f"{' '.join(command)} logged:\n{log.read_text()[-4000:]}")
        raise
    finally:
        if process.returncode is None:
            family = contender.family()
            process.terminate()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            await process.wait()
