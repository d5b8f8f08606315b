"""Check a chat against its platform."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from imbridge.common.paths import Home
from imbridge.plugins import about_table, create_chat
from imbridge.ports.chat import BadCredentials, Chat, ChatError, Finding
from imbridge.ports.phrase import Problem
from imbridge.ports.settings import ChatSettings

_SECONDS = 45


@dataclass(frozen=True, slots=True)
class Examination:
    """The result of checking one chat."""

    findings: tuple[Finding, ...]
    bot: str | None = None  # its name, if the credentials were accepted
    refused: bool = False  # the platform answered, and the credentials are wrong


@asynccontextmanager
async def opened(name: str, settings: ChatSettings, home: Home) -> AsyncIterator[tuple[Chat, str]]:
    chat = create_chat(name, settings, home)
    try:
        async with asyncio.timeout(_SECONDS):
            bot = await chat.open()
        yield chat, bot
    finally:
        await chat.close()


async def examine_chat(name: str, settings: ChatSettings, home: Home) -> Examination:
    bot = None
    findings: list[Finding] = []
    try:
        async with opened(name, settings, home) as (chat, bot), asyncio.timeout(2 * _SECONDS):
            findings.append(Finding(True, f"signed in as {bot}"))
            findings += await chat.diagnose()
    except BadCredentials as error:
        fix = f"Copy the credentials again, or enter new ones with `imbridge init --chat {name}`."
        return Examination((Finding(False, about_table(name, error), fix),), refused=True)
    except (ChatError, TimeoutError) as error:
        fix = "Check the network, HTTPS_PROXY and `api_url`, then try again."
        cause = about_table(name, error) or "the platform did not answer in time"
        findings.append(Finding(False, cause, fix))
    except Problem as problem:
        findings.append(Finding(False, str(problem)))
    return Examination(tuple(findings), bot)
