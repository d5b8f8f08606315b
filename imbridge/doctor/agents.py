"""Start an agent as a task would, but in an empty folder and with every call denied."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from imbridge.config.model import Config, Project
from imbridge.doctor.report import warning
from imbridge.paths import Home
from imbridge.plugins import create_agent
from imbridge.ports.agent import Finished, Folders, Launch, Prompt, Question, Session, Traits
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.runner.enclosure import Enclosure, sandbox_problem

_PROMPT = Prompt("Reply with the one word OK. Use no tools.")
_REFUSAL = Decision(False, "This is only a check. Use no tools.")


class _Refusing:
    async def decide(self, call: ToolCall) -> Decision:
        return _REFUSAL

    async def ask(self, question: Question) -> str | None:
        return None

    async def review_plan(self, plan: str) -> Decision:
        return _REFUSAL


async def check_agent(
    name: str, project: Project, config: Config, home: Home
) -> AsyncIterator[Finding]:
    settings = config.agents[name]
    agent = create_agent(name, settings)
    if not agent.traits.gated:
        text = f"{name} cannot show the gate every call"
        if not settings.allow_ungated or sandbox_problem(project):
            fix = f"It runs only in the sandbox, with allow_ungated = true under [agents.{name}]."
            yield Finding(False, text, fix)
            return
        yield warning(f"{text}, so only the sandbox holds it", "Prefer an agent that can.")
    try:
        async with AsyncExitStack() as stack:
            folders = _folders(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            launcher = Enclosure(
                project,
                folders,
                home,
                hidden=config.secret_files,
                agent_env=settings.env,
                withheld=config.chat_secrets,
            )
            stack.push_async_callback(launcher.close)
            async with asyncio.timeout(config.limits.handshake_seconds):
                launch = Launch(folders, launcher, _Refusing(), model=settings.model)
                session = await agent.start(launch)
            stack.push_async_callback(session.close)
            yield started(name, session.version, agent.traits)
            # Nothing would stop what an ungated agent did with a prompt.
            if agent.traits.gated and not agent.traits.commands_only:
                async with asyncio.timeout(config.limits.first_progress_seconds):
                    answer = await _answered(name, session)
                yield answer
    except Problem as problem:
        fix = f"Make sure that it runs on this account, or set `command` under [agents.{name}]."
        yield Finding(False, f"{name}: {problem}", fix)
    except TimeoutError:
        fix = (
            "Run it by hand on this account: it may need a login, or be unable to reach its model."
        )
        yield Finding(False, f"{name} did not answer in time", fix)


def _folders(scratch: Path) -> Folders:
    folders = [scratch.resolve() / name for name in ("workspace", "state", "settings")]
    for folder in folders:
        folder.mkdir()
    return Folders(*folders)


def started(name: str, version: str, traits: Traits) -> Finding:
    text = f"{name} {version}".strip() + " starts" + (" with the gate in force" * traits.gated)
    if traits.tested_versions:
        oldest, newest = traits.tested_versions
        if not _numbers(oldest) <= _numbers(version) <= _numbers(newest):
            tested = oldest if oldest == newest else f"{oldest} to {newest}"
            fix = f"If it misbehaves, install version {newest}."
            return warning(f"{text}, but imbridge was tested with {tested}", fix)
    return Finding(True, text)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


async def _answered(name: str, session: Session) -> Finding:
    async with aclosing(session.turn(_PROMPT)) as events:
        async for event in events:
            if isinstance(event, Finished) and event.problem:
                fix = f"Log it in on this account, or give it a key under [agents.{name}.env]."
                return Finding(False, f"{name}: {event.problem}", fix)
    return Finding(True, f"{name} is logged in, and its model answers")
