"""Start an agent as a task would, but in an empty folder and with every call denied."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.doctor.report import warning
from imbridge.plugins import create_agent
from imbridge.ports.agent import (
    Finished,
    Folders,
    Launch,
    Notice,
    Prompt,
    Proof,
    Question,
    Session,
    Traits,
)
from imbridge.ports.calls import Decision, ToolCall
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Phrase, Problem
from imbridge.runner.launcher import sandbox_problem
from imbridge.runner.launcher_factory import create_launcher
from imbridge.runner.proofs import Proofs, Unproved, is_tested
from imbridge.runner.skills.catalog import Catalog
from imbridge.runner.weaknesses import weaknesses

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
        yield warning(f"{text}, so only the sandbox limits it", "Prefer an agent that can.")
    for weaker in weaknesses(name, settings) if project.level == "contained" else ():
        fix = "Choose another agent or level, unless you accept that."
        yield warning(f"level contained is weaker with {name}. {weaker}", fix)
    try:
        if project.skills and not agent.traits.commands_only:
            for finding in _skills(name, agent.traits, await Catalog.of(project, config, name)):
                yield finding
        async with AsyncExitStack() as stack:
            folders = _folders(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            launcher = create_launcher(project, folders, config, home, settings.env)
            stack.push_async_callback(launcher.close)
            launch = Launch(folders, launcher, _Refusing(), model=settings.model)
            proofs = Proofs(name, project, config, home)
            doubts: list[Phrase] = []
            session = await proofs.start(launch, doubts.append, thorough=True)
            stack.push_async_callback(session.close)
            yield started(name, session.version, agent.traits, await proofs.latest())
            for doubt in doubts:
                yield warning(str(doubt), "This version runs all the same, but no other would.")
            # Nothing would stop what an ungated agent did with a prompt.
            if agent.traits.gated and not agent.traits.commands_only:
                async with asyncio.timeout(config.limits.first_progress_seconds):
                    findings = await _answered(name, session)
                for finding in findings:
                    yield finding
    except Unproved as problem:
        yield Finding(False, str(problem))
    except Problem as problem:
        fix = f"Make sure that it runs on this account, or set `command` under [agents.{name}]."
        yield Finding(False, f"{name}: {problem}", fix)
    except TimeoutError:
        fix = (
            "Run it by hand on this account: it may need a login, or be unable to reach its model."
        )
        yield Finding(False, f"{name} did not answer in time", fix)


def _skills(name: str, traits: Traits, catalog: Catalog) -> Iterator[Finding]:
    if not traits.skill_folders:
        yield warning(f"{name} cannot have skills, commands or subagents", "Choose another agent.")
        return
    counts = Counter(item.kind for item in catalog.items.values())
    subagents = counts["subagent"] if traits.subagents else "not supported"
    have = f"skills: {counts['skill']}, commands: {counts['command']}, subagents: {subagents}"
    yield Finding(True, f"{name} gets {have}")
    if catalog.left_out:
        yield warning("\n".join((f"{name} does not get these:", *catalog.left_out)), "")


def _folders(scratch: Path) -> Folders:
    folders = [scratch.resolve() / name for name in ("workspace", "state", "settings")]
    for folder in folders:
        folder.mkdir()
    return Folders(*folders)


def started(name: str, version: str, traits: Traits, proof: Proof | None = None) -> Finding:
    text = f"{name} {version}".strip() + " starts" + (" with the gate in force" * traits.gated)
    if proof and proof.version == version:
        text += ", as proved against a scripted model"
        if proof.unknown_tools:
            text += f". Its new tools are switched off: {', '.join(proof.unknown_tools)}"
    elif traits.tested_versions and not is_tested(version, traits):  # its adapter has no proof
        oldest, newest = traits.tested_versions
        tested = oldest if oldest == newest else f"{oldest} to {newest}"
        fix = f"If it misbehaves, install version {newest}."
        return warning(f"{text}, but imbridge was tested with {tested}", fix)
    return Finding(True, text)


async def _answered(name: str, session: Session) -> list[Finding]:
    findings = []
    async with aclosing(session.turn(_PROMPT)) as events:
        async for event in events:
            if isinstance(event, Notice):
                findings.append(warning(f"{name}: {event.text}", ""))
            elif isinstance(event, Finished) and event.problem:
                fix = f"Log it in on this account, or give it a key under [agents.{name}.env]."
                return [*findings, Finding(False, f"{name}: {event.problem}", fix)]
    return [*findings, Finding(True, f"{name} is logged in, and its model answers")]
