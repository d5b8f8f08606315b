"""Run a project's `setup` in a new copy, before any agent works there."""

import logging
from collections.abc import Awaitable, Callable

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.task_sandbox import TaskSandbox
from imbridge.runner.workspace.consent import NO_CONSENT, Consent

log = logging.getLogger(__name__)


async def set_up(
    sandbox: TaskSandbox,
    command: str,
    consent: Consent,
    permit: Callable[[str], Awaitable[None]],
    tell: Callable[[Phrase, str], None],
) -> None:
    """Work goes on if it fails, since the agent may not need it, or may fix it."""
    if command and not sandbox.setup_is_owners:
        try:
            await permit(command)
        except Problem as refusal:
            tell(phrase("`setup` was not run. {reason}", reason=refusal.reason), "")
            command = ""
    if command and (ran := await sandbox.run(command)).status:
        failed = phrase(
            "The project's `setup` failed with exit code {status}, so its tests may not run here:",
            status=ran.status,
        )
        tell(failed, f"$ {command}\n{ran.output}")
        if explanation := sandbox.explain(ran.output, command):
            tell(explanation, "")
    for note in await sandbox.finish_setup(_for_setup(sandbox, consent), ran=bool(command)):
        tell(note, "")


async def set_up_ahead(sandbox: TaskSandbox, command: str) -> tuple[Phrase, ...]:
    """With nobody to ask or tell. If it fails, it stays due for the task that gets this copy."""
    if command and not sandbox.setup_is_owners:
        return ()
    if command and (ran := await sandbox.run(command)).status:
        log.warning("`setup` failed in a spare copy, with exit code %s: %s", ran.status, ran.output)
        return ()
    return await sandbox.finish_setup(_for_setup(sandbox, NO_CONSENT), ran=bool(command))


def _for_setup(sandbox: TaskSandbox, consent: Consent) -> Consent:
    async def owners_own(driver: str, command: str) -> None:
        """No agent has edited anything yet."""

    return (
        Consent(permit=owners_own) if sandbox.prepared and sandbox.prepared.owners_own else consent
    )
