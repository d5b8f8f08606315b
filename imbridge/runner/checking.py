"""Run a project's `check` on a task's files."""

import asyncio
from dataclasses import replace

from imbridge.common.codes import unique_id
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.runner import TurnHost
from imbridge.ports.work import Checked
from imbridge.runner.script import run_script
from imbridge.runner.task_sandbox import TaskSandbox
from imbridge.runner.workspace.consent import Consent


async def run_check(
    sandbox: TaskSandbox,
    changing: asyncio.Lock,
    host: TurnHost,
    consent: Consent,
    command: str,
    seconds: float,
) -> Checked:
    """`changing` is held only around git, so that `diff` does not wait for a card or a test."""
    try:
        folder = str(sandbox.folders.workspace)
        await host.permit(ToolCall(unique_id(), "check", Run(command), folder))
        async with changing:
            working, trees = await sandbox.read_trees()
        ran = await run_script(sandbox.launcher("shell"), command, seconds)
    except Problem as problem:
        return Checked(command, "not run", problem.reason)
    checked = Checked(command, "passed", None, ran.output, working.id if working else "")
    if ran.timed_out:
        late = phrase("It did not finish within {seconds} s.", seconds=f"{seconds:g}")
        checked = replace(checked, outcome="failed", why=late)
    elif ran.status:
        status = phrase("Its exit code was {status}.", status=ran.status)
        checked = replace(checked, outcome="failed", why=status)
        if explanation := sandbox.explain(ran.output, command):
            host.tell(explanation)
    try:
        async with changing:
            notes = await sandbox.set_aside_since(trees, consent)
    except Problem as problem:  # the result holds all the same
        notes = (problem.reason,)
    for note in notes:
        host.tell(note)
    return checked
