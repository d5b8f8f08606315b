"""Proves the gate on the installed version of an agent. The rest is imported only for that."""

import asyncio
import importlib
from collections.abc import Callable
from typing import TypeVar

from imbridge.ports.agent import Agent, AgentPlugin, Proof, Trial
from imbridge.ports.settings import AgentSettings

S = TypeVar("S", bound=AgentSettings)


def provable(package: str, keys: type[S], create: Callable[[S], Agent]) -> AgentPlugin[S]:
    """The plugin for an agent whose package has a `proof_script` module."""

    async def prove(settings: S, trial: Trial) -> Proof:
        await asyncio.to_thread(importlib.import_module, "aiohttp.web")
        from adapters.agents.proof.steps import run_proof

        script = importlib.import_module(f"{package}.proof_script").SCRIPT
        # Only the program is the owner's: no key, model or server comes along.
        return await run_proof(create(keys(command=settings.command)), script, trial)

    return AgentPlugin(keys, create, prove)
